#include "server/commit_wait.h"

#include "base/shared.h"

static void report(struct waiter *waiter) {
    struct commit_wait *wait = CONTAINER_OF(waiter, struct commit_wait, waiter);
    struct err err;
    if (wait->outcome != NO_ERROR)
        fail(&err, wait->outcome, "the write to %s was not committed: %s",
             partition_name(wait->partition), kafka_code_name(wait->outcome));
    shared_unref(wait->partition);
    wait->done(wait, wait->outcome != NO_ERROR ? &err : NULL);
}

static enum write_fate judge(const struct commit_wait *wait, struct err *err) {
    if (!wait->is_deletion)
        return partition_judge_write(wait->partition, &wait->write, err);
    int64_t low_watermark;
    if (!partition_get_low_watermark(wait->partition, &low_watermark, err))
        return WRITE_FAILED;
    return low_watermark >= wait->write.end_offset ? WRITE_ACKNOWLEDGED : WRITE_PENDING;
}

static void check(struct waiter *waiter) {
    struct commit_wait *wait = CONTAINER_OF(waiter, struct commit_wait, waiter);
    struct err err;
    enum write_fate fate = judge(wait, &err);
    if (fate == WRITE_FAILED)
        wait->outcome = err.code;
    else if (fate == WRITE_ACKNOWLEDGED)
        wait->outcome = NO_ERROR;
    else if (wait->has_expired)
        wait->outcome = REQUEST_TIMED_OUT;
    else
        return;
    wait->has_expired = true; /* So that commit_wait_expire() no longer wakes it. */
    timer_stop(waiter->loop, &wait->timer);
    partition_unsubscribe(wait->partition, &wait->subscription);
    waiter_finish(waiter, report);
}

void commit_wait_expire(struct commit_wait *wait) {
    if (!wait->has_expired)
        waiter_wake(&wait->waiter);
    wait->has_expired = true;
}

static void time_out(struct timer *timer) {
    commit_wait_expire(CONTAINER_OF(timer, struct commit_wait, timer));
}

void commit_wait_limit(struct commit_wait *wait, int64_t timeout_ms) {
    if (!wait->has_expired && timeout_ms < timer_remaining_ms(&wait->timer))
        timer_start(wait->waiter.loop, &wait->timer, MAX(timeout_ms, 0), time_out);
}

void commit_wait_start(struct commit_wait *wait, struct loop *loop, int64_t timeout_ms) {
    shared_ref(wait->partition);
    waiter_init(&wait->waiter, loop, check);
    wait->subscription = (struct subscription){.waiter = &wait->waiter};
    wait->has_expired = false;
    partition_subscribe(wait->partition, &wait->subscription);
    timer_start(loop, &wait->timer, MAX(timeout_ms, 0), time_out);
    waiter_wake(&wait->waiter); /* It may have committed before we subscribed. */
}
