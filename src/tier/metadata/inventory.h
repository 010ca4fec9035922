/* tier/metadata/inventory.h: what the records of __remote_log_metadata add up to, by Kafka's state
 * rules, and how far they have been read. Threads: one at a time. */
#pragma once

#include "base/table.h"
#include "tier/metadata/event.h"
#include "tier/metadata/segment_index.h"

/* How far one shard has been read. */
struct bookmark {
    int64_t offset;         /* Of the next record. */
    int32_t leader_epoch;   /* Of the batch before that, or -1. */
    bool has_later_records; /* It has passed over some that a later release could read. */
};

struct ledger_key {
    struct uuid topic_id;
    int32_t index;
};

/* One partition's segments. */
struct ledger {
    struct table_entry entry;
    struct ledger_key key;
    char *topic;
    enum partition_deletion deletion;
    struct remote_log log;
    struct segment_index by_id;
};

struct inventory {
    struct uuid topic_id; /* Of __remote_log_metadata; zero until that is known. */
    int32_t shard_count;
    struct bookmark *bookmarks;
    struct table ledgers;
    int64_t segment_count;
};

struct inventory *inventory_new(struct uuid topic_id, int32_t shard_count);
/* It shares the segments, so its cost follows the number of partitions. It is only to be read. */
struct inventory *inventory_copy(const struct inventory *inventory);
/* Takes NULL. */
void inventory_free(struct inventory *inventory);

struct ledger *inventory_find(const struct inventory *inventory, struct remote_partition partition);
struct ledger *inventory_find_or_add(struct inventory *inventory,
                                     struct remote_partition partition);

static inline struct remote_partition ledger_partition(const struct ledger *ledger) {
    return (struct remote_partition){ledger->topic, ledger->key.topic_id, ledger->key.index};
}

/* Fails with INVALID_RECORD, and changes nothing, if the event breaks the rules. */
MUST_USE bool inventory_apply(struct inventory *inventory, const struct remote_event *event,
                              struct err *err);
/* Adds a segment in any state, or replaces the one with its id, whatever the rules say. */
void inventory_put_take(struct inventory *inventory, struct ledger *ledger,
                        const struct remote_segment *segment);

/* As if none of the shard had been read. */
void inventory_forget_shard(struct inventory *inventory, int32_t shard);
/* Drops those of a topic's partitions that have no segments. True if there were any. */
bool inventory_forget_topic(struct inventory *inventory, struct uuid topic_id);
