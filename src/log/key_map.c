#include "log/key_map.h"

enum { FIRST_SLOT_COUNT = 16 };

/* Open addressing with linear probing, at most two thirds full. */
struct key_slot {
    uint32_t hash;
    uint32_t entry; /* One more than its position in the entries, or 0 for an empty slot. */
};

/* The key follows it, and neither is aligned. */
struct __attribute__((packed)) key_entry {
    int64_t offset;
    uint32_t key_size;
};

static uint64_t mix(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint32_t hash_key(uint64_t seed, struct bytes key) {
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = mix(seed ^ key.size, odd);
    for (size_t at = 0; at < key.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, key.data + at, MIN(sizeof(word), key.size - at));
        hash = mix(hash ^ word ^ seed, odd);
    }
    return (uint32_t)mix(hash, odd);
}

static struct key_entry *entry_of(const struct key_map *map, const struct key_slot *slot) {
    return (struct key_entry *)(map->entries.data + slot->entry - 1);
}

/* The key's slot, or the empty one where it would go. */
static struct key_slot *find_slot(const struct key_map *map, uint32_t hash, struct bytes key) {
    for (size_t i = hash;; i++) {
        struct key_slot *slot = &map->slots[i & (map->slot_count - 1)];
        if (slot->entry == 0)
            return slot;
        if (slot->hash != hash)
            continue;
        const struct key_entry *entry = entry_of(map, slot);
        if (bytes_equal(key, (struct bytes){(const uint8_t *)(entry + 1), entry->key_size}))
            return slot;
    }
}

static void resize_slots(struct key_map *map, size_t count) {
    ASSERT(map->slots || map->slot_count == 0);
    struct key_slot *slots = NEW_ARRAY(struct key_slot, count);
    for (size_t i = 0; i < map->slot_count; i++) {
        if (map->slots[i].entry == 0)
            continue;
        size_t at = map->slots[i].hash & (count - 1);
        while (slots[at].entry != 0)
            at = (at + 1) & (count - 1);
        slots[at] = map->slots[i];
    }
    free(map->slots);
    map->slots = slots;
    map->slot_count = count;
}

/* Only memory that has been written counts, since the kernel supplies no other. */
static bool make_room(struct key_map *map, size_t entry_bytes) {
    bool grows = (map->key_count + 1) * 3 > map->slot_count * 2;
    size_t peak_slots = map->slot_count * (grows ? 3 : 1); /* The old and the new, for a moment. */
    size_t peak_bytes = peak_slots * sizeof(struct key_slot) + map->entries.size + entry_bytes;
    if (map->key_count > 0 && peak_bytes > MIN(map->max_bytes, UINT32_MAX))
        return false;
    if (grows)
        resize_slots(map, map->slot_count * 2);
    return true;
}

void key_map_free(struct key_map *map) {
    free(map->slots);
    buffer_free(&map->entries);
    *map = (struct key_map){0};
}

bool key_map_put(struct key_map *map, struct bytes key, int64_t offset) {
    if (!map->slots)
        resize_slots(map, FIRST_SLOT_COUNT);
    uint32_t hash = hash_key(map->seed, key);
    struct key_slot *slot = find_slot(map, hash, key);
    if (slot->entry != 0) {
        entry_of(map, slot)->offset = offset;
        return true;
    }
    struct key_entry entry = {.offset = offset, .key_size = (uint32_t)key.size};
    if (!make_room(map, sizeof(entry) + key.size))
        return false;
    slot = find_slot(map, hash, key);
    *slot = (struct key_slot){hash, (uint32_t)map->entries.size + 1};
    buffer_append(&map->entries, &entry, sizeof(entry));
    buffer_append(&map->entries, key.data, key.size);
    map->key_count++;
    return true;
}

int64_t key_map_get(const struct key_map *map, struct bytes key) {
    if (map->key_count == 0)
        return -1;
    const struct key_slot *slot = find_slot(map, hash_key(map->seed, key), key);
    return slot->entry != 0 ? entry_of(map, slot)->offset : -1;
}

size_t key_map_size_bytes(const struct key_map *map) {
    return map->slot_count * sizeof(struct key_slot) + map->entries.size;
}
