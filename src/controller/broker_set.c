#include "controller/broker_set.h"

struct broker_set broker_set_of(struct arena *arena, const int32_t *ids, int32_t count) {
    return (struct broker_set){arena_copy(arena, ids, (size_t)count * sizeof(*ids)), count, count,
                               arena};
}

void broker_set_add(struct broker_set *set, int32_t id) {
    if (broker_set_has(set, id))
        return;
    if (set->count == set->capacity) {
        set->capacity = 2 * set->capacity + 2;
        int32_t *ids = ARENA_ARRAY(set->arena, int32_t, set->capacity);
        set->ids = memcpy(ids, set->ids, (size_t)set->count * sizeof(*ids));
    }
    set->ids[set->count++] = id;
}

static void filter(struct broker_set *set, const struct broker_set *others, bool keeps_them) {
    int32_t kept = 0;
    for (int32_t i = 0; i < set->count; i++)
        if (broker_set_has(others, set->ids[i]) == keeps_them)
            set->ids[kept++] = set->ids[i];
    set->count = kept;
}

void broker_set_remove(struct broker_set *set, int32_t id) {
    filter(set, &(struct broker_set){&id, 1}, false);
}

void broker_set_remove_all(struct broker_set *set, const struct broker_set *others) {
    filter(set, others, false);
}

void broker_set_keep_only(struct broker_set *set, const struct broker_set *others) {
    filter(set, others, true);
}

int32_t broker_set_count_of(const struct broker_set *set, const int32_t *ids, int32_t count) {
    int32_t found = 0;
    for (int32_t i = 0; i < count; i++)
        found += broker_set_has(set, ids[i]);
    return found;
}

bool broker_set_equals(const struct broker_set *set, const int32_t *ids, int32_t count) {
    return set->count == count && memcmp(set->ids, ids, (size_t)count * sizeof(*ids)) == 0;
}

void broker_set_sort(struct broker_set *set) {
    array_sort(set->ids, (size_t)set->count, sizeof(*set->ids), compare_i32);
}
