/* world.h: the simulated cluster, which the simulator's files share. */
#pragma once

#include "base/heap.h"
#include "machines.h"
#include "sim.h"
#include "txn_world.h"

#define TOPIC "events"
#define CLUSTER_ID "simulated"

enum {
    MAX_SIM_BROKERS = 5,
    VOTER_COUNT = 3,
    MAX_SIM_PARTITIONS = 3,
    CLIENTS_NODE = MAX_SIM_BROKERS + VOTER_COUNT, /* All transactional producers run on it. */
    NODE_COUNT,
    MAX_FETCHED = 8,
    SESSION_MS = 600,
    MAX_LAG_MS = 400,
};

/* Brokers have the ids from 0, and the voters follow them. */
struct node {
    int32_t id;
    bool is_up;
    int32_t run; /* Rises at each start. What was meant for an earlier run is dropped. */
    int64_t paused_until_ms;
};

enum message_kind {
    REGISTER,
    REGISTERED,
    HEARTBEAT,
    HEARTBEAT_ANSWERED,
    FOLLOW,
    METADATA,
    PROPOSE,
    REPORT,
    FETCH,
    FETCHED,
    TXN_INIT,
    TXN_ADD,
    TXN_WRITE,
    TXN_END,
    TXN_ANSWERED,
    TXN_ENLIST,
    TXN_ENLISTED,
    TXN_MARK,
    TXN_MARKED,
    MESSAGE_KIND_COUNT,
};

/* Each kind uses a few of the members. */
struct message {
    enum message_kind kind;
    int32_t from, from_run, to;
    int32_t to_run; /* For an answer; else 0. */
    enum kafka_code code;
    int32_t partition;
    int64_t broker_epoch, sequence;

    struct uuid incarnation_id, folder_id;
    bool is_ready, wants_shutdown, is_fenced;
    struct image image;
    struct alter_isr_request_partition proposal;
    struct alter_isr_request_member members[MAX_SIM_BROKERS];
    struct report_replicas_request_replica report;
    struct replica_fetch fetch;
    struct replica_reply reply;
    struct entry entries[MAX_FETCHED];
    int32_t entry_count;
    struct txn_call txn;
};

struct pending_write {
    struct replica_write write;
    int32_t value;
};

struct hosted {
    /* On disk. */
    struct disk_log log;
    bool is_damaged, has_failed;
    /* In memory. */
    bool is_open;
    struct replica replica;
    ARRAY(struct pending_write) writes;
    struct txn_leader *txn_leader; /* NULL unless it leads, in a run with transactions. */
    int64_t fetch_number, next_fetch_ms, next_call_ms;
};

struct broker {
    struct node node;
    /* On disk. */
    struct uuid folder_id;
    int64_t clean_epoch; /* The marker of a clean shutdown, or -1. */
    struct hosted partitions[MAX_SIM_PARTITIONS];
    /* In memory. */
    struct uuid incarnation_id;
    int64_t epoch, previous_epoch;
    struct image image;
    struct broker_config *config; /* NULL until it has an image with its own registration. */
    bool is_leaving;
    int64_t next_heartbeat_ms, next_follow_ms;
};

struct held_answer {
    int64_t sequence;
    struct message message;
};

struct voter_node {
    struct node node;
    bool is_active; /* As far as it knows. */
    int32_t epoch;
    struct controller controller;
    struct image committed;
    struct buffer gathered, appending;
    size_t replayed_size;
    ARRAY(struct held_answer) answers;
    int64_t ticked_ms, confirmed_ms;
};

/* It stands for etcd, which is taken to be correct: an append succeeds if its epoch still holds. */
struct journal {
    int32_t epoch, holder;
    struct image image;
};

/* What the faults since the cluster was last whole have used up; see nemesis.c. */
enum exposure { WHOLE, EXPOSED, WOUNDED };

struct network {
    int loss_percent, duplicate_percent;
    int late_percent[MESSAGE_KIND_COUNT];
    int64_t cut_until_ms[NODE_COUNT][NODE_COUNT];
    int32_t accusations_in_flight; /* Messages on which the controller distrusts a replica. */
};

struct world {
    const struct sim_options *options;
    struct machines machines;
    struct sim_counters *counters;
    struct sim_result result;
    struct rng rng;
    int64_t now_ms;
    struct heap events;
    struct network network;

    struct broker_config *config;
    int32_t broker_count, partition_count;
    int sync_percent; /* The chance of a sync at each tick of a broker. */
    struct broker brokers[MAX_SIM_BROKERS];
    struct voter_node voters[VOTER_COUNT];
    struct node clients;
    struct txn_world *txn; /* NULL in a run without transactions. */
    struct journal journal;
    struct uuid topic_id;
    int32_t next_value;

    bool is_healed;
    int64_t max_calm_ms; /* Between two faults. */
    enum exposure exposure;
    int32_t wounded_id;    /* The broker that has lost records, or NO_BROKER. */
    int64_t wounded_epoch; /* The last in which it can have registered before that. */
    uint32_t fault_mask;   /* Each run leaves out some kinds of fault. */

    ARRAY(struct entry) committed[MAX_SIM_PARTITIONS];
    int32_t last_acknowledged[MAX_SIM_PARTITIONS];
};

#define EACH_BROKER(world, each)                                                                   \
    for (struct broker *each = (world)->brokers; each < (world)->brokers + (world)->broker_count;  \
         each++)

/* world.c: time, chance and the network */

/* Both bounds are included. */
int64_t random_between(struct world *world, int64_t low, int64_t high);
bool chance(struct world *world, int percent);
PRINTF_LIKE(2, 3) void trace(struct world *world, const char *format, ...);
/* Ends the run. Only the first is kept. */
PRINTF_LIKE(2, 3) void violation(struct world *world, const char *format, ...);

typedef void timer_action(struct world *world, struct node *node);
/* A timer of the node's current run, which waits while that is paused; or the world's, for NULL. */
void after(struct world *world, struct node *node, int64_t delay_ms, timer_action *action);
/* It may be delayed, lost or duplicated. Takes the message's image. */
void send_message(struct world *world, const struct node *from, int32_t to, struct message message);
void answer_message(struct world *world, const struct message *request, struct message answer);
struct node *node_of(struct world *world, int32_t id);
/* NULL before the topic exists. */
const struct partition_state *partition_in(const struct world *world, const struct image *image,
                                           int32_t index);
/* Runs the next event. */
void world_step(struct world *world);
void world_drop_events(struct world *world);

/* voter.c */

void voter_start(struct world *world, struct voter_node *voter);
void voter_stop(struct voter_node *voter);
/* It claims the journal's next epoch, whatever has become of its holder. */
void voter_take_over(struct world *world, struct voter_node *voter);
void voter_receive(struct world *world, struct voter_node *voter, const struct message *message);
/* For a decision that does not come as a message. NULL unless the journal's holder can decide. */
struct voter_node *voter_in_charge(struct world *world);
struct controller_step voter_step(struct world *world, struct voter_node *voter,
                                  struct arena *arena);
void voter_settle(struct world *world, struct voter_node *voter);

/* broker.c */

void broker_start(struct world *world, struct broker *broker);
void broker_stop(struct world *world, struct broker *broker, bool is_clean);
void broker_receive(struct world *world, struct broker *broker, const struct message *message);
void broker_call_controller(struct world *world, struct broker *broker, struct message message);

/* replication.c */

void hosted_update(struct world *world, struct broker *broker, int32_t index);
/* As its leader. Returns the entry, which has the next value. */
struct entry hosted_append(struct world *world, struct hosted *hosted);
void hosted_close(struct hosted *hosted);
void hosted_erase(struct hosted *hosted);
void hosted_tick(struct world *world, struct broker *broker, int32_t index);
void hosted_receive(struct world *world, struct broker *broker, const struct message *message);

/* nemesis.c */

void nemesis_start(struct world *world);
void nemesis_heal(struct world *world);

/* checker.c */

void check_invariants(struct world *world);
void check_acknowledged(struct world *world, struct broker *broker, int32_t index,
                        const struct pending_write *write);
/* Before the journal takes a new image. */
void check_transition(struct world *world, const struct image *next);
/* What the cluster has yet to do, since the write with that value; or NULL. */
const char *check_recovery(struct world *world, int32_t first_value);
