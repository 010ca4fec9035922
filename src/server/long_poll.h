/* server/long_poll.h: reads several partitions, waiting until there is enough or time is up.
 * What is in memory is read on the loop, and anything else in the read pool.
 * A poll with no local records waits for those of the tier, for remote.fetch.max.wait.ms.
 * Threads: the shard's loop. */
#pragma once

#include "os/pool.h"
#include "server/partition.h"
#include "server/shard.h"

struct poll_part {
    /* The caller sets either these two, or `code` to an error. */
    struct partition *partition; /* Borrowed. */
    struct partition_query query;

    enum kafka_code code;
    struct partition_reading reading;
    struct subscription subscription;
};

struct long_poll {
    /* Set these, and zero the rest. */
    struct shard *shard;
    struct poll_part *parts;
    int32_t part_count;
    int32_t min_bytes, max_bytes, max_wait_ms;
    bool withholds_records; /* Not even a first batch goes beyond `max_bytes`. */
    /* Called once, perhaps from inside long_poll_start(). It takes over the parts' ranges, and may
     * free the poll. */
    void (*done)(struct long_poll *poll);

    struct waiter waiter;
    struct timer timer;
    struct job job;
    int64_t began_ms, deadline_ms;
    bool has_expired, is_in_pool, was_woken_in_pool, is_satisfied, awaits_tier;
};

void long_poll_start(struct long_poll *poll);
/* Has it finish soon with what there is. */
void long_poll_hurry(struct long_poll *poll);
