/* base/gauge.h: a token bucket. Use is charged after the fact, and forgotten at a rate. One may be
 * ahead by a burst, and beyond that owes the time that it takes to come back within it. A zeroed
 * gauge is ready. */
#pragma once

#include "base/base.h"

struct gauge {
    double used;
    int64_t at_ms;
};

/* What has not been forgotten yet. `rate` is for a second. */
double gauge_level(const struct gauge *gauge, double rate, int64_t now_ms);
/* Adds `amount`, which may be 0, and returns the level. */
double gauge_add(struct gauge *gauge, double rate, double amount, int64_t now_ms);
/* The same, but it returns the time owed. The rate must be above 0. */
int32_t gauge_charge(struct gauge *gauge, double rate, double burst_seconds, double amount,
                     int64_t now_ms);
