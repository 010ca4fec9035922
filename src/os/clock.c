#include "os/clock.h"

#include <time.h>

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    ASSERT(clock_gettime(clock, &now) == 0);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void) { return read_us(CLOCK_MONOTONIC) / 1000; }
int64_t clock_now_us(void) { return read_us(CLOCK_MONOTONIC); }
int64_t clock_wall_ms(void) { return read_us(CLOCK_REALTIME) / 1000; }

int64_t clock_until_ms(int64_t deadline_ms, int64_t least_ms) {
    int64_t left_ms = deadline_ms - clock_now_ms();
    return MAX(left_ms, least_ms);
}
