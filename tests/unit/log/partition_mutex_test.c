#include "base/metrics.h"
#include "log/partition_mutex.h"
#include "support/test.h"

#include <sched.h>

static int64_t count_waits(enum mutex_waiter waiter) {
    int64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        count += counter_read(&partition_mutex_waits(waiter)->buckets[i]);
    return count;
}

static void *pass_through(void *mutex) {
    partition_mutex_lock(mutex);
    mutex_unlock(mutex);
    return NULL;
}

TEST(partition_mutex, only_a_thread_that_finds_it_taken_is_counted) {
    pthread_mutex_t mutex;
    mutex_init(&mutex);
    int64_t before = count_waits(WAITER_WORKER);
    pass_through(&mutex);
    EXPECT_INT(count_waits(WAITER_WORKER), before);
    while (count_waits(WAITER_WORKER) == before) { /* Until the other comes while it is held. */
        partition_mutex_lock(&mutex);
        pthread_t other = thread_start("other", pass_through, &mutex);
        for (int i = 0; i < 100; i++)
            sched_yield();
        mutex_unlock(&mutex);
        thread_join(other);
    }
    EXPECT_INT(count_waits(WAITER_WORKER), before + 1);
    EXPECT_INT(count_waits(WAITER_LOOP), 0);
    mutex_destroy(&mutex);
}
