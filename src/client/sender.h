/* client/sender.h: what the files of the producer's thread share. sender.c delivers batches;
 * sender_setup.c finds leaders; sender_transactions.c deals with the transaction coordinator.
 * Each function is called with the producer's mutex. */
#pragma once

#include "client/group_route.h"
#include "client/producer_state.h"

struct coordination {
    struct group_route route;
    /* KIP-890's second version, in which each transaction also has an epoch of its own. */
    bool brokers_add_partitions;
    bool needs_new_epoch; /* Before anything more is sent. */
    bool has_partitions_to_add;
    /* At the coordinator: the first since a request that opens it, the second since a reply. */
    bool may_be_open, is_open;
    bool has_lost_an_end; /* An EndTxn went unanswered, and may be on its way still. */
    int failures;         /* In a row. */
    int64_t resume_ms;
};

struct sender {
    struct producer *producer;
    const struct client_config *config;
    struct client *client;
    struct workspace *workspace;
    struct list shipments; /* Oldest first. */
    int64_t producer_id;
    int16_t producer_epoch;
    int setup_failures;
    struct err setup_problem;
    int64_t next_setup_ms, metadata_expiry_ms;
    int64_t wake_ms; /* The next moment at which time alone gives it something to do. */
    struct coordination coordination;
};

static inline void sender_stop(struct sender *sender, const struct err *why) {
    if (!sender->producer->has_failed)
        sender->producer->failure = *why;
    sender->producer->has_failed = true;
}

/* True if the moment has come; otherwise the sender will wake for it. */
static inline bool sender_is_due(struct sender *sender, int64_t moment_ms, int64_t now_ms) {
    if (moment_ms > now_ms)
        sender->wake_ms = MIN(sender->wake_ms, moment_ms);
    return moment_ms <= now_ms;
}

static inline bool sender_lacks_producer_id(const struct sender *sender) {
    return sender->config->enable_idempotence && sender->producer_id == NO_PRODUCER_ID;
}

/* Frees a batch that is not in flight. */
void sender_release(struct sender *sender, struct batch_queue *queue, struct pending_batch *batch);

/* These two make one attempt at whatever is missing and due. True if they have done anything, for
 * which they may have let go of the mutex. */
bool sender_set_up(struct sender *sender);
bool sender_coordinate(struct sender *sender);

/* False while the partition has yet to be added to the transaction, which this then asks for. */
bool sender_may_write(struct sender *sender, const struct batch_queue *queue);
/* A record cannot be delivered. That dooms its transaction, or else stops the producer. */
void sender_fail(struct sender *sender, const struct err *why);
