/* One partition's transactional ids, with a clock and a log in memory. Topics "t" and "u" have four
 * partitions each. The id is "x", whose transactions time out after 10 s. */
#pragma once

#include "support/test.h"
#include "txn/txn.h"

enum { TIMEOUT_MS = 10000, CHECK_INTERVAL_MS = 100, FIRST_PRODUCER_ID = 70, PATIENCE_MS = 50 };

struct stored_record {
    struct bytes key, value;
};

struct fixture {
    struct test *t;
    struct broker_config config;
    struct image image;
    struct txns *txns;
    struct decision decision;
    ARRAY(struct stored_record) log;
    int64_t next_id;
    int16_t protocol; /* That the producers speak. */
};

struct enlisting {
    struct call call;
    struct txn_enlistment what;
    bool is_answered;
};

#define EXPECT_CODE(actual, expected)                                                              \
    EXPECT_TEXT(kafka_code_name(actual), kafka_code_name(expected))

struct fixture *fixture_new(struct test *t, int16_t protocol);
/* Ends a decision that a test began itself, as the functions below all do. */
void settle(struct fixture *f);
void advance_ms(struct fixture *f, int64_t duration_ms);
void restart(struct fixture *f);

/* Both replace `*producer` with the answer, if it is a success. */
enum kafka_code init(struct fixture *f, struct txn_producer *producer);
enum kafka_code end(struct fixture *f, struct txn_producer *producer, bool is_commit);
/* A producer that has fenced all before it. */
struct txn_producer new_producer(struct fixture *f);

/* The partitions are named as in "t0 u3". */
struct enlisting *enlist(struct fixture *f, struct txn_producer producer, const char *names,
                         bool only_verifies);
/* The first partition's code. It must be answered at once. */
enum kafka_code add(struct fixture *f, struct txn_producer producer, const char *partitions);

/* Takes the one new ending and completes it. Returns such as "commit 70/1 t0 u3". */
const char *write_markers(struct fixture *f);
/* Such as "Ongoing 70/0 t0", or "unknown". */
const char *describe(struct fixture *f);
