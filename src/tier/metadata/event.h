/* tier/metadata/event.h: the records of __remote_log_metadata, in Kafka's formats, and which of its
 * partitions each goes to. Those partitions are called shards here, to tell them from the
 * partitions that they describe. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "tier/metadata/remote_log.h"

#define CATALOG_TOPIC "__remote_log_metadata"

/* Both are numbered as in Kafka's records. */
enum event_type { EVENT_ADD, EVENT_UPDATE, EVENT_DELETE_PARTITION, EVENT_SNAPSHOT_ENTRY };
enum partition_deletion {
    DELETION_NONE = -1,
    DELETION_MARKED,
    DELETION_STARTED,
    DELETION_FINISHED,
};

struct remote_event {
    enum event_type type;
    struct remote_partition partition; /* A snapshot entry names none. */
    int32_t broker_id;
    int64_t event_ms;
    const struct remote_segment *segment; /* Of an add or a snapshot entry. */
    struct uuid segment_id;               /* These two are of an update. */
    enum remote_state state;
    enum partition_deletion deletion;
};

/* As Kafka's RemoteLogMetadataTopicPartitioner has it. */
int32_t shard_of(struct remote_partition partition, int32_t shard_count);

/* Appends a record's value. It takes an add or an update: brokers write no others. */
void remote_event_encode(const struct remote_event *event, struct buffer *out);
/* The arena holds the name and a reference to the segment. Fails with UNSUPPORTED_VERSION for what
 * a later release may have written, and otherwise with INVALID_RECORD. */
MUST_USE bool remote_event_decode(struct bytes value, struct arena *arena,
                                  struct remote_event *event, struct err *err);
