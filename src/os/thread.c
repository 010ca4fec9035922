#include "os/thread.h"

#include "os/clock.h"
#include "os/signal_stack.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

struct start {
    void *(*run)(void *argument);
    void *argument;
    char name[16];
};

static void *begin(void *argument) {
    struct start start = *(struct start *)argument;
    free(argument);
    /* Here, so that even a crash in its first instant is reported under that name. */
    pthread_setname_np(pthread_self(), start.name);
    signal_stack_ensure();
    return start.run(start.argument);
}

pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument) {
    /* If one of these is blocked, the fault ends the process without calling its handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t all, previous;
    sigfillset(&all);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&all, faults[i]);
    struct start start = {run, argument};
    snprintf(start.name, sizeof(start.name), "%.15s", name);
    ASSERT(pthread_sigmask(SIG_SETMASK, &all, &previous) == 0); /* The new thread inherits it. */
    pthread_t thread;
    ASSERT(pthread_create(&thread, NULL, begin, memory_copy(&start, sizeof(start))) == 0);
    ASSERT(pthread_sigmask(SIG_SETMASK, &previous, NULL) == 0);
    pthread_setname_np(thread, start.name); /* It may not have run yet. */
    return thread;
}

void thread_join(pthread_t thread) { ASSERT(pthread_join(thread, NULL) == 0); }

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    ASSERT(pthread_condattr_init(&attributes) == 0);
    ASSERT(pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC) == 0);
    ASSERT(pthread_cond_init(condition, &attributes) == 0);
    ASSERT(pthread_condattr_destroy(&attributes) == 0);
}

void condition_destroy(pthread_cond_t *condition) { ASSERT(pthread_cond_destroy(condition) == 0); }

bool condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms) {
    if (clock_now_ms() >= deadline_ms)
        return false;
    struct timespec until = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000) * 1000000};
    pthread_cond_timedwait(condition, mutex, &until);
    return true;
}

/* Linux keeps a nice value for each thread. It fails only for one that is nicer already. */
void thread_lower_priority(void) { (void)setpriority(PRIO_PROCESS, (id_t)gettid(), 15); }

/* The scheduler prefers whoever asks for the shorter slice, and the default is 3 ms at most. Debian
 * 12's C library has neither these calls nor their struct. */
void thread_give_way(void) {
    enum { SLICE_NS = 6 * 1000 * 1000 };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SLICE_NS;
    (void)syscall(SYS_sched_setattr, 0, &attributes, 0);
}
