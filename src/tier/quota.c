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
    quota->bytes_a_ms = (double)bytes_a_second / SECOND_MS;
    quota->capacity_bytes = (double)bytes_a_second * (window_count - 1) * window_seconds;
    mutex_unlock(&quota->mutex);
}

int64_t quota_claim(struct quota *quota, int64_t size_bytes, int64_t now_ms) {
    mutex_lock(&quota->mutex);
    double earned_bytes = (double)MAX(now_ms - quota->counted_ms, 0) * quota->bytes_a_ms;
    quota->spent_bytes = MAX(quota->spent_bytes - earned_bytes, 0);
    quota->counted_ms = MAX(quota->counted_ms, now_ms);
    double wait_ms = (quota->spent_bytes - quota->capacity_bytes) / quota->bytes_a_ms;
    bool is_in_debt = wait_ms >= 1;
    if (!is_in_debt)
        quota->spent_bytes += (double)size_bytes;
    mutex_unlock(&quota->mutex);
    return is_in_debt ? (int64_t)MIN(wait_ms, (double)DAY_MS) : 0;
}
