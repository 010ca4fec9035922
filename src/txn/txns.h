/* txn/txns.h: the transactional ids of one partition of __transaction_state, as a state machine
 * (base/decision.h). Each id has one producer at a time, and that has one transaction:
 *
 *     Empty -> Ongoing -> PrepareCommit -> CompleteCommit -> Ongoing ...
 *                      -> PrepareAbort  -> CompleteAbort  -> Ongoing ...
 *
 * The Prepare record decides the outcome. Once it is committed, whoever runs the machine writes a
 * marker to each of the transaction's partitions, and then completes it.
 *
 * A client speaks one of two protocols (KIP-890). In the second, each transaction has an epoch of
 * its own, so no late request can touch a later transaction.
 *
 * Its life is: new, a replay of each stored record, observe, activate, then requests and deadlines.
 * Its decisions' records are all settled. Threads: one at a time. */
#pragma once

#include "base/decision.h"
#include "config/broker_config.h"
#include "metadata/image.h"
#include "schema/describe_transactions.h"
#include "schema/list_transactions.h"
#include "txn/partitions.h"

enum {
    TXNS_MAX_IDS = 1000 * 1000,
    TXN_MAX_PARTITIONS = 100 * 1000,
    /* Levels of transaction.version. Level 1 differs from 0 only in how Kafka stores records. */
    TXN_PROTOCOL_OLD = 0,
    TXN_PROTOCOL_2 = 2,
};

struct txn_producer {
    int64_t id;
    int16_t epoch;
};

#define NO_TXN_PRODUCER ((struct txn_producer){-1, -1})

struct txns;

struct txns *txns_new(void);
/* Takes NULL. Enlistments that are still waiting are forgotten: their askers must fail them. */
void txns_free(struct txns *txns);

/* A null value is a tombstone. Record types of a later release are skipped. A record that cannot be
 * decoded fails with CORRUPT_MESSAGE and changes nothing. */
MUST_USE bool txns_replay(struct txns *txns, struct bytes key, struct bytes value, struct err *err);
/* Before it is activated, and whenever either changes. */
void txns_observe(struct txns *txns, const struct image *image, const struct broker_config *config);
/* Ends loading: sets the deadlines, and takes up the endings that the last coordinator left. */
void txns_activate(struct txns *txns, struct decision *decision);
struct heap *txns_deadlines(struct txns *txns);

/* InitProducerId and EndTxn. Either may give the producer a new id or epoch. */
struct txn_turn {
    const char *transactional_id;
    struct txn_producer producer; /* Who asks; for a new producer, NO_TXN_PRODUCER. */
    int32_t timeout_ms;           /* InitProducerId's. */
    bool is_commit;               /* EndTxn's, as is the next. */
    int16_t protocol;
    int64_t fresh_id; /* A producer id that nobody has had, or -1. */

    /* The answer. If it wants a fresh id nothing has been decided: ask again with one. */
    bool wants_fresh_id;
    enum kafka_code code;
    struct txn_producer next;
};

void txns_init_producer(struct txns *txns, struct txn_turn *turn, struct decision *decision);
void txns_end(struct txns *txns, struct txn_turn *turn, struct decision *decision);

/* Adds partitions to a producer's transaction, or checks that they are part of it. */
struct txn_enlistment {
    const char *transactional_id;
    struct txn_producer producer;
    int16_t protocol;
    bool only_verifies;
    const struct txn_partition *partitions;
    int32_t partition_count;
    /* How long it may wait for the last transaction to complete, before it is answered with
     * CONCURRENT_TRANSACTIONS. */
    int64_t patience_ms;
    struct call *call;
    enum kafka_code *codes; /* The answer: one for each partition. */

    /* The rest is the machine's. */
    struct txn *txn;
    struct link link;
    struct deadline deadline;
};

/* The answer comes through decision_answer(), in this decision or a later one. The enlistment must
 * last until then. */
void txns_enlist(struct txns *txns, const struct image *image, struct txn_enlistment *enlistment,
                 struct decision *decision);

/* A transaction whose outcome is decided, and whose markers are to be written. */
struct txn_ending {
    const char *transactional_id;
    uint64_t token; /* Tells it from all other endings, those before a reload included. */
    struct txn_producer producer;
    bool is_commit;
    int16_t protocol;
    struct txn_partition *partitions; /* Each topic's are together. */
    int32_t partition_count;
};

bool txns_have_new_ending(const struct txns *txns);
/* Copies out one that has not been taken yet. There must be one. */
struct txn_ending txns_take_ending(struct txns *txns, struct arena *arena);
/* Whether this machine still waits for it. Markers may be written once such an answer is committed.
 */
bool txns_await(const struct txns *txns, const struct txn_ending *ending);
/* When all of its markers are committed. Does nothing unless the machine waits for it. */
void txns_complete(struct txns *txns, const struct image *image, const struct txn_ending *ending,
                   struct decision *decision);

/* Describes the id that `out` names. */
void txns_describe(const struct txns *txns, struct describe_transactions_response_state *out,
                   struct arena *arena);

/* A ListTransactions request, but for its pattern. */
struct txn_filter {
    unsigned phases;             /* A bit for each that passes. */
    const int64_t *producer_ids; /* Sorted. If there are none, all pass. */
    int32_t producer_id_count;
    int64_t min_duration_ms; /* Or negative. */
};

/* Also gives `out` the names of states that there are not. */
struct txn_filter txn_filter_of(const struct list_transactions_request *in,
                                struct list_transactions_response *out, struct arena *arena);
/* Sets the transactions of `out`. */
void txns_list(const struct txns *txns, const struct txn_filter *filter, int64_t wall_ms,
               struct list_transactions_response *out, struct arena *arena);
