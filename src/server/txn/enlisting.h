/* server/txn/enlisting.h: has a transaction's coordinator add partitions to it, or confirm that
 * they are part of it. A partition takes no write of a transaction without that, since no marker
 * would ever end it (KIP-890). Threads: one shard's loop. */
#pragma once

#include "net/outbound.h"
#include "schema/add_partitions_to_txn.h"
#include "server/txn/service.h"

struct enlisting {
    /* Set these, and zero the rest. Of the first, set all down to the partitions' count; its codes
     * are then the answer. */
    struct txn_enlistment what;
    struct arena *arena;
    /* Exactly once, maybe from inside the call that starts it. */
    void (*done)(struct enlisting *enlisting);

    /* The rest is its own. */
    struct shard *shard;
    bool stays_here;
    int64_t deadline_ms;
    struct operation operation;
    struct add_partitions_to_txn_request in;
    struct add_partitions_to_txn_response out;
    struct exchange exchange;
    struct txn_pause pause;
};

/* In both, the caller holds the shard until it is done. */

/* For a request that was sent to this broker as the coordinator. */
void enlisting_start_here(struct shard *shard, struct enlisting *enlisting);
/* For a partition's leader. It finds the coordinator, and asks again for a moment while that moves.
 * Having no answer is COORDINATOR_NOT_AVAILABLE. */
void enlisting_start(struct shard *shard, struct enlisting *enlisting);

/* Whether a transaction's first write to a partition must wait for an enlisting. */
bool enlisting_is_needed(const struct broker_config *config, int16_t protocol);
/* What to tell a writer of a code in the answer. An older client has no TRANSACTION_ABORTABLE. */
enum kafka_code enlisting_code_for_writer(enum kafka_code code, bool knows_abortable);
