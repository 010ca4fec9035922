/* server/append_run.h: batches that a connection has sent to one partition, one after another, and
 * that wait to share a write. A write costs the kernel far more than a small batch's bytes do.
 *
 * A run borrows its partition from the view and its batches from the connection's input. So it is
 * finished before that input moves, before control returns to the loop, and, to keep the order,
 * before any other request takes effect. A zeroed one is empty. Threads: its shard's loop. */
#pragma once

#include "server/partition.h"

struct run_member {
    /* One of the last two is NULL. */
    void (*done)(struct run_member *member, struct partition *partition,
                 const struct partition_appended *appended, struct err *failure);
};

struct append_run {
    struct partition *partition;
    bool wants_all_acks;
    int64_t wall_ms;
    int count;
    struct batch batches[LOG_MAX_RUN];
    struct run_member *members[LOG_MAX_RUN];
};

/* Adds a valid batch that is of no transaction, first finishing a run that it cannot be part of. */
void append_run_add(struct append_run *run, struct partition *partition, bool wants_all_acks,
                    const struct batch *batch, int64_t wall_ms, struct run_member *member);
/* Each batch meets the fate that it would have met alone, unless the disk refuses the write.
 * Returns whether there were any. */
bool append_run_finish(struct append_run *run);
