#include "server/long_poll.h"

#include "base/shared.h"
#include "server/view.h"

static void release_ranges(struct long_poll *poll) {
    for (int32_t i = 0; i < poll->part_count; i++)
        log_range_release(&poll->parts[i].reading.range);
}

/* Reads every part afresh and sets `is_satisfied`. Returns false if it needs to block but may not.
 * Each part that leaves the poll unsatisfied subscribes as it is read, so no append is missed. */
static bool read_parts(struct long_poll *poll, bool may_block) {
    release_ranges(poll);
    int64_t wanted_bytes = poll->max_wait_ms > 0 && poll->part_count > 0 ? poll->min_bytes : 0;
    int32_t room_bytes = poll->max_bytes;
    bool has_records = false, is_loading = false, is_pressing = false;
    /* Files opened for this reply alone stay open until it is sent, and others need some too. */
    int64_t room_descriptors = MAX(poll->shard->broker->file_limit / 16, 1);
    for (int32_t i = 0; i < poll->part_count; i++) {
        struct poll_part *part = &poll->parts[i];
        if (!part->partition) {
            wanted_bytes = 0;
            is_pressing = true;
            continue;
        }
        struct partition_query query = part->query;
        query.log.max_bytes = MAX(MIN(query.log.max_bytes, room_bytes), 0);
        query.log.at_least_one = !has_records && !poll->withholds_records;
        query.subscription = &part->subscription;
        query.enough_bytes = wanted_bytes;
        struct err err;
        enum log_read_result result =
            partition_read(part->partition, &query, may_block, &part->reading, &err);
        if (result == LOG_READ_COLD)
            return false;
        part->code = result == LOG_READ_FAILED ? err.code : NO_ERROR;

        int32_t size_bytes = part->reading.range.size_bytes;
        has_records |= size_bytes > 0;
        is_loading |= part->reading.is_loading;
        is_pressing |= size_bytes > 0 && !part->reading.is_remote;
        room_bytes -= size_bytes;
        /* Waiting would add nothing to a range that stops short of what is there already. */
        wanted_bytes -=
            part->reading.has_more ? MAX(size_bytes, part->query.log.max_bytes) : size_bytes;
        if (size_bytes > 0 && shared_is_unique(part->reading.range.descriptor) &&
            --room_descriptors == 0)
            wanted_bytes = room_bytes = 0;
        if (part->code != NO_ERROR || part->reading.diverging.end_offset >= 0 ||
            part->reading.read_replica != NO_BROKER) {
            wanted_bytes = 0;
            is_pressing = true;
        }
    }
    poll->awaits_tier = is_loading && !is_pressing;
    poll->is_satisfied = wanted_bytes <= 0 && !poll->awaits_tier;
    return true;
}

static void report(struct waiter *waiter) {
    struct long_poll *poll = CONTAINER_OF(waiter, struct long_poll, waiter);
    poll->done(poll);
}

static void time_out(struct timer *timer) {
    long_poll_hurry(CONTAINER_OF(timer, struct long_poll, timer));
}

static void finish_or_wait(struct long_poll *poll) {
    struct loop *loop = poll->shard->loop;
    if (!poll->is_satisfied && !poll->has_expired) {
        release_ranges(poll);
        int64_t deadline_ms =
            poll->began_ms + (poll->awaits_tier
                                  ? poll->shard->view->config->remote_fetch_max_wait_ms
                                  : poll->max_wait_ms);
        if (deadline_ms != poll->deadline_ms)
            timer_start(loop, &poll->timer, MAX(deadline_ms - loop_now_ms(loop), 0), time_out);
        poll->deadline_ms = deadline_ms;
        return;
    }
    poll->has_expired = true;
    timer_stop(loop, &poll->timer);
    for (int32_t i = 0; i < poll->part_count; i++)
        partition_unsubscribe(poll->parts[i].partition, &poll->parts[i].subscription);
    waiter_finish(&poll->waiter, report);
}

static void read_in_pool(struct job *job) {
    read_parts(CONTAINER_OF(job, struct long_poll, job), true);
}

static void back_from_pool(struct job *job) {
    struct long_poll *poll = CONTAINER_OF(job, struct long_poll, job);
    poll->is_in_pool = false;
    if (poll->was_woken_in_pool && !poll->is_satisfied && !poll->has_expired)
        waiter_wake(&poll->waiter);
    finish_or_wait(poll);
}

static void attempt(struct waiter *waiter) {
    struct long_poll *poll = CONTAINER_OF(waiter, struct long_poll, waiter);
    poll->was_woken_in_pool = poll->is_in_pool;
    if (poll->is_in_pool)
        return;
    if (read_parts(poll, false)) {
        finish_or_wait(poll);
        return;
    }
    poll->is_in_pool = true;
    pool_submit(poll->shard->broker->read_pool, &poll->job, read_in_pool, poll->shard->loop,
                back_from_pool);
}

void long_poll_start(struct long_poll *poll) {
    waiter_init(&poll->waiter, poll->shard->loop, attempt);
    poll->began_ms = loop_now_ms(poll->shard->loop);
    for (int32_t i = 0; i < poll->part_count; i++)
        poll->parts[i].subscription.waiter = &poll->waiter;
    attempt(&poll->waiter);
}

void long_poll_hurry(struct long_poll *poll) {
    if (!poll->has_expired)
        waiter_wake(&poll->waiter);
    poll->has_expired = true;
}
