/* group/group.h: one group and the set that holds it, as the files of group/ see them. */
#pragma once

#include "group/classic/classic.h"
#include "group/groups.h"
#include "group/offsets/store.h"

struct group_settings {
    int32_t min_session_timeout_ms, max_session_timeout_ms;
    int32_t initial_rebalance_delay_ms;
    int32_t max_size;
    int32_t offset_metadata_max_length;
    int64_t offsets_retention_ms, offsets_retention_check_interval_ms;
};

struct groups {
    struct group_settings settings;
    struct table by_id;
    struct offset_index offset_index;
    struct heap deadlines;
    struct deadline retention_check;
};

struct group {
    struct table_entry entry;
    struct groups *set;
    char *id;

    /* Durable, so written by replay alone. */
    struct offset_store offsets;
    struct bytes recorded; /* The value of its last group record; null if it only has offsets. */

    struct classic_group classic;
};

struct group *groups_find(const struct groups *groups, const char *group_id);
/* Adds an empty group. Outside replay, the same decision must emit a record for it. */
NEVER_NULL struct group *groups_add(struct groups *groups, const char *group_id);
void groups_remove(struct group *group);

PRINTF_LIKE(3, 4)
void group_note(const char *group_id, struct decision *decision, const char *format, ...);
