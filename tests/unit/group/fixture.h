/* One partition's groups, with a clock and a log in memory. Clients have one-letter names and
 * remember their member id and generation, as real ones do. All that happens goes into a trace,
 * each line of which starts with the time; member ids appear there without their random part. */
#pragma once

#include "group/group.h"
#include "support/test.h"

enum { START_WALL_MS = 1000 * 1000, CLIENT_COUNT = 26 };

struct client {
    char name[2];
    char member_id[64];
    int32_t generation;

    /* What it sends. Tests may change these at any time. */
    const char *group_id, *instance_id, *protocol_type;
    const char *protocols; /* Names, best first, such as "range sticky". */
    const char *topics;    /* Its subscription, likewise; NULL for metadata that is not one. */
    int32_t session_timeout_ms, rebalance_timeout_ms;
    int join_version;

    int waiting_count;
    enum kafka_code last_code; /* Of its last JoinGroup or SyncGroup. */
    bool is_leader;
};

struct stored_record {
    struct bytes key, value;
};

struct fixture {
    struct test *t;
    struct broker_config config; /* A change takes effect at restart(). */
    struct image image;
    struct groups *groups;
    struct decision decision;
    ARRAY(struct stored_record) log;
    struct client clients[CLIENT_COUNT];
    struct list waiting;
    struct buffer trace;
};

/* Topics "t" and "u" have four partitions each. Clients join group "g" and subscribe to "t", with
 * a session of 10 s and a rebalance timeout of 60 s. There is no initial delay. */
struct fixture *fixture_new(struct test *t);
struct client *client(struct fixture *f, const char *name);
/* Takes the named clients, such as "abc", to a stable group led by the first, in which each is
 * assigned its own name. Leaves the trace empty. */
void form_group(struct fixture *f, const char *names);
struct fixture *stable_group(struct test *t, const char *names);

/* Compares the trace and empties it. */
#define EXPECT_TRACE(f, expected) (EXPECT_TEXT(buffer_text(&(f)->trace), expected), forget_trace(f))
#define EXPECT_CODE(actual, expected)                                                              \
    EXPECT_TEXT(kafka_code_name(actual), kafka_code_name(expected))
void forget_trace(struct fixture *f);

/* Ends a decision that a test began itself, as the functions below all do. */
void settle(struct fixture *f);
void advance_ms(struct fixture *f, int64_t duration_ms);
/* A machine that has replayed the log, or only the last record of each key. */
struct groups *replay_log(struct fixture *f, bool is_compacted);
void restart(struct fixture *f);

void create_topic(struct fixture *f, const char *name);
/* The first is unseen by the machine, as when the broker is down. */
void delete_topic_unseen(struct fixture *f, const char *name);
void delete_topic(struct fixture *f, const char *name);

/* One JoinGroup. */
void join_once(struct fixture *f, const char *name);
/* Two, if the first is answered with MEMBER_ID_REQUIRED, which is then left out of the trace. */
void join(struct fixture *f, const char *name);
/* Assigns each of the clients in `assigned` its own name. */
void sync_group(struct fixture *f, const char *name, const char *assigned);
enum kafka_code heartbeat(struct fixture *f, const char *name);
enum kafka_code leave(struct fixture *f, const char *name);

struct commit {
    const char *topic; /* "t" unless given. */
    int32_t partition, leader_epoch;
    int64_t offset;
    const char *metadata;
    int64_t retention_ms; /* None unless given. */
    int version;          /* 9 unless given. */
};
#define COMMIT(f, name, ...) commit_offset(f, name, (struct commit){__VA_ARGS__})
enum kafka_code commit_offset(struct fixture *f, const char *name, struct commit commit);
enum kafka_code delete_offset(struct fixture *f, const char *topic, int32_t partition);
enum kafka_code delete_group(struct fixture *f, const char *group_id);

/* Those of group "g", such as "t-0=5 u-1=7". */
const char *offsets(struct fixture *f);
/* The state and members of group "g", such as "Stable a b". */
const char *describe(struct fixture *f);
