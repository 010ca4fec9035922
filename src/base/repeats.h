/* base/repeats.h: finds the items that a request names more than once, in n log n. */
#pragma once

#include "base/arena.h"

enum repeat { NOT_REPEATED, FIRST_OF_SEVERAL, LATER_OF_SEVERAL };

/* One for each item, in the arena. `compare` orders two items. */
#define FIND_REPEATS(arena, items, count, compare)                                                 \
    find_repeats(arena, items, count, sizeof(__typeof__(*(items))), compare)
NEVER_NULL enum repeat *find_repeats(struct arena *arena, const void *items, int32_t count,
                                     size_t item_size, int (*compare)(const void *, const void *));
