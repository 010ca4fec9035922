/* log/holds.h: the transactions that have ended, but hold back the last stable offset until their
 * markers are below the high watermark. Only one that was the oldest open one matters, so both
 * offsets rise along the list. A zeroed list is empty. */
#pragma once

#include "base/array.h"

/* Beyond so many the last is made to last longer, which only delays the last stable offset. */
enum { MAX_HOLDS = 4096 };

struct hold {
    int64_t first_offset, marker_offset;
};

typedef ARRAY(struct hold) hold_array;

void holds_add(hold_array *holds, struct hold hold);
/* The first offset of the oldest whose marker is not below the high watermark, or INT64_MAX. */
int64_t holds_first_offset(const hold_array *holds, int64_t high_watermark);
/* Forgets those whose markers are. */
void holds_release(hold_array *holds, int64_t high_watermark);
/* For a log that goes on from `end_offset`, after a truncation or a checkpoint. The transaction
 * that was open from `open_offset` may be forgotten if its records are gone, so it gets a hold for
 * the sake of those that ended behind it. */
void holds_cut(hold_array *holds, int64_t open_offset, int64_t end_offset);
