/* group/offsets/store.h: one group's committed offsets, by topic and partition, and an index from
 * each topic to the groups that have offsets for it. Zeroed ones are empty. Replay alone writes. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "schema/consumer_offsets.h"

struct offset_index {
    struct table topics; /* Of struct indexed_topic. */
};

struct indexed_topic {
    struct table_entry entry;
    struct list holders; /* Of struct topic_offsets. Never empty. */
    char name[];
};

struct offset_store {
    struct table topics; /* Of struct topic_offsets. */
};

struct topic_offsets {
    struct table_entry entry;
    struct link holder;
    struct offset_store *store;
    struct indexed_topic *topic;
    struct table partitions; /* Of struct committed_offset. Never empty. */
};

struct committed_offset {
    struct table_entry entry;
    int32_t partition, leader_epoch;
    int64_t offset;
    int64_t commit_timestamp_ms, expire_timestamp_ms; /* The latter is -1 but for old clients. */
    struct uuid topic_id;                             /* Zero if the record had none. */
    char *metadata;                                   /* Null for empty, the usual case. */
};

void offset_store_put(struct offset_store *store, struct offset_index *index, const char *topic,
                      int32_t partition, const struct offset_commit_value *value);
/* Does nothing if there is no such offset. */
void offset_store_delete(struct offset_store *store, struct offset_index *index, const char *topic,
                         int32_t partition);
void offset_store_free(struct offset_store *store, struct offset_index *index);

struct topic_offsets *offset_store_find_topic(const struct offset_store *store, const char *topic);
/* Takes a null `offsets`. */
struct committed_offset *topic_offsets_find(const struct topic_offsets *offsets, int32_t partition);

static inline bool offset_store_is_empty(const struct offset_store *store) {
    return !store->topics.first;
}

/* False for an offset that was committed to an earlier topic of the same name. */
static inline bool committed_offset_is_for(const struct committed_offset *offset,
                                           struct uuid topic_id) {
    return uuid_equal(offset->topic_id, topic_id) || uuid_is_zero(offset->topic_id);
}
