/* os/thread.h: threads, mutexes and conditions, whose failures are our own bugs. */
#pragma once

#include "base/base.h"

#include <pthread.h>

/* Starts a thread that takes no signals. The name, cut to 15 characters, shows in `top`. */
pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument);
void thread_join(pthread_t thread);
/* For good: the calling thread yields the processor to the others. */
void thread_lower_priority(void);
/* Lets a thread that wakes, such as a loop, take the calling one's processor at once. The caller
 * keeps its share of the time. It does nothing before Linux 6.12. */
void thread_give_way(void);

static inline void mutex_init(pthread_mutex_t *mutex) {
    ASSERT(pthread_mutex_init(mutex, NULL) == 0);
}

static inline void mutex_destroy(pthread_mutex_t *mutex) {
    ASSERT(pthread_mutex_destroy(mutex) == 0);
}

static inline void mutex_lock(pthread_mutex_t *mutex) { ASSERT(pthread_mutex_lock(mutex) == 0); }

static inline void mutex_unlock(pthread_mutex_t *mutex) {
    ASSERT(pthread_mutex_unlock(mutex) == 0);
}

/* Its deadlines are on the monotonic clock. */
void condition_init(pthread_cond_t *condition);
void condition_destroy(pthread_cond_t *condition);
/* Waits for a broadcast or the deadline, or less. False, at once, if the deadline has passed. */
bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms);
