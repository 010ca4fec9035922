#include "log/partition_mutex.h"

#include "base/metrics.h"
#include "os/clock.h"
#include "os/loop.h"

static struct histogram waits[WAITER_KINDS];

const struct histogram *partition_mutex_waits(enum mutex_waiter waiter) { return &waits[waiter]; }

void partition_mutex_await(pthread_mutex_t *mutex) {
    int64_t began_us = clock_now_us();
    mutex_lock(mutex);
    histogram_add_shared(&waits[loop_current() ? WAITER_LOOP : WAITER_WORKER],
                         clock_now_us() - began_us);
}
