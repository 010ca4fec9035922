/* mirror/offset_map.h: where one partition's records went, and so where a group may go on. Pure.
 *
 * A task that copies records keeps a trail, which says when to write an offset sync. A task that
 * translates offsets reads those into a map.
 *
 * Records are copied in order, and after a restart again from some earlier one. So every sync stays
 * true by itself: all of the source's later records come after it on the target. Syncs may
 * therefore be left out, thinned or compacted away at the cost of precision alone. Nothing is ever
 * inferred between two of them, where a gap on the source could hide another writer's records on
 * the target. */
#pragma once

#include "formats.h"

enum {
    /* Compaction and transactions can end a run at every record. A trail reports only so many ends
     * between two flushes. */
    MIRROR_MAX_RUN_ENDS = 16,
    /* A map that has more forgets some, so that it is densest near the newest. */
    MIRROR_MAX_RUNS = 64,
};

/* It starts zeroed. */
struct mirror_trail {
    struct mirror_sync last;
    int64_t synced_downstream;
    int32_t run_end_count;
    bool has_begun, is_behind; /* It is behind if `last` has yet to be written. */
};

/* Notes a delivered record, and returns how many syncs to write. */
size_t mirror_trail_add(struct mirror_trail *trail, int64_t upstream, int64_t downstream,
                        int64_t max_lag, struct mirror_sync syncs[static 2]);
/* Gives the sync of the last record, unless that has been given. */
bool mirror_trail_flush(struct mirror_trail *trail, struct mirror_sync *sync);

/* It starts zeroed. Its runs rise on both sides, and do not overlap. */
struct mirror_map {
    struct mirror_sync *runs;
    size_t count, capacity;
    bool has_started_over; /* A sync has shown that the target lost records. */
};

void mirror_map_add(struct mirror_map *map, struct mirror_sync sync, klamm_arena *arena);
/* For each look at the id of the target's topic. Records reach a topic that has been made again
 * before their syncs say so, and until then all the runs are wrong. */
void mirror_map_note_target(struct mirror_map *map, bool is_made_again);

enum { MIRROR_UNTRANSLATED = -1 };

/* Where a group that is at `upstream` may go on without missing a record. It is exact within a run
 * and just after one. `earlier`, which may be NULL, is the group's last checkpoint: it may have
 * been made from syncs that are now gone. */
int64_t mirror_map_translate(const struct mirror_map *map, int64_t upstream,
                             const struct mirror_checkpoint *earlier);
