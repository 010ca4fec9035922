/* mirror/timer.h: work that comes round at an interval. */
#pragma once

#include <klamm/connector.h>

/* It is first due at once, unless it is off. */
struct mirror_timer {
    int64_t interval_ms; /* Negative if it is off. */
    int64_t due_ms;
};

/* By a clock that is never set. */
int64_t mirror_now_ms(void);

/* From the settings NAME.enabled and NAME.interval.seconds. */
struct mirror_timer mirror_timer_new(const klamm_config *config, const char *name);
bool mirror_timer_is_off(const struct mirror_timer *timer);
bool mirror_timer_is_due(const struct mirror_timer *timer);
/* Makes it due one interval from now. */
void mirror_timer_restart(struct mirror_timer *timer);
/* Rests until either is due. `other` may be NULL. */
void mirror_timer_rest(klamm_context *context, const struct mirror_timer *timer,
                       const struct mirror_timer *other);
