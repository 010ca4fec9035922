/* os/clock.h: the time. */
#pragma once

#include "base/base.h"

/* Since some moment in the past; never steps. */
int64_t clock_now_ms(void);
int64_t clock_now_us(void);
/* How long it is until that reading of clock_now_ms(), but no less than `least_ms`. */
int64_t clock_until_ms(int64_t deadline_ms, int64_t least_ms);
/* Since 1970; may step either way. */
int64_t clock_wall_ms(void);
