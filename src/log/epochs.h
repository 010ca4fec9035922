/* log/epochs.h: the offset at which each leader epoch starts (KIP-101). A zeroed list is empty.
 *
 * Klamm reads it back from its checkpoint, and from the batches after that. Each checkpoint also
 * writes Kafka's leader-epoch-checkpoint, which is read if there is no other: a line with the
 * version 0, a line with the number of epochs, and a line "EPOCH START_OFFSET" for each. */
#pragma once

#include "base/array.h"
#include "log/log.h"

#define EPOCHS_FILE "leader-epoch-checkpoint"

struct epoch_start {
    int32_t leader_epoch;
    int64_t start_offset;
};

struct epochs {
    ARRAY(struct epoch_start) starts; /* Rising in both fields. */
};

void epochs_free(struct epochs *epochs);
/* Or NO_EPOCH. */
int32_t epochs_latest(const struct epochs *epochs);
/* Does nothing unless the epoch is above the latest. One in which nothing was written is replaced.
 */
void epochs_assign(struct epochs *epochs, int32_t leader_epoch, int64_t start_offset);
/* Makes the list agree with a batch that follows `end_offset`. It may belong to an epoch older than
 * one in which this replica led and wrote nothing. */
void epochs_note_batch(struct epochs *epochs, const struct batch *batch, int64_t end_offset);
/* Forgets those that start at or above the offset. */
void epochs_drop_back(struct epochs *epochs, int64_t end_offset);
/* Forgets what lies below the log's start offset. An empty log keeps the epoch of the last record
 * that it had, by which it is compared with other replicas. */
void epochs_drop_front(struct epochs *epochs, int64_t start_offset, int64_t end_offset);

/* The epoch of the offset, or NO_EPOCH. */
int32_t epoch_at(const struct epoch_start *starts, size_t count, int64_t offset);

static inline int32_t epochs_of_offset(const struct epochs *epochs, int64_t offset) {
    return epoch_at(epochs->starts.items, epochs->starts.count, offset);
}

struct epoch_end epochs_end(const struct epochs *epochs, int32_t leader_epoch, int64_t end_offset);
void epochs_format(const struct epochs *epochs, struct buffer *out);
/* Fills an empty list, which stays empty on failure. */
MUST_USE bool epochs_parse(struct epochs *epochs, char *text);
