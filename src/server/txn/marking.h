/* server/txn/marking.h: writes a transaction's marker to one partition that this broker leads, and
 * waits for it to be committed. Threads: one shard's loop. */
#pragma once

#include "server/commit_wait.h"
#include "server/partition_txn.h"
#include "server/txn/service.h"

enum { MARKING_TIMEOUT_MS = 5000 };

struct marking {
    /* Set these, and zero the rest. */
    struct txn_partition partition;
    const struct marker_write *marker;
    /* Exactly once, maybe from inside marking_start(). The marking may be freed in it. */
    void (*done)(struct marking *marking);
    void *context;

    enum kafka_code code; /* After an error it may still have been written. */

    /* The rest is its own. */
    struct shard *shard;
    struct txn_wait wait;
    union {
        struct commit_wait commit;
        struct operation operation;
    };
};

/* The caller holds the shard until it is done. */
void marking_start(struct shard *shard, struct marking *marking);
