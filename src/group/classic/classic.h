/* group/classic/classic.h: a group on the classic protocol, in which the coordinator only collects
 * members and a leader among them makes the assignment. A group that only has offsets is an empty
 * one with no protocol type.
 *
 *   Empty -> PreparingRebalance   a member joins; more may follow during the initial delay
 *   PreparingRebalance -> CompletingRebalance   all have rejoined, or time is up: a new generation
 *   PreparingRebalance -> Empty                 the same, with nobody left (recorded)
 *   CompletingRebalance -> Stable               the leader's SyncGroup (recorded)
 *   CompletingRebalance, Stable -> PreparingRebalance   a member comes, goes or changes
 *
 * This is what the rest of group/ may ask of one. The other headers are for this folder, and for
 * consumer groups' dealings with classic members. */
#pragma once

#include "base/decision.h"
#include "base/table.h"
#include "schema/describe_groups.h"

struct group;

enum classic_state {
    CLASSIC_EMPTY,
    CLASSIC_PREPARING_REBALANCE,
    CLASSIC_COMPLETING_REBALANCE,
    CLASSIC_STABLE,
    CLASSIC_STATE_COUNT,
};

struct classic_group {
    enum classic_state state;
    int64_t state_since_ms; /* On the wall clock; -1 if an old record did not say. */
    int32_t generation;
    char *protocol_type; /* Empty until somebody joins. */
    char *protocol_name; /* Of this generation; null if it has no members. */

    struct table members, static_members;
    struct table pending_members; /* They have been given an id and have yet to join with it. */
    struct table protocols;       /* Each that some member supports. */
    struct member *leader;        /* Null only without members. */
    size_t joining_count;         /* Members parked in JoinGroup. */
    size_t unsynced_count;        /* Members that owe this generation a SyncGroup. */

    /* The end of the initial delay, of the wait for joins, or of the wait for syncs. */
    struct deadline phase_deadline;
    bool is_in_initial_delay, has_grown_during_delay;
    int64_t delay_left_ms; /* How much longer newcomers can stretch the initial delay. */

    /* What the generation's members read. Known if they are consumers whose metadata is sound. */
    bool knows_subscriptions;
    struct table subscribed_topics;
};

void classic_init(struct group *group);
void classic_free(struct group *group);
/* For a group that has become one of another kind: tells those who are waiting to join again,
 * forgets all, and removes the classic record. */
void classic_abandon(struct group *group, struct decision *decision);
/* Builds the members of a freshly loaded group from its record. */
void classic_restore(struct group *group, struct decision *decision);

const char *classic_state_name(enum classic_state state);
void classic_describe(const struct classic_group *classic,
                      struct describe_groups_response_group *out, struct arena *arena);

static inline bool classic_is_empty(const struct classic_group *classic) {
    return classic->state == CLASSIC_EMPTY;
}

static inline bool classic_is_of_consumers(const struct classic_group *classic) {
    return strcmp(classic->protocol_type, "consumer") == 0;
}

/* Whether this sender may commit now. A member's commit counts as a heartbeat. */
enum kafka_code classic_admit_commit(struct group *group, const char *member_id,
                                     const char *instance_id, int32_t generation,
                                     struct decision *decision);
/* In doubt, consumers are taken to read every topic. */
bool classic_is_subscribed(const struct classic_group *classic, const char *topic);
/* False while it cannot be told which offsets are in use. */
bool classic_lets_offsets_expire(const struct classic_group *classic);
/* The time from which the age of an unused offset counts. */
int64_t classic_retention_start_ms(const struct classic_group *classic,
                                   int64_t commit_timestamp_ms);
