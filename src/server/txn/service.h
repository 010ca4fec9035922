/* server/txn/service.h: the transaction coordinator, which is txn/txns.h run by
 * server/coordinator.h. server/broker.h says when the node calls the first four functions.
 *
 *     enlisting.h   a partition's leader has the coordinator add it to a transaction
 *     ending.h      the coordinator has a decided transaction's markers written
 *     marking.h     a partition's leader writes one */
#pragma once

#include "metadata/topic_name.h"
#include "server/coordinator.h"
#include "txn/txns.h"

struct txn_service;

struct txn_service *txn_service_new(const struct broker *broker);
void txn_service_view_changed(struct txn_service *service, struct shard *shard,
                              const struct view *before);
void txn_service_stop(struct txn_service *service, struct shard *shard);
/* Takes NULL. */
void txn_service_free(struct txn_service *service);

/* The rest is for a shard's loop. */

/* As coordinator_submit(). The machine is a struct txns. */
void txn_submit_to(struct shard *shard, struct operation *operation);
/* The same, to the partition that has that id. */
void txn_submit(struct shard *shard, const char *transactional_id, struct operation *operation);

/* Something that waits, and that a stopping node must not wait for. */
struct txn_wait {
    struct link link;
    /* It must see to txn_wait_end(), now or soon. */
    void (*hurry)(struct txn_wait *wait);
};

bool txn_is_stopped(const struct shard *shard);
/* Not once it is stopped. */
void txn_wait_begin(struct shard *shard, struct txn_wait *wait,
                    void (*hurry)(struct txn_wait *wait));
void txn_wait_end(struct shard *shard, struct txn_wait *wait);

/* A pause before trying again, which a stop cuts short. */
struct txn_pause {
    struct txn_wait wait;
    struct timer timer;
    struct shard *shard;
    void (*over)(struct txn_pause *pause);
};

/* Not once it is stopped. */
void txn_pause(struct shard *shard, struct txn_pause *pause, int64_t delay_ms,
               void (*over)(struct txn_pause *pause));
