#include "base/metrics.h"
#include "os/clock.h"
#include "os/loop.h"
#include "os/pool.h"
#include "support/test.h"

enum { SENDER_COUNT = 16, TASKS_PER_SENDER = 2000 };

struct numbered {
    struct task task;
    int number;
    int *next_expected;
};

struct mailing {
    struct loop *loop;
    struct numbered tasks[SENDER_COUNT][TASKS_PER_SENDER];
    int next_expected[SENDER_COUNT];
};

static void count_if_in_order(struct task *task) {
    struct numbered *numbered = CONTAINER_OF(task, struct numbered, task);
    *numbered->next_expected += numbered->number == *numbered->next_expected;
}

static void send_all(void *context, size_t sender) {
    struct mailing *mailing = context;
    for (int i = 0; i < TASKS_PER_SENDER; i++) {
        struct numbered *numbered = &mailing->tasks[sender][i];
        *numbered =
            (struct numbered){.number = i, .next_expected = &mailing->next_expected[sender]};
        loop_post(mailing->loop, &numbered->task, count_if_in_order);
    }
}

TEST(loop, each_threads_tasks_run_in_order_and_all_before_it_stops) {
    struct mailing *mailing = ARENA_NEW(t->arena, struct mailing);
    mailing->loop = loop_new();
    loop_start(mailing->loop, "test");
    parallel_each(SENDER_COUNT, 4, send_all, mailing);
    loop_stop(mailing->loop);
    loop_join(mailing->loop);
    loop_free(mailing->loop);
    for (int i = 0; i < SENDER_COUNT; i++)
        EXPECT_INT(mailing->next_expected[i], TASKS_PER_SENDER);
}

struct alarm {
    struct timer timer;
    int64_t fired_us;
};

static void note_time(struct timer *timer) {
    CONTAINER_OF(timer, struct alarm, timer)->fired_us = clock_now_us();
}

static void note_time_and_stop(struct timer *timer) {
    note_time(timer);
    loop_stop(loop_current());
}

TEST(loop, a_timer_never_fires_early_nor_once_stopped) {
    struct loop *loop = loop_new();
    struct alarm stopped = {0}, moved = {0}, never = {0};
    int64_t start_us = clock_now_us();
    timer_start(loop, &stopped.timer, 1, note_time);
    timer_start(loop, &moved.timer, 2, note_time);
    timer_start(loop, &never.timer, INT64_MAX, note_time);
    timer_stop(loop, &stopped.timer);
    timer_start(loop, &moved.timer, 20, note_time_and_stop);
    loop_run(loop);
    loop_free(loop);
    EXPECT(moved.fired_us - start_us >= 20000);
    EXPECT_INT(stopped.fired_us, 0);
    EXPECT_INT(never.fired_us, 0);
}

static void post_again(struct task *task) { loop_post(loop_current(), task, post_again); }

TEST(loop, a_task_that_keeps_posting_itself_does_not_starve_timers) {
    struct loop *loop = loop_new();
    struct task task;
    struct alarm alarm = {0};
    loop_post(loop, &task, post_again);
    timer_start(loop, &alarm.timer, 1, note_time_and_stop);
    loop_run(loop);
    loop_free(loop);
    EXPECT(alarm.fired_us > 0);
}

struct errand {
    struct job job;
    bool ran_off_loop;
    int *done_count;
};

enum { ERRAND_COUNT = 500 };

static void run_errand(struct job *job) {
    CONTAINER_OF(job, struct errand, job)->ran_off_loop = !loop_current();
}

static void errand_done(struct job *job) {
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    EXPECT(errand->ran_off_loop);
    if (++*errand->done_count == ERRAND_COUNT)
        loop_stop(loop_current());
}

TEST(pool, work_runs_off_the_loop_and_is_reported_on_it) {
    struct loop *loop = loop_new();
    struct pool *pool = pool_new("test", 3);
    struct errand *errands = ARENA_ARRAY(t->arena, struct errand, ERRAND_COUNT);
    int done_count = 0;
    for (int i = 0; i < ERRAND_COUNT; i++) {
        errands[i].done_count = &done_count;
        pool_submit(pool, &errands[i].job, run_errand, loop, errand_done);
    }
    loop_run(loop);
    pool_free(pool);
    loop_free(loop);
    EXPECT_INT(done_count, ERRAND_COUNT);
}

static void work_for_3_ms(struct timer *timer) {
    (void)timer;
    for (int64_t began_us = loop_callback_begins_us(loop_current());
         clock_now_us() - began_us < 3000;)
        continue;
    loop_stop(loop_current());
}

TEST(loop, a_turn_counts_its_work_and_not_the_wait_before_it) {
    struct loop *loop = loop_new();
    struct timer timer = {0};
    int64_t began_us = clock_now_us();
    timer_start(loop, &timer, 20, work_for_3_ms);
    loop_run(loop);
    int64_t busy_us = counter_read(&loop_turns(loop)->sum_us);
    EXPECT(busy_us >= 3000 && busy_us <= clock_now_us() - began_us - 20000);
    loop_free(loop);
}
