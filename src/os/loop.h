/* os/loop.h: an event loop over libuv, with a mailbox, timers and watches on descriptors we own.
 * Threads: loop_post() and loop_stop() from any; the rest only from the loop's own, or from any one
 * thread while the loop is not running. */
#pragma once

#include "base/err.h"
#include "base/heap.h"

struct loop;

/* A loop needs a few descriptors. Without them this fails with NETWORK_EXCEPTION, and loop_new(),
 * which is for a program's start, ends the process. */
MUST_USE struct loop *loop_open(struct err *err);
NEVER_NULL struct loop *loop_new(void);
/* Every watch must be freed first. Tasks that never ran and timers still set are dropped. */
void loop_free(struct loop *loop);
/* Runs on the calling thread until loop_stop(). It may be run again afterwards. */
void loop_run(struct loop *loop);
/* Runs the loop on a thread of its own; loop_join() waits for it to stop. */
void loop_start(struct loop *loop, const char *thread_name);
void loop_join(struct loop *loop);
/* Stops the loop once the tasks posted so far have run. */
void loop_stop(struct loop *loop);
/* The loop that the calling thread is running, or NULL. */
struct loop *loop_current(void);
/* The monotonic time at which this round of events began. */
int64_t loop_now_ms(const struct loop *loop);

/* A turn is all that the loop does between two waits. This is how long each took; any thread may
 * read it. */
const struct histogram *loop_turns(const struct loop *loop);
/* These three are on the scale of clock_now_us(). */
int64_t loop_turn_began_us(const struct loop *loop);
/* For timing a callback, as its first and its last step. The first does not read the clock if the
 * turn has just begun, or the callback before ended with the second. */
int64_t loop_callback_begins_us(const struct loop *loop);
int64_t loop_callback_ends_us(struct loop *loop);

/* A message to a loop. It lives inside its sender's data, so that posting cannot fail and the
 * mailbox is bounded by whatever bounds the senders. */
struct task {
    void (*run)(struct task *task);
    struct task *next;
};

/* Runs the task on the loop, never from inside this call. One thread's tasks run in the order it
 * posted them. From the loop's own thread it costs no system call, and the task runs after this
 * round of events, which makes it a way to batch work. A task is posted once at a time. */
void loop_post(struct loop *loop, struct task *task, void (*run)(struct task *task));

/* A zeroed timer is stopped. It may be freed whenever it is stopped, also as it fires. */
struct timer {
    struct heap_node node;
    void (*fire)(struct timer *timer);
};

/* Fires once, no sooner than `delay_ms` from now. Starting a running timer moves it. */
void timer_start(struct loop *loop, struct timer *timer, int64_t delay_ms,
                 void (*fire)(struct timer *timer));
void timer_stop(struct loop *loop, struct timer *timer);

/* Of a running timer; negative if it is overdue. */
int64_t timer_remaining_ms(const struct timer *timer);
static inline bool timer_is_running(const struct timer *timer) {
    return heap_node_is_set(&timer->node);
}

enum { WATCH_READ = 1, WATCH_WRITE = 2, WATCH_HANGUP = 4 };
struct watch;

/* `ready` is called, with the events that hold, for as long as they do. An error on the descriptor
 * reports them all, so that the next read or write finds it. The descriptor is borrowed. */
struct watch *watch_new(struct loop *loop, int fd, void (*ready)(void *context, int events),
                        void *context);
/* Asking again for the same events is free; a change costs system calls. */
void watch_set(struct watch *watch, int events);
int watch_events(const struct watch *watch);
/* Whether reading or writing is both asked for and possible now. It costs a system call. */
bool watch_is_ready(const struct watch *watch);
/* Call it before closing the descriptor. Takes NULL, and may be called from `ready`. */
void watch_free(struct watch *watch);
