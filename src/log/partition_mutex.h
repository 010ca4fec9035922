/* log/partition_mutex.h: takes a partition's mutex, and notes how long that took if it was not
 * free. Threads: any. */
#pragma once

#include "os/thread.h"

/* A loop that waits holds up all of its connections; a worker, only its job. */
enum mutex_waiter { WAITER_LOOP, WAITER_WORKER, WAITER_KINDS };

/* Of the whole process, so that no log or partition needs a pointer to it. */
const struct histogram *partition_mutex_waits(enum mutex_waiter waiter);

void partition_mutex_await(pthread_mutex_t *mutex);

static inline void partition_mutex_lock(pthread_mutex_t *mutex) {
    if (UNLIKELY(pthread_mutex_trylock(mutex) != 0))
        partition_mutex_await(mutex);
}
