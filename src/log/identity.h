/* log/identity.h: the two facts about a partition that its batches cannot tell. Each is a text file
 * of two lines, and the first is the format's version.
 *
 *     partition.metadata (Kafka's)           log-start-offset
 *     version: 0                             version: 0
 *     topic_id: 3Jk2wzN7S0m1uCbQ9yXl5A       offset: 1500
 *
 * While older records are only in the tier, the second is of version 1, and has a third line,
 * "tiered_offset: 0", for where those start.
 *
 * Kafka keeps start offsets in one file for each data folder. A file for each partition makes
 * DeleteRecords cost the same however many partitions there are. */
#pragma once

#include "base/uuid.h"
#include "log/directory.h"

#define TOPIC_ID_FILE "partition.metadata"
#define START_OFFSET_FILE "log-start-offset"

/* The id is zero if the file is missing, or is as a loss of power leaves an unsynced one. */
MUST_USE bool identity_read_topic_id(const struct directory *directory, struct uuid *topic_id,
                                     struct err *err);
/* Does not sync. */
MUST_USE bool identity_write_topic_id(const struct directory *directory, struct uuid topic_id,
                                      struct err *err);

/* The same, unless some records are only in the tier. */
struct start_offsets {
    int64_t local, tiered;
};

MUST_USE bool identity_read_start_offsets(const struct directory *directory,
                                          struct start_offsets *offsets, struct err *err);
/* Durable after directory_sync(). */
MUST_USE bool identity_write_start_offsets(const struct directory *directory,
                                           struct start_offsets offsets, struct err *err);
