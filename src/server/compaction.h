/* server/compaction.h: one round of compaction over a broker's partitions. */
#pragma once

#include "server/view.h"

/* Worker. Makes a pass over each log that is due, dirtiest first, on log.cleaner.threads threads
 * that share the cleaner's memory and rate limit. Returns whether there were any. */
bool compaction_run(const struct view *view, const atomic_bool *is_stopping);
