/* log/flush.h: making a log durable. log.h explains Locked and Worker. */
#pragma once

#include "log/log.h"

/* Worker. Makes durable all that was appended before the call, and the start offset. Usually that
 * is one fdatasync, which serves every waiting request. After a roll, and now and then, it also
 * writes a checkpoint: indexes, epochs, producers and the recovery point. */
MUST_USE bool log_flush(struct log *log, struct err *err);
/* Worker. A flush that always writes the checkpoint, so that log_open() has no data to read. */
MUST_USE bool log_checkpoint(struct log *log, struct err *err);
/* Worker. For a clean shutdown: log_checkpoint() on each, on up to `max_threads` threads, with two
 * syncfs() calls in place of the fsyncs when many need it. No other call may be running on the
 * logs. Those that have failed or are retired are skipped. It goes on after a failure, and reports
 * the first. */
MUST_USE bool log_checkpoint_all(struct log *const *logs, size_t count, int max_threads,
                                 struct err *err);

/* Locked. Every offset below it is durable. */
int64_t log_flushed_offset(const struct log *log);
/* Locked. Whether the start offset would survive a crash. */
bool log_start_is_saved(const struct log *log);
/* Locked. When flush.ms wants the next flush, or INT64_MAX. log_tick() reports it too; this is for
 * a timer, when flush.ms is shorter than the time between ticks. */
int64_t log_flush_deadline_ms(const struct log *log);
