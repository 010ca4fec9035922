/* log/replicate.h: a follower's side of a log: copying the leader's batches, and cutting off what
 * the leader does not have. log.h explains Locked and Worker. */
#pragma once

#include "log/log.h"

/* Locked. Writes whole batches as the leader stamped them, with one write unless a segment rolls.
 * The caller has checked their sizes and CRCs. Their offsets rise but may have gaps, as after
 * compaction, and their leader epochs start this log's. Producers' state follows them unchecked.
 * `appended` gets the offsets and the two flags for flushing.
 *
 * Batches that end below the end offset are passed over. One that straddles it, or whose epoch is
 * below the last batch's, fails with OFFSET_OUT_OF_RANGE; a disk fails with KAFKA_STORAGE_ERROR.
 * The batches before a failure may have been written. */
MUST_USE bool log_append_copied(struct log *log, struct bytes batches, int64_t wall_ms,
                                struct log_appended *appended, struct err *err);

/* Locked. The epoch of the last batch, or NO_EPOCH. Unlike log_epoch_end(), it knows nothing of an
 * epoch in which this replica led but wrote nothing. */
int32_t log_last_batch_epoch(const struct log *log);

/* Worker, both. The caller sees to it that nothing is appended meanwhile. They are durable when
 * they return. A range that was read earlier is never sent with other bytes in it: either it keeps
 * its own, or its connection is closed. */

/* Removes every batch that ends at or above the offset, and with them their epochs and their
 * effect on producers. An offset below the start empties the log and starts it there. */
MUST_USE bool log_truncate(struct log *log, int64_t offset, int64_t wall_ms, struct err *err);
/* Removes everything, and goes on from that offset, which may lie beyond the end. */
MUST_USE bool log_start_afresh(struct log *log, int64_t offset, int64_t wall_ms, struct err *err);

/* Locked, both. The high watermark is saved with each checkpoint, and one that has moved makes a
 * checkpoint due in time. What is read back is a lower bound, within the log's offsets. */
void log_note_high_watermark(struct log *log, int64_t high_watermark);
int64_t log_saved_high_watermark(const struct log *log);

/* Locked. Whether recovery or a read has found records that cannot be read. */
bool log_is_damaged(const struct log *log);
