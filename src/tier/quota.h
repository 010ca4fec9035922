/* tier/quota.h: a rate, as a bucket that holds what the windows allow. Whoever finds it out of debt
 * may go ahead, whatever the size, and pays afterwards. Threads: any. */
#pragma once

#include "base/gauge.h"
#include "os/thread.h"

struct quota {
    pthread_mutex_t mutex;
    double bytes_a_second, burst_seconds;
    struct gauge gauge;
};

/* It has no limit at first. */
void quota_init(struct quota *quota);
void quota_free(struct quota *quota);
void quota_set(struct quota *quota, int64_t bytes_a_second, int32_t window_count,
               int32_t window_seconds);
/* Charges and gives 0; or, in debt, gives how long that will last. */
int64_t quota_claim(struct quota *quota, int64_t size_bytes, int64_t now_ms);
