/* console/history.h: how a group's lag has moved, from samples of it. Threads: one at a time. */
#pragma once

#include "survey/group_report.h"

enum {
    HISTORY_INTERVAL_MS = 2000,
    HISTORY_SAMPLES = 900,       /* Of the group's lag. */
    HISTORY_RECENT_SAMPLES = 60, /* Of each partition. Trends are taken from these. */
    HISTORY_MAX_PARTITIONS = 2000,
    /* Three of a consumer's usual commit intervals: between commits every lag grows. */
    HISTORY_SURE_MS = 15000,
    /* A transaction's marker takes an offset, so a group that has read everything may lag by one.
     */
    HISTORY_NEGLIGIBLE_LAG = 1,
};

enum direction { DIRECTION_UNKNOWN, DIRECTION_STEADY, DIRECTION_GROWING, DIRECTION_SHRINKING };

struct lag_point {
    int64_t at_ms, lag;
};

struct trend {
    const struct lag_point *points; /* The oldest first. */
    size_t point_count;
    enum direction direction;
    int64_t span_ms;                  /* What the direction and the rates are taken over. */
    double written_per_s, read_per_s; /* Both are negative if they are not known. */
    int64_t stuck_ms;                 /* For how long it has had lag, and the same offset. */
};

struct trends {
    struct trend group, *partitions; /* The latter go with the report's. */
    int rebalance_count;             /* Changes of members or assignment in the group's span. */
};

struct history;

struct history *history_new(void);
void history_free(struct history *history);
/* Does nothing if the last sample is very recent. */
void history_add(struct history *history, const struct group_report *report, int64_t now_ms);
struct trends history_trends(const struct history *history, const struct group_report *report,
                             struct arena *arena);
