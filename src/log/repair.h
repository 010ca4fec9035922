/* log/repair.h: what recovery does about a bad batch beyond the recovery point.
 *
 * A killed process leaves at most a last batch that is cut short. A loss of power leaves more,
 * since unsynced pages reach the disk in any order: a file may be short, or have sectors that read
 * as zeroes, and good batches may follow in it or in later segments. The log is cut there, so that
 * it stays a prefix of what was appended. What is cut off is kept in N.log.TIME.cut, unless
 * it is plainly a part of one batch.
 *
 * A bad batch that is followed by good ones, and is neither short nor has such a hole, is not the
 * work of a crash. It is damage, and nothing is cut. */
#pragma once

#include "log/cursor.h"

struct repair {
    const struct directory *directory;
    int64_t wall_ms;
    const int64_t *later_segments; /* Their base offsets. */
    size_t later_count;
};

struct finding {
    bool is_like_a_crash;
    bool good_batches_follow; /* In this file. */
    int32_t good_position;    /* Of the first. It is the bad one's if only its offset is wrong. */
};

/* Looks at the bytes at which the cursor has just failed, and changes nothing. */
MUST_USE bool repair_examine(struct cursor *cursor, struct finding *finding, struct err *err);
/* The cursor has just failed with `err`. Ends the log before that batch and says so, or fails,
 * touching nothing, if it is damage. */
MUST_USE bool repair_bad_batch(const struct repair *repair, struct cursor *cursor, struct err *err);
/* The segment before the later ones ends at `end_offset`, short of them: it lost whole batches. */
MUST_USE bool repair_lost_tail(const struct repair *repair, int64_t end_offset, struct err *err);
