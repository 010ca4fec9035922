#include "os/loop.h"

#include "base/metrics.h"
#include "os/clock.h"
#include "os/thread.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

/* Tasks that keep posting more tasks yield to the sockets after this many rounds. */
enum { MAX_TASK_ROUNDS = 16 };

struct loop {
    uv_loop_t uv;
    uv_async_t wake;
    uv_prepare_t before_waiting;
    uv_timer_t alarm; /* One libuv timer stands for all of ours, which then need no closing. */
    int64_t alarm_deadline_ms;
    struct heap timers;
    _Atomic(struct task *) mailbox; /* Newest first. */
    atomic_bool stop_requested;
    pthread_t thread;

    struct histogram turns;
    int64_t turn_began_us; /* 0 between turns. */
    /* The last reading of the clock, and the number of the callback for whose start it will do. */
    int64_t reading_us;
    uint64_t reading_is_for, callback_count;
};

struct watch {
    uv_poll_t uv;
    int events;
    void (*ready)(void *context, int events);
    void *context;
};

_Static_assert((int)WATCH_READ == (int)UV_READABLE && (int)WATCH_WRITE == (int)UV_WRITABLE &&
                   (int)WATCH_HANGUP == (int)UV_DISCONNECT,
               "events are passed to libuv as they are");

static _Thread_local struct loop *current_loop;

const struct histogram *loop_turns(const struct loop *loop) { return &loop->turns; }

int64_t loop_turn_began_us(const struct loop *loop) { return loop->turn_began_us; }

int64_t loop_callback_begins_us(const struct loop *loop) {
    return loop->reading_is_for == loop->callback_count ? loop->reading_us : clock_now_us();
}

int64_t loop_callback_ends_us(struct loop *loop) {
    loop->reading_is_for = loop->callback_count + 1;
    return loop->reading_us = clock_now_us();
}

/* libuv does not say when its wait has ended, so a turn begins with its first callback. */
static void before_callback(struct loop *loop) {
    if (loop->turn_began_us == 0)
        loop->turn_began_us = loop_callback_ends_us(loop);
    loop->callback_count++;
}

static void end_turn(struct loop *loop) {
    if (loop->turn_began_us == 0)
        return;
    loop->callback_count++;
    histogram_add(&loop->turns, loop_callback_begins_us(loop) - loop->turn_began_us, 1);
    loop->turn_began_us = 0;
}

static bool run_posted_tasks(struct loop *loop) {
    if (!atomic_load(&loop->mailbox))
        return false;
    struct task *newest = atomic_exchange(&loop->mailbox, NULL), *oldest = NULL;
    while (newest) {
        struct task *next = newest->next;
        newest->next = oldest;
        oldest = newest;
        newest = next;
    }
    while (oldest) {
        struct task *task = oldest;
        oldest = task->next;
        before_callback(loop);
        task->run(task);
    }
    return true;
}

static void fire_due_timers(uv_timer_t *alarm) {
    struct loop *loop = alarm->loop->data;
    loop->alarm_deadline_ms = INT64_MAX;
    int64_t now_ms = clock_now_ms();
    uint64_t sequence_limit = loop->timers.next_sequence; /* One started now waits its turn. */
    for (struct heap_node *node; (node = heap_first(&loop->timers));) {
        if (node->deadline > now_ms || node->sequence >= sequence_limit)
            break;
        heap_remove(&loop->timers, node);
        struct timer *timer = CONTAINER_OF(node, struct timer, node);
        before_callback(loop);
        timer->fire(timer);
    }
}

static void prepare_to_wait(uv_prepare_t *handle) {
    struct loop *loop = handle->loop->data;
    bool stopping = atomic_load(&loop->stop_requested);
    for (int round = 0; run_posted_tasks(loop); round++) {
        if (round == MAX_TASK_ROUNDS) {
            uv_async_send(&loop->wake);
            break;
        }
    }
    end_turn(loop);
    if (stopping)
        uv_stop(&loop->uv);

    /* An alarm that is too early is left alone: most timers are stopped long before they fire. */
    struct heap_node *first = heap_first(&loop->timers);
    if (first && first->deadline < loop->alarm_deadline_ms) {
        loop->alarm_deadline_ms = first->deadline;
        uv_update_time(&loop->uv);
        int64_t delay_ms = first->deadline - loop_now_ms(loop);
        uv_timer_start(&loop->alarm, fire_due_timers, (uint64_t)MAX(delay_ms, 0), 0);
    }
}

struct loop *loop_open(struct err *err) {
    struct loop *loop = NEW(struct loop);
    int status = uv_loop_init(&loop->uv);
    if (status != 0) {
        fail(err, NETWORK_EXCEPTION, "cannot start an event loop: %s", uv_strerror(status));
        free(loop);
        return NULL;
    }
    loop->uv.data = loop;
    loop->alarm_deadline_ms = INT64_MAX;
    ASSERT(uv_async_init(&loop->uv, &loop->wake, NULL) == 0);
    ASSERT(uv_timer_init(&loop->uv, &loop->alarm) == 0);
    ASSERT(uv_prepare_init(&loop->uv, &loop->before_waiting) == 0);
    ASSERT(uv_prepare_start(&loop->before_waiting, prepare_to_wait) == 0);
    return loop;
}

struct loop *loop_new(void) {
    struct err err;
    struct loop *loop = loop_open(&err);
    if (!loop) {
        fprintf(stderr, "klamm: %s; raise the limit with ulimit -n\n", err.message);
        _exit(EXIT_FAILURE);
    }
    return loop;
}

void loop_free(struct loop *loop) {
    if (!loop)
        return;
    uv_close((uv_handle_t *)&loop->wake, NULL);
    uv_close((uv_handle_t *)&loop->alarm, NULL);
    uv_close((uv_handle_t *)&loop->before_waiting, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    ASSERT(uv_loop_close(&loop->uv) == 0);
    heap_free(&loop->timers);
    free(loop);
}

void loop_run(struct loop *loop) {
    struct loop *outer = current_loop;
    current_loop = loop;
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    end_turn(loop);
    atomic_store(&loop->stop_requested, false);
    current_loop = outer;
}

static void *run_on_thread(void *loop) {
    loop_run(loop);
    return NULL;
}

void loop_start(struct loop *loop, const char *thread_name) {
    loop->thread = thread_start(thread_name, run_on_thread, loop);
}

void loop_join(struct loop *loop) { thread_join(loop->thread); }

void loop_stop(struct loop *loop) {
    atomic_store(&loop->stop_requested, true);
    uv_async_send(&loop->wake);
}

struct loop *loop_current(void) { return current_loop; }

int64_t loop_now_ms(const struct loop *loop) { return (int64_t)uv_now(&loop->uv); }

void loop_post(struct loop *loop, struct task *task, void (*run)(struct task *task)) {
    task->run = run;
    task->next = atomic_load(&loop->mailbox);
    while (!atomic_compare_exchange_weak(&loop->mailbox, &task->next, task))
        continue;
    if (loop != current_loop)
        uv_async_send(&loop->wake);
}

void timer_start(struct loop *loop, struct timer *timer, int64_t delay_ms,
                 void (*fire)(struct timer *timer)) {
    timer->fire = fire;
    /* The clock is read in whole milliseconds, so up to one has already passed. */
    int64_t start_ms = clock_now_ms() + (delay_ms > 0);
    heap_set(&loop->timers, &timer->node, add_saturating(start_ms, delay_ms));
}

void timer_stop(struct loop *loop, struct timer *timer) {
    heap_remove(&loop->timers, &timer->node);
}

int64_t timer_remaining_ms(const struct timer *timer) {
    return timer->node.deadline - clock_now_ms();
}

static void watch_ready(uv_poll_t *handle, int status, int events) {
    struct watch *watch = CONTAINER_OF(handle, struct watch, uv);
    if (status < 0) { /* libuv has stopped watching. */
        watch->events = 0;
        events = WATCH_READ | WATCH_WRITE | WATCH_HANGUP;
    }
    before_callback(handle->loop->data);
    watch->ready(watch->context, events);
}

struct watch *watch_new(struct loop *loop, int fd, void (*ready)(void *context, int events),
                        void *context) {
    struct watch *watch = NEW(struct watch);
    ASSERT(uv_poll_init(&loop->uv, &watch->uv, fd) == 0);
    watch->ready = ready;
    watch->context = context;
    return watch;
}

void watch_set(struct watch *watch, int events) {
    if (events == watch->events)
        return;
    watch->events = events;
    ASSERT(uv_poll_start(&watch->uv, events, watch_ready) == 0);
}

int watch_events(const struct watch *watch) { return watch->events; }

bool watch_is_ready(const struct watch *watch) {
    struct pollfd asked = {.events = (short)((watch->events & WATCH_READ ? POLLIN : 0) |
                                             (watch->events & WATCH_WRITE ? POLLOUT : 0))};
    ASSERT(uv_fileno((const uv_handle_t *)&watch->uv, &asked.fd) == 0);
    return poll(&asked, 1, 0) == 1 && (asked.revents & asked.events);
}

static void release_watch(uv_handle_t *handle) { free(CONTAINER_OF(handle, struct watch, uv)); }

void watch_free(struct watch *watch) {
    if (watch)
        uv_close((uv_handle_t *)&watch->uv, release_watch);
}

#ifdef __SANITIZE_THREAD__
/* libuv closes its descriptors by a raw system call. ThreadSanitizer, having seen them opened but
 * not closed, would take whoever next gets one of those numbers for a rival. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) { return "called_from_lib:libuv.so.1\n"; }
/* NOLINTEND(bugprone-reserved-identifier) */
#endif
