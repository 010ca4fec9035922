/* tier/manifest.h: a tiered segment's objects, and the manifest that explains them. Pure.
 *
 *     TOPIC_ID/TOPIC-N/START-SEGMENT_ID.log        batches, as in a local segment
 *                                      .snapshot   the producers as of its end, if there are any
 *                                      .aborts     for each chunk in turn, the aborted transactions
 *                                                  that overlap it (log/aborts.h), if there are any
 *                                      .manifest   written last, and deleted first
 *
 * START is the first offset, in 20 digits. The manifest is a JSON object:
 *
 *     version                      2 if there is an .aborts, and otherwise 1
 *     topic, topic_id, partition, segment_id
 *     start_offset, end_offset     the end is inclusive
 *     max_timestamp, size_bytes, snapshot_bytes
 *     epochs                       [EPOCH, START_OFFSET] for the partition's history up to its end
 *     chunks                       [SIZE_BYTES, NEXT_OFFSET, MAX_TIMESTAMP, CRC32C] for each run of
 *                                  batches, in order; version 2 adds the count and the CRC32C of
 *                                  its entries in .aborts
 *     crc32c                       of the object without this member, and without spaces
 *
 * A chunk is what is read, checked and cached as one. The table of them takes the place of a local
 * segment's sparse indexes. A segment is copied only when all of its transactions have ended, so a
 * chunk's list is complete, wherever the markers are. */
#pragma once

#include "base/arena.h"
#include "tier/metadata/remote_log.h"

#define LOG_OBJECT ".log"
#define SNAPSHOT_OBJECT ".snapshot"
#define ABORTS_OBJECT ".aborts"
#define MANIFEST_OBJECT ".manifest"

enum {
    CHUNK_BYTES = 4 * 1024 * 1024, /* At most, unless it is one batch. */
    MAX_MANIFEST_BYTES = 16 * 1024 * 1024,
    MAX_SEGMENT_ABORTS = 32 * 1024 * 1024, /* More than it could have markers. */
};

struct object_key {
    char text[384];
};

struct object_key topic_folder(struct uuid topic_id);
struct object_key partition_folder(struct remote_partition partition);
struct object_key segment_key(struct remote_partition partition, int64_t start_offset,
                              struct uuid id, const char *suffix);
/* Gives the suffix of such a key in the partition's folder, or NULL. */
const char *segment_key_parse(struct remote_partition partition, const char *key, struct uuid *id);

struct chunk {
    int32_t position, size_bytes;
    int64_t next_offset; /* After its last batch. */
    int64_t max_timestamp;
    uint32_t crc;
    int32_t first_abort, abort_count;
    uint32_t aborts_crc;
};

struct manifest {
    struct shared shared;
    struct uuid segment_id;
    int64_t start_offset, end_offset, max_timestamp;
    int32_t size_bytes;
    int64_t snapshot_bytes;
    int32_t abort_count; /* Over all chunks. */
    ARRAY(struct epoch_start) epochs;
    ARRAY(struct chunk) chunks;
};

struct manifest *manifest_new(void);
void manifest_format(const struct manifest *manifest, struct remote_partition partition,
                     struct buffer *out);
/* Fails with CORRUPT_MESSAGE, also if it is of another partition or segment; or
 * UNSUPPORTED_VERSION. */
MUST_USE struct manifest *manifest_parse(struct bytes text, struct remote_partition partition,
                                         struct uuid segment_id, struct err *err);

/* The first with a batch that ends at or above the offset, which is in the segment. */
size_t manifest_find_chunk(const struct manifest *manifest, int64_t offset);
/* Its metadata, in REMOTE_COPY_STARTED. */
struct remote_segment *manifest_describe(const struct manifest *manifest);
