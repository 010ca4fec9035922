/* group/modern/partition_set.h: partitions in order of topic id and index. A set never changes once
 * it is finished, and is held with shared_ref(). NULL is the empty set. Threads: any. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/shared.h"
#include "base/uuid.h"

struct partition_key {
    struct uuid topic_id;
    int32_t index;
};

static inline int partition_key_compare(struct partition_key a, struct partition_key b) {
    int by_topic = uuid_compare(a.topic_id, b.topic_id);
    return by_topic != 0 ? by_topic : COMPARE(a.index, b.index);
}

struct set_item {
    struct partition_key key;
    int32_t epoch; /* The member's when it got the partition (KIP-1251); 0 in a target. */
};

struct partition_set {
    struct shared shared;
    int32_t count;
    struct set_item items[];
};

typedef ARRAY(struct set_item) set_builder;

void set_builder_add(set_builder *builder, struct uuid topic_id, const int32_t *indexes,
                     int32_t count, int32_t epoch);
/* Sorts the items, drops repeats and frees the builder. */
const struct partition_set *set_builder_finish(set_builder *builder);
/* The same, for a set that lasts as long as the arena. */
const struct partition_set *set_builder_finish_in(set_builder *builder, struct arena *arena);

static inline int32_t set_count(const struct partition_set *set) { return set ? set->count : 0; }

/* Declares `item` and visits each in order. */
#define SET_EACH(set, item)                                                                        \
    for (const struct set_item *item = (set) ? (set)->items : NULL;                                \
         (item) && (item) < (set)->items + (set)->count; (item)++)

/* NULL if it is absent. */
const struct set_item *set_find(const struct partition_set *set, struct partition_key key);
/* These three pay no heed to epochs. */
bool set_equal(const struct partition_set *a, const struct partition_set *b);
bool set_includes(const struct partition_set *whole, const struct partition_set *part);
bool sets_meet(const struct partition_set *a, const struct partition_set *b);

/* A set as messages have it. */
struct topic_run {
    struct uuid topic_id;
    int32_t *indexes, *epochs;
    int32_t count;
};

struct topic_runs {
    struct topic_run *items;
    int32_t count;
};

struct topic_runs set_by_topic(const struct partition_set *set, struct arena *arena);

/* Between sets and the many generated structs that have `topic_id` and `partitions`. */
#define RUNS_TO_TOPICS(runs, topics)                                                               \
    for (int32_t run_ = 0; run_ < (runs).count; run_++) {                                          \
        (topics)[run_].topic_id = (runs).items[run_].topic_id;                                     \
        (topics)[run_].partitions = (runs).items[run_].indexes;                                    \
        (topics)[run_].partition_count = (runs).items[run_].count;                                 \
    }
#define SET_BUILDER_ADD_TOPICS(builder, topics, topic_count, epoch)                                \
    for (int32_t topic_ = 0; topic_ < (topic_count); topic_++)                                     \
    set_builder_add(builder, (topics)[topic_].topic_id, (topics)[topic_].partitions,               \
                    (topics)[topic_].partition_count, epoch)
