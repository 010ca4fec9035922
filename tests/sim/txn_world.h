/* txn_world.h: transactions in the simulated cluster. Partition 0 of the topic stands for
 * __transaction_state, and the others are written to. The coordinator's state machine, and a log's
 * checks of batches and markers, are the product's. */
#pragma once

#include "log/transactions.h"
#include "txn/txns.h"

struct world;
struct broker;
struct message;

enum {
    STATE_PARTITION = 0,
    TXN_ID_COUNT = 3,
    TXN_TIMEOUT_MS = 900,
    TXN_RETRY_MS = 120,
    NO_TRANSACTION = -1,
};

/* The part of a message that is about a transaction. */
struct txn_call {
    int32_t client; /* Which producer it is from or for. */
    int32_t id;     /* Which transactional id it has. */
    int32_t
        attempt; /* Of that producer's, so that it knows an answer to one that it has given up. */
    int32_t number; /* The transaction that it is meant for, which no broker looks at. */
    struct txn_producer producer;
    int32_t sequence;
    bool is_commit;
    struct txn_guard guard;
    struct marker_write marker;
    uint64_t token; /* Of the ending that a marker is for. */
};

/* What an entry of a log holds. Entries are copied as numbers, which stand for these. */
struct payload {
    enum { PLAIN_PAYLOAD, STATE_PAYLOAD, DATA_PAYLOAD, MARKER_PAYLOAD } kind;
    int32_t number; /* The transaction of its batch or its EndTxn, or NO_TRANSACTION. */
    int32_t id;
    struct bytes key, value;
    struct batch batch;
    bool is_commit;
};

/* What its producer did and was told. */
struct transaction {
    bool asked_to_commit, heard_committed;
    int32_t acknowledged_count;
};

struct txn_world {
    int16_t protocol; /* All producers of a run speak the same. */
    struct arena arena;
    ARRAY(struct payload) payloads;         /* By an entry's value. */
    ARRAY(struct transaction) transactions; /* By number. */
    ARRAY(struct client *) clients;
    int64_t next_producer_id;
    int32_t last_committed[TXN_ID_COUNT];
    bool is_winding_up; /* No more transactions are begun. */
};

/* txn_clients.c */

void clients_start(struct world *world);
void clients_receive(struct world *world, const struct message *message);
/* Whether its sender still waits for the answer. */
bool client_awaits(const struct world *world, const struct txn_call *call);

/* txn_leader.c: what a partition's leader has in memory */

struct txn_leader {
    int32_t epoch;
    ARRAY(struct held_answer) answers; /* Each until the log is committed that far. */
    struct coordinator *coordinator;   /* Either this or the next. */
    struct log *log;
};

/* Whenever a replica's role or high watermark may have changed. */
void txn_leader_tend(struct world *world, struct broker *broker, int32_t index);
void txn_leader_free(struct txn_leader *leader);
void txn_leader_receive(struct world *world, struct broker *broker, const struct message *message);
void txn_leader_append(struct world *world, struct broker *broker, int32_t index,
                       struct payload payload);
/* Sends it once all that the log has now is committed. */
void txn_leader_answer(struct broker *broker, int32_t index, const struct message *request,
                       struct message answer);
struct payload payload_of(const struct world *world, int32_t value);
/* By the broker's own metadata. */
void send_to_leader(struct world *world, struct broker *broker, int32_t index,
                    struct message message);

/* txn_coordinator.c */

struct coordinator *sim_coordinator_load(struct world *world, struct broker *broker);
void sim_coordinator_free(struct coordinator *coordinator);
void sim_coordinator_tend(struct coordinator *coordinator);
void sim_coordinator_receive(struct coordinator *coordinator, const struct message *message);
/* Whether it still waits for that marker to be written. */
bool sim_coordinator_awaits(const struct coordinator *coordinator, const struct message *message);

/* txn_checker.c */

/* What has yet to happen, since the transaction with that number; or NULL. */
const char *check_transactions_recover(struct world *world, int32_t first_number);
/* Of all that is committed. */
void check_transactions(struct world *world);
