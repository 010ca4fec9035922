/* log/abort_index.h: making and searching the segments' indexes of aborted transactions.
 *
 * They are a function of the batches: whoever reads or writes those in order keeps a set of
 * producers, and gets each entry from it. A transaction that began before the oldest batch at hand
 * seems to start later, or is left out, which no reader of those batches can tell. */
#pragma once

#include "log/state.h"

/* As producers_apply(). A marker is entered in the segment and in the holds, unless they are NULL.
 */
void abort_index_follow(struct producers *producers, const struct batch *batch, int64_t active_ms,
                        struct segment *segment, hold_array *holds);

/* Locked. Adds the aborted transactions that overlap the offsets from `from` to below `to`, in
 * their markers' order. If that needs an index which is not in memory, it adds none and returns the
 * segment for log_load_index(). */
MUST_USE struct segment *abort_index_search(const struct log *log, int64_t from, int64_t to,
                                            abort_array *out);
/* Locked, by a worker: the same, but it lets go of the mutex to load what it needs. */
MUST_USE bool abort_index_search_cold(struct log *log, int64_t from, int64_t to, abort_array *out,
                                      struct err *err);

/* Locked. The segment from which batches must be followed to rebuild the indexes from segment
 * `number` on, given where the oldest transaction starts that those do not account for. */
size_t abort_index_find_source(const struct log *log, size_t number, int64_t open_offset);
/* Needs no lock. Calls abort_index_follow() for the transactional batches in a segment's file. Only
 * markers from `hold_offset` on are entered in the holds. */
MUST_USE bool abort_index_replay(const struct directory *directory,
                                 const struct segment_summary *summary, struct producers *producers,
                                 struct segment *rebuilt, hold_array *holds, int64_t hold_offset,
                                 struct err *err);
