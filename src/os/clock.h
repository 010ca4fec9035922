/* os/clock.h: the time. */
#pragma once

#include "base/base.h"

/* Since some moment in the past; never steps. */
int64_t clock_now_ms(void);
int64_t clock_now_us(void);
/* Since 1970; may step either way. */
int64_t clock_wall_ms(void);
