/* Brokers 1 to 3, each with a replica of one partition over a model log of one record a batch. */
#pragma once

#include "replica/follower.h"
#include "replica/leader.h"
#include "support/test.h"

enum { BROKER_COUNT = 3, MAX_RECORDS = 64, MAX_LAG_MS = 1000 };

struct node {
    struct replica replica;
    struct broker_state *broker;
    int32_t epochs[MAX_RECORDS]; /* By offset. */
    int64_t start_offset, end_offset, unstored_count;
    int cut_count;
};

struct fixture {
    struct test *t;
    struct node nodes[BROKER_COUNT + 1]; /* By broker id. */
    struct image image;
    int32_t leader, leader_epoch, partition_epoch, min_insync_replicas;
    int64_t now_ms;
};

/* Nobody leads yet. Broker N is unfenced in broker epoch 10 * N. */
struct fixture *fixture_new(struct test *t, int32_t min_insync_replicas);

/* The controller's doing, which every broker hears of. Sets of brokers are digits, as in "13". */
void elect(struct fixture *f, int32_t leader, int32_t leader_epoch, const char *isr);
void set_isr(struct fixture *f, const char *isr);

/* A log is one digit for the epoch of each record, and a dot for each that is deleted. */
void set_log(struct fixture *f, int32_t id, const char *text);
const char *log_text(struct fixture *f, int32_t id);
struct replica_log log_of(struct fixture *f, int32_t id);

static inline struct replica *leader(struct fixture *f) { return &f->nodes[f->leader].replica; }

/* Appends records on the leader, with acks=all. */
struct replica_write append(struct fixture *f, int count);
/* "pending", "acknowledged" or the error's name. */
const char *fate(struct fixture *f, int32_t id, struct replica_write write);

struct round {
    struct replica_fetch fetch;
    struct replica_reply reply;
    int64_t end_offset; /* Of the records that are sent. */
};

/* The two halves of a round trip: the leader answers, and the follower takes the reply in. */
struct round ask(struct fixture *f, int32_t id);
enum follower_action take(struct fixture *f, int32_t id, struct round round);
enum follower_action fetch(struct fixture *f, int32_t id);
/* Fetches until the leader knows that the follower has everything. */
void catch_up(struct fixture *f, int32_t id);

/* What the leader proposes after a review, as "1 2@20", or "" for nothing. */
const char *review(struct fixture *f);
