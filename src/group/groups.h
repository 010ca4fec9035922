/* group/groups.h: the groups and committed offsets of one partition of __consumer_offsets, as a
 * state machine (base/decision.h).
 *
 * Its life is: new, a replay of each stored record, activate, then requests and deadlines. After
 * each decision the caller replays the records that came out and are not settled, before anything
 * else, and takes any errand (group/errand.h). Replay alone writes what is durable: the offsets,
 * modern groups, and each classic group's last record. Who has joined a classic group
 * since that record is held only in memory, as in Kafka; members rejoin a coordinator that has lost
 * it.
 *
 * Requests are borrowed for the length of the function, and answers never point into the machine.
 * Threads: one at a time. */
#pragma once

#include "base/decision.h"
#include "config/broker_config.h"
#include "metadata/image.h"
#include "schema/consumer_group_describe.h"
#include "schema/consumer_group_heartbeat.h"
#include "schema/create_topics.h"
#include "schema/describe_groups.h"
#include "schema/heartbeat.h"
#include "schema/join_group.h"
#include "schema/leave_group.h"
#include "schema/list_groups.h"
#include "schema/offset_commit.h"
#include "schema/offset_delete.h"
#include "schema/offset_fetch.h"
#include "schema/share_group_describe.h"
#include "schema/share_group_heartbeat.h"
#include "schema/streams_group_describe.h"
#include "schema/streams_group_heartbeat.h"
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
/* The same for a record of a producer's transaction, which takes effect when a marker commits it.
 */
MUST_USE bool groups_replay_pending(struct groups *groups, int64_t producer_id, struct bytes key,
                                    struct bytes value, struct err *err);
void groups_replay_marker(struct groups *groups, int64_t producer_id, bool is_commit);
/* Before it is activated, and whenever either changes. It keeps what it needs of them. */
void groups_observe(struct groups *groups, const struct image *image,
                    const struct broker_config *config);
/* Ends loading: gives each recorded member a full session, and drops the offsets of topics that
 * were deleted meanwhile. */
void groups_activate(struct groups *groups, const struct image *image, struct decision *decision);
struct heap *groups_deadlines(struct groups *groups);

/* The classic protocol. A join or sync may wait for other members, so its answer comes through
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

/* Consumer, share and streams groups. After a failure, `out` is void. A pattern has passed
 * pattern_check(). */

struct consumer_heartbeat {
    const struct consumer_group_heartbeat_request *in;
    struct consumer_group_heartbeat_response *out;
    struct arena *arena;
    int version;
    const char *client_id, *client_host;
};

struct share_heartbeat {
    const struct share_group_heartbeat_request *in;
    struct share_group_heartbeat_response *out;
    struct arena *arena;
    const char *client_id, *client_host;
};

struct streams_heartbeat {
    const struct streams_group_heartbeat_request *in;
    struct streams_group_heartbeat_response *out;
    struct arena *arena;
    int version;
    const char *client_id, *client_host;
    const struct topology *topology; /* That of `in`, if it has one. */
    /* A result: the internal topics that the caller is to have created. */
    struct {
        const struct create_topics_request_topic *topics;
        int32_t count;
        const char **detail; /* That of their status in `out`, to add to. */
    } missing;
};

MUST_USE bool groups_consumer_heartbeat(struct groups *groups,
                                        const struct consumer_heartbeat *beat,
                                        struct decision *decision, struct err *err);
MUST_USE bool groups_share_heartbeat(struct groups *groups, const struct share_heartbeat *beat,
                                     struct decision *decision, struct err *err);
MUST_USE bool groups_streams_heartbeat(struct groups *groups, struct streams_heartbeat *beat,
                                       struct decision *decision, struct err *err);
/* Whether a share group's offsets may be changed. Fails with GROUP_ID_NOT_FOUND or NON_EMPTY_GROUP.
 */
MUST_USE bool groups_check_idle_share_group(struct groups *groups, const char *group_id,
                                            bool creates, struct decision *decision,
                                            struct err *err);

/* Offsets. For a commit or a deletion, `out` already mirrors the request, with each topic's name.
 * Partitions whose error code is set there are left alone. */

void groups_commit_offsets(struct groups *groups, const struct image *image,
                           const struct offset_commit_request *in, int version,
                           struct offset_commit_response *out, struct decision *decision);
/* Its records, which fit one batch, are for groups_replay_pending(). */
void groups_commit_in_transaction(struct groups *groups, const struct image *image,
                                  const struct offset_commit_request *in, int version,
                                  struct offset_commit_response *out, struct decision *decision);
/* Whether the sender may fetch the group's offsets. */
enum kafka_code groups_admit_fetch(const struct groups *groups,
                                   const struct offset_fetch_request_group *in);
/* Fills in the partitions of the topics that `out` names, but for those that have an error.
 * It stops short once the arena has passed GROUPS_MAX_ANSWER_BYTES. */
void groups_fetch_offsets(const struct groups *groups, const struct image *image,
                          struct offset_fetch_response_group *out, struct arena *arena);
/* Gives `out` every offset of its group, with topic names and ids. */
void groups_fetch_all_offsets(const struct groups *groups, const struct image *image,
                              struct offset_fetch_response_group *out, struct arena *arena);
/* Afterwards: UNSTABLE_OFFSET_COMMIT in place of each that an open transaction may change. */
void groups_hide_unstable_offsets(const struct groups *groups,
                                  struct offset_fetch_response_group *out);
/* Returns the error of the request as a whole. */
enum kafka_code groups_delete_offsets(const struct groups *groups, const char *group_id,
                                      struct offset_delete_response *out,
                                      struct decision *decision);
/* Drops a topic's offsets. Call it before any request is decided on an image without the topic. */
void groups_topic_deleted(const struct groups *groups, const char *name, struct decision *decision);

/* Administration. */

/* Each describes the group that `out` names, if it is of its kind. */
void groups_describe(const struct groups *groups, int version,
                     struct describe_groups_response_group *out, struct arena *arena);
MUST_USE bool groups_describe_consumer(const struct groups *groups,
                                       struct consumer_group_describe_response_group *out,
                                       struct arena *arena, struct err *err);
MUST_USE bool groups_describe_share(const struct groups *groups,
                                    struct share_group_describe_response_group *out,
                                    struct arena *arena, struct err *err);
MUST_USE bool groups_describe_streams(const struct groups *groups,
                                      struct streams_group_describe_response_group *out,
                                      struct arena *arena, struct err *err);
/* Sets the groups of `out` to those that pass the request's filters. */
void groups_list(const struct groups *groups, const struct list_groups_request *in,
                 struct list_groups_response *out, struct arena *arena);
/* A share group's state must have been deleted first. */
enum kafka_code groups_delete(const struct groups *groups, const char *group_id,
                              struct decision *decision);
