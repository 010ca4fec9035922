/* log/checkpoint.h: klamm.checkpoint, which says what a partition's folder held when it was last
 * wholly on disk. Recovery reads only the batches after that, and knows that a crash cannot explain
 * anything wrong before it.
 *
 *     int16 version, uint32 CRC-32C of the rest, schema/klamm/checkpoint.schema
 *
 * It holds the recovery point, a summary of each segment, the size and CRC of each index, the
 * leader epochs, the high watermark and the transactions that wait for it, when each producer last
 * wrote, and how far compaction has come. All of that can be worked out again, or nearly, so a log
 * whose checkpoint is missing or unreadable opens whole, only more slowly. */
#pragma once

#include "log/state.h"
#include "schema/checkpoint.h"

#define CHECKPOINT_FILE "klamm.checkpoint"

/* Describes the log as it is now. Hold the partition's mutex. */
void checkpoint_format(const struct log *log, struct fallbacks fallbacks, struct buffer *out);
MUST_USE bool checkpoint_read(const struct directory *directory, struct arena *arena,
                              struct checkpoint *checkpoint, struct err *err);
/* It is durable after directory_sync(). */
MUST_USE bool checkpoint_write(const struct directory *directory,
                               const struct checkpoint *checkpoint, struct err *err);
/* NULL if it has none that starts there. */
const struct checkpoint_segment *checkpoint_find_segment(const struct checkpoint *checkpoint,
                                                         int64_t base_offset);
struct fallbacks checkpoint_fallbacks(const struct checkpoint *checkpoint);
/* Makes a new segment what the checkpoint says that it was, with its indexes left on disk. */
void checkpoint_restore_segment(const struct checkpoint_segment *saved, struct segment *segment);
