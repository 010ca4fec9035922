/* tier/metadata/remote_log.h: what the metadata says of one partition's tiered segments, at one
 * moment. A copy costs a few references, and never changes. Threads: as for a tree. */
#pragma once

#include "base/err.h"
#include "base/tree.h"
#include "base/uuid.h"
#include "log/epochs.h"

/* Numbered as in Kafka's records. */
enum remote_state {
    REMOTE_COPY_STARTED,
    REMOTE_COPY_FINISHED,
    REMOTE_DELETE_STARTED,
    REMOTE_DELETE_FINISHED, /* Such a segment is forgotten. */
};

struct remote_partition {
    const char *topic;
    struct uuid topic_id;
    int32_t index;
};

struct remote_segment {
    struct shared shared;
    struct uuid id;
    int64_t start_offset, end_offset; /* The end is inclusive. */
    int64_t max_timestamp;
    int64_t event_ms; /* Of its last record. */
    int32_t size_bytes, broker_id;
    enum remote_state state;
    bool lacks_aborts;           /* For the record that adds it; nothing reads it back. */
    int32_t epoch_count;         /* At least 1. */
    struct epoch_start epochs[]; /* Rising; the first starts at `start_offset`. */
};

/* Zeroed but for its count and its first reference. */
struct remote_segment *remote_segment_new(int32_t epoch_count);

/* A zeroed one is empty. */
struct remote_log {
    struct tree segments; /* By end offset, and then id. */
    /* After the last offset of any segment whose deletion began once it was finished; or 0. */
    int64_t deleted_until;
    int64_t widest_span; /* No segment's end offset is further from its start. */
};

/* For tree_next(): starts at the first segment whose end offset is at or above this one. */
struct tree_cursor remote_log_seek(const struct remote_log *log, int64_t offset);
const struct remote_segment *remote_log_find(const struct remote_log *log, int64_t end_offset,
                                             struct uuid id);
struct remote_log remote_log_copy(const struct remote_log *log);
void remote_log_free(struct remote_log *log);

/* For those who make one. It replaces a segment with the same end offset and id. */
void remote_log_put_take(struct remote_log *log, const struct remote_segment *segment);
void remote_log_remove(struct remote_log *log, const struct remote_segment *segment);
/* Whether it is all that its struct promises. Fails with INVALID_RECORD. */
MUST_USE bool remote_segment_check(const struct remote_segment *segment, struct err *err);
/* With a reference of its own. */
struct remote_segment *remote_segment_copy(const struct remote_segment *segment);
/* As Kafka spells it. */
const char *remote_state_name(enum remote_state state);
