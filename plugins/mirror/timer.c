#include "timer.h"

#include <stdio.h>
#include <time.h>

enum { MIN_INTERVAL_MS = 100, MAX_REST_MS = 3600 * 1000 };

int64_t mirror_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct mirror_timer mirror_timer_new(const klamm_config *config, const char *name) {
    char key[64];
    snprintf(key, sizeof(key), "%s.enabled", name);
    bool is_enabled = klamm_config_boolean(config, key);
    snprintf(key, sizeof(key), "%s.interval.seconds", name);
    int64_t seconds = klamm_config_integer(config, key);
    if (!is_enabled || seconds < 0)
        return (struct mirror_timer){-1};
    if (seconds == 0)
        return (struct mirror_timer){MIN_INTERVAL_MS};
    return (struct mirror_timer){(seconds < INT32_MAX ? seconds : INT32_MAX) * 1000};
}

bool mirror_timer_is_off(const struct mirror_timer *timer) { return timer->interval_ms < 0; }

bool mirror_timer_is_due(const struct mirror_timer *timer) {
    return !mirror_timer_is_off(timer) && mirror_now_ms() >= timer->due_ms;
}

void mirror_timer_restart(struct mirror_timer *timer) {
    timer->due_ms = mirror_now_ms() + timer->interval_ms;
}

static int64_t sooner(int64_t time_ms, const struct mirror_timer *timer) {
    return timer && !mirror_timer_is_off(timer) && timer->due_ms < time_ms ? timer->due_ms
                                                                           : time_ms;
}

void mirror_timer_rest(klamm_context *context, const struct mirror_timer *timer,
                       const struct mirror_timer *other) {
    int64_t now_ms = mirror_now_ms();
    int64_t due_ms = sooner(sooner(now_ms + MAX_REST_MS, timer), other);
    klamm_context_rest(context, due_ms > now_ms ? due_ms - now_ms : 0);
}
