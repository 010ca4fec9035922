/* log/index_load.h: brings a segment's index back into memory, and rebuilds one that is damaged. */
#pragma once

#include "log/state.h"

/* For a worker that holds the partition's mutex, which is released meanwhile: anything may have
 * changed afterwards, so look the segment up again and see whether its index is there. */
MUST_USE bool log_load_index(struct log *log, struct segment *segment, enum index_kind kind,
                             struct err *err);
/* For one that holds `files_mutex` too, so that the segment stays. All its indexes are in memory
 * when it returns. */
MUST_USE bool log_load_indexes_holding_files(struct log *log, struct segment *segment,
                                             struct err *err);
