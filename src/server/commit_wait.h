/* server/commit_wait.h: waits until a write to a partition is acknowledged, or a deletion has
 * reached its followers. Threads: one loop's. */
#pragma once

#include "server/partition.h"

struct commit_wait {
    /* Set these, and zero the rest. */
    struct partition *partition; /* The wait holds a reference of its own. */
    struct replica_write write;
    bool is_deletion; /* It is then the low watermark that must reach the write's end offset. */
    /* Called exactly once, never from inside a function below; the wait may be freed in it.
     * `failure` is NULL on success, and else REQUEST_TIMED_OUT or one of the partition's errors. */
    void (*done)(struct commit_wait *wait, const struct err *failure);

    struct waiter waiter;
    struct subscription subscription;
    struct timer timer;
    bool has_expired;
    enum kafka_code outcome;
};

void commit_wait_start(struct commit_wait *wait, struct loop *loop, int64_t timeout_ms);
/* Has a wait that is not yet done time out within that long, if it would not anyway. */
void commit_wait_limit(struct commit_wait *wait, int64_t timeout_ms);
/* Has a wait that is not yet done time out now. */
void commit_wait_expire(struct commit_wait *wait);
