#include "tier/quota.h"

void quota_init(struct quota *quota) {
    *quota = (struct quota){0};
    mutex_init(&quota->mutex);
    quota_set(quota, INT64_MAX, 1, 1);
}

void quota_free(struct quota *quota) { mutex_destroy(&quota->mutex); }

/* As in Kafka, the window that is being filled does not count. */
void quota_set(struct quota *quota, int64_t bytes_a_second, int32_t window_count,
               int32_t window_seconds) {
    mutex_lock(&quota->mutex);
    quota->bytes_a_second = (double)bytes_a_second;
    quota->burst_seconds = (double)(window_count - 1) * window_seconds;
    mutex_unlock(&quota->mutex);
}

int64_t quota_claim(struct quota *quota, int64_t size_bytes, int64_t now_ms) {
    mutex_lock(&quota->mutex);
    double rate = quota->bytes_a_second;
    int32_t owed_ms = gauge_charge(&quota->gauge, rate, quota->burst_seconds, 0, now_ms);
    if (owed_ms == 0)
        gauge_charge(&quota->gauge, rate, quota->burst_seconds, (double)size_bytes, now_ms);
    mutex_unlock(&quota->mutex);
    return MIN(owed_ms, DAY_MS);
}
