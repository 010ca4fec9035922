#include "group/modern/partition_set.h"

static int compare_keys(const void *left, const void *right) {
    const struct partition_key *a = left, *b = right;
    return partition_key_compare(*a, *b);
}

void set_builder_add(set_builder *builder, struct uuid topic_id, const int32_t *indexes,
                     int32_t count, int32_t epoch) {
    for (int32_t i = 0; i < count; i++)
        ARRAY_PUSH(builder, (struct set_item){{topic_id, indexes[i]}, epoch});
}

static bool is_sorted(const set_builder *builder) {
    for (size_t i = 1; i < builder->count; i++)
        if (compare_keys(&builder->items[i - 1], &builder->items[i]) > 0)
            return false;
    return true;
}

const struct partition_set *set_builder_finish(set_builder *builder) {
    if (builder->count == 0) {
        ARRAY_FREE(builder);
        return NULL;
    }
    if (!is_sorted(builder))
        ARRAY_SORT(builder, compare_keys);
    struct partition_set *set = memory_alloc(sizeof(*set) + builder->count * sizeof(*set->items));
    shared_init(&set->shared, free);
    set->count = 0;
    for (size_t i = 0; i < builder->count; i++)
        if (i == 0 || compare_keys(&builder->items[i - 1], &builder->items[i]) != 0)
            set->items[set->count++] = builder->items[i];
    ARRAY_FREE(builder);
    return set;
}

const struct partition_set *set_builder_finish_in(set_builder *builder, struct arena *arena) {
    const struct partition_set *set = set_builder_finish(builder);
    if (set)
        arena_hold(arena, set);
    return set;
}

const struct set_item *set_find(const struct partition_set *set, struct partition_key key) {
    return set ? bsearch(&key, set->items, (size_t)set->count, sizeof(*set->items), compare_keys)
               : NULL;
}

bool set_equal(const struct partition_set *a, const struct partition_set *b) {
    if (!a || !b || a->count != b->count)
        return a == b;
    for (int32_t i = 0; i < a->count; i++)
        if (compare_keys(&a->items[i], &b->items[i]) != 0)
            return false;
    return true;
}

bool set_includes(const struct partition_set *whole, const struct partition_set *part) {
    SET_EACH(part, item) {
        if (!set_find(whole, item->key))
            return false;
    }
    return true;
}

bool sets_meet(const struct partition_set *a, const struct partition_set *b) {
    SET_EACH(a, item) {
        if (set_find(b, item->key))
            return true;
    }
    return false;
}

static bool starts_run(const struct partition_set *set, const struct set_item *item) {
    return item == set->items || !uuid_equal(item[-1].key.topic_id, item->key.topic_id);
}

struct topic_runs set_by_topic(const struct partition_set *set, struct arena *arena) {
    int32_t run_count = 0;
    SET_EACH(set, item)
        run_count += starts_run(set, item);
    struct topic_runs runs = {ARENA_ARRAY(arena, struct topic_run, run_count)};
    int32_t *indexes = ARENA_ARRAY(arena, int32_t, set_count(set));
    int32_t *epochs = ARENA_ARRAY(arena, int32_t, set_count(set));
    SET_EACH(set, item) {
        if (starts_run(set, item))
            runs.items[runs.count++] = (struct topic_run){item->key.topic_id, indexes, epochs};
        runs.items[runs.count - 1].count++;
        *indexes++ = item->key.index;
        *epochs++ = item->epoch;
    }
    return runs;
}
