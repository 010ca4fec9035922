/* log/retention.h: removing the oldest records. log.h explains Locked and Worker. */
#pragma once

#include "log/log.h"

/* Locked. Hides the records below `offset`, which is at most the end offset; a lower one than now
 * changes nothing. It survives a crash once a log_flush() that began later has returned, so
 * DeleteRecords waits for that. Retention then removes the files. */
void log_advance_start_offset(struct log *log, int64_t offset);

/* Worker. Deletes the segments that are below the start offset or beyond retention.ms or
 * retention.bytes, the active one included, but none with an offset from `high_watermark` on. It
 * also rolls an active segment that max.compaction.lag.ms wants cleaned. A tiered log goes by
 * local.retention.* instead, and keeps its start offset. */
MUST_USE bool log_enforce_retention(struct log *log, int64_t high_watermark, int64_t wall_ms,
                                    struct err *err);
