/* group/modern/modern.h: what consumer groups (KIP-848) and share groups (KIP-932) have in common.
 * The coordinator makes their assignments, and three epochs chase one another:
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
#include "schema/consumer_group.h"

enum group_kind { CLASSIC_GROUP, CONSUMER_GROUP, SHARE_GROUP };

enum { JOIN_EPOCH = 0, LEAVE_EPOCH = -1, STATIC_LEAVE_EPOCH = -2, FIRST_GROUP_EPOCH = 1 };

/* Numbered as in the records. */
enum member_state {
    MEMBER_STABLE,
    MEMBER_REVOKING, /* It has been told to give partitions up, and has yet to confirm it. */
    MEMBER_WAITING,  /* Others have yet to give up some of its target. */
};

/* How far a member has come towards its target. */
struct progress {
    int32_t epoch, previous_epoch;
    enum member_state state;
    const struct partition_set *assigned, *revoking;
};

/* What a member has said of itself. A share member's has fewer of the fields set. */
typedef struct consumer_group_member_metadata_value member_profile;

struct modern_member {
    struct table_entry entry, static_entry;
    struct modern_group *group;
    char *id;

    member_profile profile;
    struct arena arena; /* For the profile. */
    const struct name_list *topics;
    struct pattern *pattern; /* May be null. */
    uint64_t fingerprint;
    const struct partition_set *target;
    struct progress progress;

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
    uint64_t members_fingerprint;
    struct subscriptions subscriptions;
    struct table held_partitions; /* Assigned to a member of a consumer group, or being revoked. */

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
bool modern_is_held(const struct modern_group *modern, struct partition_key key);
/* As Kafka names it. */
const char *modern_state_name(const struct modern_group *modern);

static inline size_t modern_member_count(const struct modern_group *modern) {
    return table_count(&modern->members);
}

static inline uint64_t modern_fingerprint(const struct modern_group *modern) {
    return modern->members_fingerprint + modern->subscriptions.fingerprint;
}

static inline bool member_is_classic(const struct modern_member *member) {
    return member->profile.classic_member_metadata != NULL;
}

/* The settings in force that both kinds have. */
struct modern_timing {
    int32_t session_timeout_ms, heartbeat_interval_ms, assignment_interval_ms;
    bool may_offload;
};

struct modern_timing modern_timing(const struct modern_group *modern);
