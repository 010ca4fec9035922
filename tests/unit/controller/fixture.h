/* A controller with brokers 1 to 5 running, for stories about one-partition topics. */
#pragma once

#include "controller/brokers.h"
#include "controller/settings.h"
#include "metadata/replica_condition.h"
#include "support/test.h"

enum { BROKER_COUNT = 5, SESSION_MS = 9000 };

struct fixture {
    struct test *t;
    struct controller controller;
    struct controller_step step;
    struct buffer records, journal;
    bool is_silent[BROKER_COUNT + 1];
};

#define IDS(...) (int32_t[]){__VA_ARGS__}, (int32_t)COUNT_OF(((int32_t[]){__VA_ARGS__}))

/* The arguments are the controller's settings, as "KEY=VALUE". */
#define CLUSTER(...) fixture_new(t, (const char *[]){"node.id=100", __VA_ARGS__, NULL})
#define THREE_VOTERS                                                                               \
    "process.roles=controller", "listeners=CONTROLLER://host:100",                                 \
        "controller.listener.names=CONTROLLER",                                                    \
        "controller.quorum.voters=100@host:100,101@host:101,102@host:102"
#define PLAIN_CLUSTER() CLUSTER("min.insync.replicas=1")
struct fixture *fixture_new(struct test *t, const char *const *settings);
/* Another controller takes over, with that image. */
void fail_over_to(struct fixture *f, const struct image *image);
/* Commits what a decision emitted, which must be nothing if it failed, and passes its result on. */
bool settle(struct fixture *f, bool ok);
/* The brokers that are not silent send heartbeats meanwhile. */
void advance_ms(struct fixture *f, int64_t duration_ms);
struct bytes snapshot_of(struct fixture *f, const struct image *image);

/* Of a new run in the same place, after kill -9. */
struct register_broker_request *registration(struct fixture *f, int32_t id);
bool send_registration(struct fixture *f, const struct register_broker_request *request);
int64_t epoch_of(struct fixture *f, int32_t id);
/* Says that it is ready. */
bool heartbeat(struct fixture *f, int32_t id, int64_t epoch);
void shut_down(struct fixture *f, int32_t id);
void kill_broker(struct fixture *f, int32_t id);

enum disk { AFTER_CLEAN_SHUTDOWN, AFTER_CRASH, WITH_EMPTY_DISK };
/* Registers a new run, and has it unfenced. */
void start_broker(struct fixture *f, int32_t id, enum disk disk);

bool create(struct fixture *f, const char *name, int32_t *replicas, int32_t count);
/* A null value removes the setting. */
bool set(struct fixture *f, int type, const char *name, const char *key, const char *value);
const struct topic_state *topic_named(struct fixture *f, const char *name);
const struct partition_state *partition_of(struct fixture *f, const char *name);
/* As "leader 1 in epoch 0, isr 1 2, elr 3", with the replicas first if `with_replicas`. */
const char *describe(struct fixture *f, const char *name, bool with_replicas);
#define EXPECT_STATE(name, text) EXPECT_TEXT(describe(f, name, false), text)
#define EXPECT_ASSIGNED(name, text) EXPECT_TEXT(describe(f, name, true), text)

/* What the leader would propose now. */
struct alter_isr_request_partition *proposal(struct fixture *f, const char *name, int32_t *isr,
                                             int32_t count);
bool send_proposal(struct fixture *f, int32_t from, const struct alter_isr_request_partition *what);
void set_isr(struct fixture *f, const char *name, int32_t *isr, int32_t count);
void report(struct fixture *f, const char *name, int32_t id, enum replica_condition condition);
void report_log_end(struct fixture *f, const char *name, int32_t id, int32_t last_epoch,
                    int64_t end_offset);
