/* A consumer group "g", with a clock and a log in memory, and members that behave as real ones do.
 * Brokers 0 to 2 are in racks "r0" to "r2", and partition N's one replica is on broker N % 3. */
#pragma once

#include "group/errand.h"
#include "group/group.h"
#include "support/test.h"

enum { MEMBER_COUNT = 6, SESSION_MS = 45 * 1000, REBALANCE_MS = 20 * 1000 };

struct consumer {
    char id[16];
    const char *instance_id, *rack, *pattern;
    const char *topics[2];
    int32_t topic_count;
    int32_t epoch;
    /* What it was last told, and what it has acted on. */
    const struct partition_set *told, *owned;
};

struct stored_record {
    struct bytes key, value;
};

struct fixture {
    struct test *t;
    struct broker_config *config;
    struct image image;
    struct groups *groups;
    struct decision decision;
    ARRAY(struct stored_record) log;
    struct consumer members[MEMBER_COUNT];
    bool holds_errands; /* Otherwise each is run as soon as it is made. */
    struct errand *errand;
};

/* Members subscribe to "t", which has six partitions. `settings` are lines of a broker's file. */
struct fixture *fixture_new(struct test *t, const char *settings);
struct modern_group *group_of(const struct fixture *f);

void set_broker(struct fixture *f, int32_t id, const char *rack, bool is_fenced);
/* Creates it, or adds to it. */
void grow_topic(struct fixture *f, const char *name, int32_t partition_count);
void move_partition(struct fixture *f, const char *name, int32_t index, int32_t broker_id);
void delete_topic(struct fixture *f, const char *name);

/* Stores a decision's records, and runs its errand unless those are held. */
void end_decision(struct fixture *f);
void advance_ms(struct fixture *f, int64_t duration_ms);
void run_errand(struct fixture *f);
/* Loads a new machine from the log, or from only the last record of each key. */
void restart(struct fixture *f, bool is_compacted);

/* Sends a heartbeat, and unless the answer is lost, takes it in. It acts on it only in obey(). */
enum kafka_code beat(struct fixture *f, struct consumer *member, bool is_answer_lost);
void obey(struct consumer *member);
/* As clients do, it takes what it gains at once, and may be slow to give up the rest. */
void take_gains(struct consumer *member);
/* For a random while. A member that the coordinator has given up on stops of its own accord. */
void pass_time(struct fixture *f);
/* It gives up everything, and is then a stranger. */
void forget_all(struct consumer *member);
enum kafka_code leave(struct fixture *f, struct consumer *member, int32_t epoch);
/* The first `count` members beat and obey until the group is stable. */
void settle_down(struct fixture *f, int count);
/* The indexes in a set, such as "0 3". */
const char *indexes(struct fixture *f, const struct partition_set *set);
