/* server/coordinator.h: runs a state machine (base/decision.h) on each partition of an internal
 * topic that this broker leads: load, decide, replay, append, reply on commit.
 *
 * Each partition belongs to one shard, so a machine needs no lock; operations reach it, and return,
 * as messages. The machine is always as far as the log's end, which may be ahead of what is
 * committed, so no answer leaves, not even a read's, until all that it could have seen is. If an
 * append fails, the machine is thrown away and loaded again.
 *
 * Threads: each function says. */
#pragma once

#include "base/decision.h"
#include "server/partition_txn.h"
#include "server/shard.h"
#include "server/view.h"

/* Where a machine runs. */
struct coordinator_seat {
    struct shard *shard;
    int32_t partition_index, leader_epoch;
};

struct coordinator_machine {
    const char *topic;
    int64_t (*commit_timeout_ms)(const struct broker_config *config);
    /* These five may run on a worker, which then has the machine to itself. */
    void *(*create)(const struct broker_config *config);
    void (*destroy)(void *machine);
    bool (*replay)(void *machine, struct bytes key, struct bytes value, struct err *err);
    /* Null unless transactions write to the topic: a record of one, and its end. */
    bool (*replay_pending)(void *machine, int64_t producer_id, struct bytes key, struct bytes value,
                           struct err *err);
    void (*replay_marker)(void *machine, int64_t producer_id, bool is_commit);

    /* May be null. Before the machine is activated, and whenever either changes. */
    void (*observe)(void *machine, const struct image *image, const struct broker_config *config);
    void (*activate)(void *machine, const struct image *image, struct decision *decision);
    struct heap *(*deadlines)(void *machine);
    /* May be null. */
    void (*topic_deleted)(void *machine, const struct topic_state *topic,
                          struct decision *decision);
    /* May be null. After each decision, to start any work that it calls for. It must submit nothing
     * before it returns. */
    void (*follow_up)(void *machine, const struct coordinator_seat *seat);
};

/* A producer's transaction, which the partition has been found to be part of. */
struct operation_transaction {
    int64_t producer_id;
    struct txn_guard guard;
};

struct operation {
    /* Set these, and zero the rest. */
    int32_t partition_index;
    /* On the partition's shard; not at all if the operation fails first. */
    void (*decide)(struct operation *operation, void *machine, const struct image *image,
                   struct decision *decision);
    /* The machine ends it with decision_answer(), maybe in a later decision. */
    bool may_wait;
    /* Exactly once, on the shard that submitted it. Its arena is then the submitter's to free. */
    void (*done)(struct operation *operation);
    /* May be null. The decision's records are part of it, and must fit one batch. */
    const struct operation_transaction *transaction;
    /* May be null. It is written in place of a decision. */
    const struct marker_write *marker;

    struct call call;
    /* NO_ERROR, or else whatever `decide` wrote is void: NOT_COORDINATOR,
     * COORDINATOR_LOAD_IN_PROGRESS or COORDINATOR_NOT_AVAILABLE; or why the partition refuses the
     * transaction or the marker. */
    enum kafka_code failure;

    /* The rest is the coordinator's. */
    struct shard *home;
    struct coordinator_shard *owner;
    struct task task;
    struct link link;
    int64_t end_offset; /* Its answer leaves when the log is committed this far. */
};

struct coordinator_place {
    int32_t partition_index;
    int32_t leader; /* May be NO_BROKER. */
};

/* Where a group or a transactional id is kept in that topic. False if there is no such topic. */
MUST_USE bool coordinator_locate(const struct image *image, const char *topic_name, const char *key,
                                 struct coordinator_place *place);

struct coordinator;

/* Before the loops start. */
struct coordinator *coordinator_new(const struct broker *broker,
                                    const struct coordinator_machine *machine);
/* After they have stopped. Takes NULL. */
void coordinator_free(struct coordinator *coordinator);

/* On each shard, once its view is new. */
void coordinator_view_changed(struct coordinator *coordinator, struct shard *shard,
                              const struct view *before);
/* On each shard. Fails the operations that it holds, and all that come later. */
void coordinator_stop(struct coordinator *coordinator, struct shard *shard);

/* On any shard, which the caller holds until the operation is done. That may be before this
 * returns. */
void coordinator_submit(struct coordinator *coordinator, struct shard *shard,
                        struct operation *operation);
/* On the shard that has the partition: its machine, to be read at once, with changes that may not
 * be committed yet. NULL unless it is led here and loaded. */
const void *coordinator_peek(const struct coordinator *coordinator, const struct shard *shard,
                             int32_t partition_index);
