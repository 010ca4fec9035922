#include "os/thread.h"

#include <signal.h>
#include <stdio.h>

pthread_t thread_start(const char *name, void *(*run)(void *argument), void *argument) {
    sigset_t all, previous;
    sigfillset(&all);
    ASSERT(pthread_sigmask(SIG_SETMASK, &all, &previous) == 0); /* The new thread inherits it. */
    pthread_t thread;
    ASSERT(pthread_create(&thread, NULL, run, argument) == 0);
    ASSERT(pthread_sigmask(SIG_SETMASK, &previous, NULL) == 0);
    char short_name[16];
    snprintf(short_name, sizeof(short_name), "%.15s", name);
    pthread_setname_np(thread, short_name);
    return thread;
}

void thread_join(pthread_t thread) { ASSERT(pthread_join(thread, NULL) == 0); }
