/* A HashMap has a power of two of buckets, and doubles them when it is three quarters full. It is
 * visited bucket by bucket, and each bucket in the order of insertion. (Java rearranges a bucket
 * that gets nine keys, which is not done here.) */
#include "connect/data/map.h"

#include "connect/data/unicode.h"

enum { FEW = 32 };

struct slot {
    uint32_t hash;
    bool is_repeat;
    klamm_value *entry;
};

static uint32_t fold(uint64_t bits) { return (uint32_t)(bits ^ bits >> 32); }

static uint64_t bits_of_real(const klamm_value *value) {
    union {
        float real;
        uint32_t bits;
    } single = {(float)value->as.real};
    return value->type == KLAMM_FLOAT32 ? single.bits : (uint64_t)value->as.integer;
}

/* hashCode(). That of bytes or a struct differs from run to run in Java, so any will do. */
static uint32_t value_hash(const klamm_value *value) {
    uint32_t hash = value->type == KLAMM_ARRAY;
    switch (value->type) {
    case KLAMM_STRING: return unicode_hash(private_bytes(value->as.bytes));
    case KLAMM_BOOLEAN: return value->as.boolean ? 1231 : 1237;
    case KLAMM_INT8:
    case KLAMM_INT16:
    case KLAMM_INT32: return (uint32_t)value->as.integer;
    case KLAMM_INT64: return fold((uint64_t)value->as.integer);
    case KLAMM_FLOAT32:
    case KLAMM_FLOAT64: return fold(bits_of_real(value));
    case KLAMM_ARRAY:
        for (size_t i = 0; i < value->as.list.count; i++)
            hash = 31 * hash + value_hash(&value->as.list.items[i]);
        return hash;
    case KLAMM_MAP:
        for (size_t i = 0; i < list_length(value); i += 2)
            hash += value_hash(&value->as.list.items[i]) ^ value_hash(&value->as.list.items[i + 1]);
        return hash;
    default: return hash;
    }
}

/* Some order in which only equal values tie. */
static int value_compare(const klamm_value *a, const klamm_value *b) {
    if (a->type != b->type || a->type == KLAMM_NULL)
        return COMPARE(a->type, b->type);
    if (a->type == KLAMM_BOOLEAN)
        return COMPARE(a->as.boolean, b->as.boolean);
    if (a->type == KLAMM_STRING || a->type == KLAMM_BYTES)
        return bytes_order(private_bytes(a->as.bytes), private_bytes(b->as.bytes));
    if (!data_type_is_list(a->type))
        return COMPARE(a->as.integer, b->as.integer); /* Of a real, its bits. */
    int order = COMPARE(a->as.list.count, b->as.list.count);
    for (size_t i = 0; order == 0 && i < list_length(a); i++)
        order = value_compare(&a->as.list.items[i], &b->as.list.items[i]);
    return order;
}

static int compare_keys(const struct slot *a, const struct slot *b) {
    return a->hash != b->hash ? COMPARE(a->hash, b->hash) : value_compare(a->entry, b->entry);
}

static int compare_slots(const void *left, const void *right) {
    const struct slot *a = *(struct slot *const *)left, *b = *(struct slot *const *)right;
    int order = compare_keys(a, b);
    return order != 0 ? order : COMPARE(a, b);
}

static bool absorb(struct slot *first, struct slot *later) {
    later->is_repeat = compare_keys(first, later) == 0;
    if (later->is_repeat)
        first->entry[1] = later->entry[1];
    return later->is_repeat;
}

static void mark_repeats(struct slot *slots, size_t count, struct arena *arena) {
    if (count <= FEW) {
        for (size_t later = 1; later < count; later++) {
            for (size_t first = 0; first < later; first++) {
                if (slots[first].hash == slots[later].hash && absorb(&slots[first], &slots[later]))
                    break;
            }
        }
        return;
    }
    struct slot **sorted = ARENA_ARRAY(arena, struct slot *, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &slots[i];
    qsort((void *)sorted, count, sizeof(struct slot *), compare_slots);
    for (size_t first = 0, later = 1; later < count; later++) {
        if (!absorb(sorted[first], sorted[later]))
            first = later;
    }
}

/* Gives a slot for each distinct key. `room` serves when there are few. */
static struct slot *distinct(klamm_value *items, size_t *count, struct slot room[FEW],
                             struct arena *arena) {
    struct slot *slots = *count <= FEW ? room : ARENA_ARRAY(arena, struct slot, *count);
    for (size_t i = 0; i < *count; i++) {
        uint32_t hash = value_hash(&items[2 * i]);
        slots[i] = (struct slot){hash ^ hash >> 16, false, &items[2 * i]};
    }
    mark_repeats(slots, *count, arena);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (!slots[i].is_repeat)
            slots[kept++] = slots[i];
    }
    *count = kept;
    return slots;
}

klamm_value map_linked(klamm_value *items, size_t count, struct arena *arena) {
    struct slot room[FEW], *slots = distinct(items, &count, room, arena);
    for (size_t i = 0; i < count; i++)
        memmove(&items[2 * i], slots[i].entry, 2 * sizeof(*items));
    return klamm_list_value(KLAMM_MAP, items, count);
}

klamm_value map_hashed(klamm_value *items, size_t count, size_t capacity, struct arena *arena) {
    if (count < 2)
        return klamm_list_value(KLAMM_MAP, items, count);
    struct slot room[FEW], *slots = distinct(items, &count, room, arena);
    size_t buckets = 1;
    while (buckets < capacity || count > buckets * 3 / 4)
        buckets *= 2;

    uint32_t few_places[2 * FEW] = {0};
    uint32_t *places =
        buckets <= COUNT_OF(few_places) ? few_places : ARENA_ARRAY(arena, uint32_t, buckets);
    for (size_t i = 0; i < count; i++)
        places[slots[i].hash & (buckets - 1)]++;
    for (size_t i = 1; i < buckets; i++)
        places[i] += places[i - 1];
    klamm_value *ordered = arena_alloc(arena, 2 * count * sizeof(*items));
    for (size_t i = count; i-- > 0;) {
        size_t place = --places[slots[i].hash & (buckets - 1)];
        memcpy(&ordered[2 * place], slots[i].entry, 2 * sizeof(*items));
    }
    return klamm_list_value(KLAMM_MAP, ordered, count);
}
