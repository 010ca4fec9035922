/* group/group.h: one group and the set that holds it, as the files of group/ see them. */
#pragma once

#include "group/classic/classic.h"
#include "group/groups.h"
#include "group/modern/modern.h"
#include "group/offsets/pending.h"

struct coordinator_settings {
    int32_t min_session_timeout_ms, max_session_timeout_ms;
    int32_t initial_rebalance_delay_ms;
    int32_t max_size;
    int32_t offset_metadata_max_length;
    int64_t offsets_retention_ms, offsets_retention_check_interval_ms;
};

/* What groups_observe() last gave. Each count rises when that part changes. */
struct surroundings {
    struct image image;
    const struct broker_config *config;
    int64_t image_version, names_version, racks_version;
    uint64_t racks_fingerprint;
};

struct groups {
    struct coordinator_settings settings;
    struct surroundings now;
    struct errand *errand; /* Until it is taken. */
    struct table by_id;
    struct offset_index offset_index;
    struct pending_index pending_index;
    struct heap deadlines;
    struct deadline retention_check;
};

struct group {
    struct table_entry entry;
    struct groups *set;
    char *id;

    /* Durable, so written by replay alone. */
    struct offset_store offsets;
    struct pending_offsets pending;
    struct bytes recorded;       /* The value of its classic record; null if it has none. */
    struct modern_group *modern; /* Null for a classic group. */

    struct classic_group classic; /* Empty in a group of another kind. */
};

struct group *groups_find(const struct groups *groups, const char *group_id);
/* Adds an empty group. Outside replay, the same decision must emit a record for it. */
NEVER_NULL struct group *groups_add(struct groups *groups, const char *group_id);
void groups_remove(struct group *group);
/* For replay: removes it if no record speaks of it any more. */
void groups_remove_if_bare(struct group *group);

static inline enum group_kind group_kind(const struct group *group) {
    return group->modern ? group->modern->kind : CLASSIC_GROUP;
}

/* Whether its members commit and fetch offsets by their epochs. */
static inline bool group_has_member_epochs(const struct group *group) {
    return group_kind(group) == CONSUMER_GROUP || group_kind(group) == STREAMS_GROUP;
}

const char *group_kind_name(enum group_kind kind);
bool group_is_empty(const struct group *group);
/* The tombstones of all but its offsets. */
void emit_group_removal(const struct group *group, struct decision *decision);

/* Replays the decision's new records, so that it can go on from the state that they give. */
void groups_settle(struct groups *groups, struct decision *decision);
/* The same for records whose size is up to clients. If one fits no batch, it drops them all, tells
 * the operator, and fails with UNKNOWN_SERVER_ERROR, as Kafka does. */
MUST_USE bool groups_try_settle(struct groups *groups, const char *group_id,
                                struct decision *decision, struct err *err);

PRINTF_LIKE(3, 4)
void group_note(const char *group_id, struct decision *decision, const char *format, ...);
