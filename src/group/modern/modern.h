/* group/modern/modern.h: what consumer (KIP-848), share (KIP-932) and streams (KIP-1071) groups
 * have in common. The coordinator makes their assignments, and three epochs chase one another:
 *
 *   the group's epoch      rises when anything changes that an assignment depends on
 *   the assignment epoch   catches up when each member has been given a target
 *   a member's epoch       catches up once it has let go of what its target lacks
 *
 * All but the deadlines and the errand is durable, and is written by replay alone. */
#pragma once

#include "base/decision.h"
#include "config/group_config.h"
#include "group/modern/partition_set.h"
#include "group/modern/subscriptions.h"
#include "group/streams/traits.h"
#include "schema/consumer_group.h"

enum group_kind { CLASSIC_GROUP, CONSUMER_GROUP, SHARE_GROUP, STREAMS_GROUP };

enum { JOIN_EPOCH = 0, LEAVE_EPOCH = -1, STATIC_LEAVE_EPOCH = -2, FIRST_GROUP_EPOCH = 1 };

/* Numbered as in the records. */
enum member_state {
    MEMBER_STABLE,
    MEMBER_REVOKING, /* It has been told to give partitions up, and has yet to confirm it. */
    MEMBER_WAITING,  /* Others have yet to give up some of its target. */
};

/* A state of a later release is read as the one that is looked at again most often. */
static inline enum member_state member_state_of(int number) {
    return number == MEMBER_STABLE || number == MEMBER_REVOKING ? (enum member_state)number
                                                                : MEMBER_WAITING;
}

/* How far a member has come towards its target. */
struct progress {
    int32_t epoch, previous_epoch;
    enum member_state state;
    const struct partition_set *assigned, *revoking;
};

/* What a member has said of itself. Each kind of group leaves some of the fields unset. */
typedef struct {
    const char *instance_id, *rack_id, *client_id, *client_host;
    const char **subscribed_topic_names;
    int32_t subscribed_topic_name_count;
    const char *subscribed_topic_regex;
    int32_t rebalance_timeout_ms;
    const char *server_assignor;
    struct consumer_group_member_metadata_value_classic *classic_member_metadata;
    const struct streams_traits *traits; /* Never null in a streams group. */
} member_profile;

struct modern_member {
    struct table_entry entry, static_entry;
    struct modern_group *group;
    char *id;

    member_profile profile;
    struct arena arena; /* For the profile. */
    const struct name_list *topics;
    struct pattern *pattern; /* May be null. */
    uint64_t fingerprint;
    uint64_t process; /* The fingerprint of a streams member's process id. */
    const struct partition_set *target;
    struct progress progress;

    const struct task_offsets *task_offsets, *task_end_offsets; /* Not durable; may be null. */
    struct deadline session;
    struct deadline step; /* For giving partitions up, or for a classic member to join or sync. */
};

struct modern_group {
    struct group *group;
    enum group_kind kind;
    int32_t epoch, assignment_epoch;
    uint64_t recorded_fingerprint;
    int64_t assigned_at_ms; /* On the wall clock, or when it emptied; 0 for a new membership. */

    struct table members, static_members;
    size_t classic_member_count;
    uint64_t members_fingerprint, settings_fingerprint;
    struct subscriptions subscriptions;
    struct table held_partitions;  /* Assigned or being revoked, except in a share group. */
    struct streams_group *streams; /* Null in the other kinds. */

    uint64_t errand_id; /* Of the one that is out, or 0. */
    int64_t matched_at_ms, matched_names_version;
};

/* For replay. */

NEVER_NULL struct modern_group *modern_new(struct group *group, enum group_kind kind);
/* Takes NULL. */
void modern_free(struct modern_group *modern);
NEVER_NULL struct modern_member *modern_add_member(struct modern_group *modern, const char *id);
void modern_remove_member(struct modern_member *member);
void modern_set_profile(struct modern_member *member, const member_profile *profile);
/* Takes the references to its sets. */
void modern_set_progress_take(struct modern_member *member, struct progress progress);

/* For anyone. */

struct modern_member *modern_find_member(const struct modern_group *modern, const char *id);
struct modern_member *modern_find_static(const struct modern_group *modern,
                                         const char *instance_id);
int32_t modern_holder_count(const struct modern_group *modern, struct partition_key key);
/* Whether the topic's offsets are in use. */
bool modern_is_subscribed(const struct modern_group *modern, const char *topic);
/* As Kafka names it. */
const char *modern_state_name(const struct modern_group *modern);

static inline size_t modern_member_count(const struct modern_group *modern) {
    return table_count(&modern->members);
}

static inline bool modern_is_held(const struct modern_group *modern, struct partition_key key) {
    return modern_holder_count(modern, key) > 0;
}

static inline uint64_t modern_fingerprint(const struct modern_group *modern) {
    return modern->members_fingerprint + modern->settings_fingerprint +
           modern->subscriptions.fingerprint;
}

static inline bool member_is_classic(const struct modern_member *member) {
    return member->profile.classic_member_metadata != NULL;
}

static inline bool member_is_at_target(const struct modern_member *member) {
    return member->progress.state == MEMBER_STABLE &&
           member->progress.epoch == member->group->assignment_epoch;
}

struct group_config modern_config(const struct modern_group *modern);

/* The settings in force that every kind has. */
struct modern_timing {
    int32_t session_timeout_ms, heartbeat_interval_ms, assignment_interval_ms;
    bool may_offload;
};

struct modern_timing modern_timing(const struct modern_group *modern);
