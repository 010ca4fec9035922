/* placement/skew.h: how unevenly something is shared out. A zeroed one has seen no share. */
#pragma once

#include "base/base.h"

struct skew {
    int64_t least, most, total, count;
};

static inline void skew_add(struct skew *skew, int64_t share) {
    skew->least = skew->count == 0 ? share : MIN(skew->least, share);
    skew->most = skew->count == 0 ? share : MAX(skew->most, share);
    skew->total = add_saturating(skew->total, share);
    skew->count++;
}

static inline int64_t skew_spread(struct skew skew) { return skew.most - skew.least; }

/* The largest share over the mean; 1 if there is nothing to share. */
static inline double skew_ratio(struct skew skew) {
    return skew.total > 0 ? (double)skew.most * (double)skew.count / (double)skew.total : 1;
}
