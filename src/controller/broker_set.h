/* controller/broker_set.h: a few distinct broker ids, in the order they were added. */
#pragma once

#include "metadata/image.h"

struct broker_set {
    int32_t *ids;
    int32_t count, capacity;
    struct arena *arena;
};

struct broker_set broker_set_of(struct arena *arena, const int32_t *ids, int32_t count);
/* Both do nothing if there is nothing to do. */
void broker_set_add(struct broker_set *set, int32_t id);
void broker_set_remove(struct broker_set *set, int32_t id);
void broker_set_remove_all(struct broker_set *set, const struct broker_set *others);
void broker_set_keep_only(struct broker_set *set, const struct broker_set *others);
/* How many of `ids` it has. */
int32_t broker_set_count_of(const struct broker_set *set, const int32_t *ids, int32_t count);
/* In the same order, too. */
bool broker_set_equals(const struct broker_set *set, const int32_t *ids, int32_t count);
void broker_set_sort(struct broker_set *set);

static inline bool broker_set_has(const struct broker_set *set, int32_t id) {
    return brokers_include(set->ids, set->count, id);
}
