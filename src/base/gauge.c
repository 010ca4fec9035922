#include "base/gauge.h"

double gauge_level(const struct gauge *gauge, double rate, int64_t now_ms) {
    /* Another thread's clock may have been a little ahead. */
    return MAX(gauge->used - rate * (double)MAX(now_ms - gauge->at_ms, 0) / SECOND_MS, 0);
}

double gauge_add(struct gauge *gauge, double rate, double amount, int64_t now_ms) {
    *gauge = (struct gauge){gauge_level(gauge, rate, now_ms) + amount, MAX(now_ms, gauge->at_ms)};
    return gauge->used;
}

int32_t gauge_charge(struct gauge *gauge, double rate, double burst_seconds, double amount,
                     int64_t now_ms) {
    double excess = gauge_add(gauge, rate, amount, now_ms) - rate * burst_seconds;
    double owed_ms = excess * SECOND_MS / rate;
    return (int32_t)MAX(MIN(owed_ms, INT32_MAX), 0);
}
