/* log/swap.h: replaces a run of segments by one that compaction wrote, so that a crash at any point
 * leaves either all of the old ones or the new one.
 *
 *   1. The new segment is written as N.cleaned and synced. Recovery removes such a file.
 *   2. It is renamed N.M.swap, which commits it: it stands for every segment from offset N to below
 *      offset M. Recovery finishes the steps that follow.
 *   3. The old segments are removed, and a checkpoint describes the new one.
 *   4. It is renamed N.log. */
#pragma once

#include "log/checkpoint.h"

#define CLEANED_SUFFIX ".cleaned"

struct swap {
    int64_t base_offset, limit_offset;
};

/* False for a name that is not N.M.swap. */
MUST_USE bool swap_parse_name(const char *name, struct swap *swap);

/* Worker. Steps 2 to 4 for `cleaned`, whose file is synced and open as `descriptor`. If retention
 * has taken one of the `old` segments meanwhile, or the log's generation has changed, nothing is
 * replaced and `*is_done` is false. */
MUST_USE bool swap_segments(struct log *log, int64_t generation, const struct directory *directory,
                            struct segment *const *old, size_t old_count, struct segment *cleaned,
                            struct descriptor *descriptor, bool *is_done, struct err *err);
/* Steps 3 and 4 after a crash, given the folder's listing. The checkpoint, which is NULL if there
 * is none, may describe either side, so it is made to forget those segments, in memory and on disk.
 */
MUST_USE bool swap_finish(const struct directory *directory, const struct folder_listing *listing,
                          struct swap swap, struct checkpoint *checkpoint, struct err *err);
