/* group/offsets/pending.h: offsets that transactions have written and not yet committed or aborted.
 *
 * Of two records for one partition the later in the log wins, whichever is committed first, since
 * that is the one which compaction keeps. Zeroed ones are empty. Replay alone writes. */
#pragma once

#include "group/offsets/store.h"

struct group;
struct groups;

/* One group's. */
struct pending_offsets {
    struct table partitions; /* Of struct pending_partition. */
};

struct pending_partition {
    struct table_entry entry;
    struct link link;
    struct group *group;
    struct list claims; /* In the order of the log. Never empty. */
    int32_t partition;  /* The key is this and the name. */
    char topic[];
};

/* Those of all groups. */
struct pending_index {
    struct list partitions;
    struct table producers;
};

void pending_add(struct group *group, int64_t producer_id, const char *topic, int32_t partition,
                 const struct offset_commit_value *value);
/* The transaction has ended. */
void pending_resolve(struct groups *groups, int64_t producer_id, bool is_commit);
/* A record outside any transaction has set that offset, or deleted it. */
void pending_overrule(struct group *group, const char *topic, int32_t partition, bool is_deletion);
void pending_free(struct group *group);

bool pending_has(const struct pending_offsets *pending, const char *topic, int32_t partition);
/* False if its latest offset was written for an earlier topic of the same name. */
bool pending_partition_is_for(const struct pending_partition *partition, struct uuid topic_id);

static inline bool pending_is_empty(const struct pending_offsets *pending) {
    return !pending->partitions.first;
}
