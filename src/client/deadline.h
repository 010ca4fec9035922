/* client/deadline.h: deadlines are on the monotonic clock. */
#pragma once

#include "os/clock.h"

static inline int64_t deadline_in(int64_t delay_ms) {
    return add_saturating(clock_now_ms(), delay_ms);
}
