/* server/coordinator_load.h: rebuilds a state machine from its partition's log, on a worker. */
#pragma once

#include "os/pool.h"
#include "server/coordinator.h"

struct coordinator_load {
    /* Set these. */
    const struct coordinator_machine *kind;
    void *machine; /* New. It is the worker's until the load is done. */
    struct partition *partition;
    int64_t end_offset;
    void *context;
    atomic_bool is_cancelled; /* May be set from any thread. */

    bool has_succeeded;
    struct err err;
    int64_t record_count;

    struct job job;
    struct workspace *workspace;
};

/* Calls `done` on the shard's loop, with the load's job. */
void coordinator_load_start(struct coordinator_load *load, struct shard *shard,
                            void (*done)(struct job *job));
