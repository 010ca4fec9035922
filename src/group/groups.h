/* group/groups.h: the groups and committed offsets of one partition of __consumer_offsets, as a
 * state machine (base/decision.h).
 *
 * Its life is: new, a replay of each stored record, activate, then requests and deadlines. After
 * each decision the caller replays the records that came out, before anything else. Replay alone
 * writes what is durable: the offsets and each group's last record. Who has joined since that
 * record is held only in memory, as in Kafka; members rejoin a coordinator that has lost it.
 *
 * Requests are borrowed for the length of the function, and answers never point into the machine.
 * Threads: one at a time. */
#pragma once

#include "base/decision.h"
#include "config/broker_config.h"
#include "metadata/image.h"
#include "schema/describe_groups.h"
#include "schema/heartbeat.h"
#include "schema/join_group.h"
#include "schema/leave_group.h"
#include "schema/list_groups.h"
#include "schema/offset_commit.h"
#include "schema/offset_delete.h"
#include "schema/offset_fetch.h"
#include "schema/sync_group.h"

/* A request may name one thing many times, so its size does not bound that of its answer. */
enum { GROUPS_MAX_ANSWER_BYTES = 256 * 1024 * 1024 };

struct groups;

/* Which of the topic's partitions holds a group: Kafka's choice, from Java's hash of the id. */
int32_t group_partition_for(const char *group_id, int32_t partition_count);

struct groups *groups_new(const struct broker_config *config);
/* Takes NULL. Calls that are still waiting are forgotten: their askers must fail them. */
void groups_free(struct groups *groups);

/* A null value is a tombstone. Record types of a later release are skipped. A record that cannot be
 * decoded fails with CORRUPT_MESSAGE and changes nothing. */
MUST_USE bool groups_replay(struct groups *groups, struct bytes key, struct bytes value,
                            struct err *err);
/* Ends loading: gives each recorded member a full session, and drops the offsets of topics that
 * were deleted meanwhile. */
void groups_activate(struct groups *groups, const struct image *image, struct decision *decision);
struct heap *groups_deadlines(struct groups *groups);

/* Membership. A join or sync may wait for other members, so its answer comes through
 * decision_answer(), in this decision or a later one. `call` and `out` must last until then. */

struct join_call {
    struct call *call;
    const struct join_group_request *in;
    struct join_group_response *out;
    int version;
    const char *client_id, *client_host;
};

struct sync_call {
    struct call *call;
    const struct sync_group_request *in;
    struct sync_group_response *out;
};

void groups_join(struct groups *groups, struct join_call join, struct decision *decision);
void groups_sync(struct groups *groups, struct sync_call sync, struct decision *decision);
enum kafka_code groups_heartbeat(struct groups *groups, const struct heartbeat_request *in,
                                 struct decision *decision);
/* Sets the error code of each of the `count` results. */
void groups_leave(struct groups *groups, const char *group_id,
                  const struct leave_group_request_member *members, int32_t count,
                  struct leave_group_response_member *results, struct decision *decision);

/* Offsets. For a commit or a deletion, `out` already mirrors the request, with each topic's name.
 * Partitions whose error code is set there are left alone. */

void groups_commit_offsets(struct groups *groups, const struct image *image,
                           const struct offset_commit_request *in, int version,
                           struct offset_commit_response *out, struct decision *decision);
/* Fills in the partitions of the topics that `out` names, but for those that have an error.
 * It stops short once the arena has passed GROUPS_MAX_ANSWER_BYTES. */
void groups_fetch_offsets(const struct groups *groups, const struct image *image,
                          struct offset_fetch_response_group *out, struct arena *arena);
/* Gives `out` every offset of its group, with topic names and ids. */
void groups_fetch_all_offsets(const struct groups *groups, const struct image *image,
                              struct offset_fetch_response_group *out, struct arena *arena);
/* Returns the error of the request as a whole. */
enum kafka_code groups_delete_offsets(const struct groups *groups, const char *group_id,
                                      struct offset_delete_response *out,
                                      struct decision *decision);
/* Drops a topic's offsets. Call it before any request is decided on an image without the topic. */
void groups_topic_deleted(const struct groups *groups, const char *name, struct decision *decision);

/* Administration. */

/* Describes the group that `out` names. */
void groups_describe(const struct groups *groups, int version,
                     struct describe_groups_response_group *out, struct arena *arena);
/* Sets the groups of `out` to those that pass the request's filters. */
void groups_list(const struct groups *groups, const struct list_groups_request *in,
                 struct list_groups_response *out, struct arena *arena);
enum kafka_code groups_delete(const struct groups *groups, const char *group_id,
                              struct decision *decision);
