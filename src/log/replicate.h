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
 * they return. A file is never appended to after a cut, so a range that was read earlier is never
 * sent with newer records in it: it keeps its own, or it ends early and its connection is closed.
 * What the kernel was already sending of the cut's last page may turn to zeroes, which fail a CRC.
 *
 * After a failure the log is as it was, or log_has_failed(). On a full disk it is the first. */

/* Removes every batch that ends at or above the offset, and with them their epochs and their
 * effect on producers. The log then ends after its last batch, which may be below the offset. An
 * offset below the local start empties the log and starts it there, after any tiered records: do
 * that with the base offset of a leader's batch that straddles the end of an empty log. */
MUST_USE bool log_truncate(struct log *log, int64_t offset, int64_t wall_ms, struct err *err);
/* Removes everything, and goes on from that offset, which may lie beyond the end. If it does
 * and room is lacking, the call fails but removes the committed records, so that the next can work.
 */
MUST_USE bool log_start_afresh(struct log *log, int64_t offset, int64_t wall_ms, struct err *err);

/* Locked, both. The high watermark is saved with each checkpoint, and one that has moved makes a
 * checkpoint due in time. What is read back is a lower bound, within the log's offsets. */
void log_note_high_watermark(struct log *log, int64_t high_watermark);
int64_t log_saved_high_watermark(const struct log *log);

/* Locked. Whether a read or compaction has found records that cannot be read. If recovery finds
 * any, log_open() fails with CORRUPT_MESSAGE. */
bool log_is_damaged(const struct log *log);
