/* client/producer_state.h: what the caller's side, in producer.c and transaction.c, shares with
 * the sender. The mutex guards it all, but for the bytes of a closed batch: those are the
 * sender's. */
#pragma once

#include "base/table.h"
#include "client/client.h"
#include "client/producer.h"
#include "os/thread.h"
#include "protocol/batch_builder.h"

struct pending_batch {
    struct link link;
    struct buffer buffer;
    struct batch_builder builder;
    int32_t record_count;
    delivery_array receipts; /* Until it is delivered, each `offset` is a place in the batch. */
    int64_t charged_bytes;   /* Against buffer.memory. */
    int64_t created_ms;
    int attempts;
    bool is_closed;    /* To further records. */
    bool has_sequence; /* It keeps that through every retry. */
    bool is_sealed;    /* Compressed, with its header written. */
    bool is_in_flight;
};

struct batch_queue {
    struct producer_topic *topic;
    int32_t index, leader;
    struct list batches; /* Not yet acknowledged, oldest first. */
    int32_t next_sequence;
    int in_flight_count;
    int32_t in_flight_to;
    /* A broker takes any sequence from a producer that it does not know, so batches go one at a
     * time until one has arrived. The same after a failure, to bring them back into order. */
    bool may_pipeline;
    int64_t resume_ms;
    char *last_problem;
    bool is_in_transaction; /* The coordinator has been told of it. */
};

struct producer_topic {
    struct table_entry entry;
    char *name;
    ARRAY(struct batch_queue *) queues; /* By partition. Empty until the topic is known. */
    int waiter_count;                   /* Threads that wait for it to be, or to grow. */
    bool has_been_looked_up;
    struct err problem; /* Why it is not, unless the code is NO_ERROR. */
    size_t sticky_index;
    int64_t sticky_bytes;
};

/* The caller asks for a phase that ends in -ING, and the sender ends it. */
enum transaction_phase {
    PHASE_NEW,
    PHASE_INITIALIZING,
    PHASE_READY,
    PHASE_OPEN,
    PHASE_COMMITTING,
    PHASE_ABORTING,
};

struct transaction {
    enum transaction_phase phase;
    enum transaction_phase asked; /* The same, but a step lasts until the caller has seen it end. */
    bool is_doomed;               /* It can only be aborted. */
    struct err doom;
    bool may_have_committed; /* The coordinator has been asked to, and has not answered. */
    struct err problem;      /* With the last call to the coordinator, unless it is NO_ERROR. */
};

/* Whether its records are no longer worth sending. */
static inline bool transaction_is_lost(const struct transaction *transaction) {
    return transaction->is_doomed || transaction->phase == PHASE_ABORTING;
}

struct producer {
    const struct client_config *config;
    struct client *client; /* The sender's. */
    pthread_t sender;
    pthread_mutex_t mutex;
    pthread_cond_t progress;
    struct table topics;
    int64_t buffered_bytes, delivered_count;
    int hurry_count; /* Threads that wait for deliveries; batches do not linger meanwhile. */
    delivery_array deliveries;
    int64_t awaited_bytes; /* The most that may be buffered when one of those can go on. */
    bool wants_metadata, drops_refused, is_interrupted, is_closing, has_failed;
    bool has_new_topic; /* Someone waits for one that has not been looked up. */
    struct err failure;
    struct transaction transaction;
};

/* With the mutex. Fails if it has stopped, or its transaction is doomed. */
MUST_USE bool producer_check_running(const struct producer *producer, struct err *err);

struct pending_batch *pending_batch_new(int64_t created_ms);
void pending_batch_free(struct pending_batch *batch);
/* The sender's thread, given the producer. It ends when that closes or fails, and frees the client.
 */
void *sender_run(void *argument);
