/* survey/group_report.h: joins a group's members with its offsets, the logs' ends and the racks of
 * the replicas. */
#pragma once

#include "survey/survey.h"

struct group_partition {
    klamm_topic_partition id;
    const klamm_partition *state; /* NULL if it could not be described. */
    int32_t owner;                /* A place among the members, or -1. A share group has several. */
    int64_t offset, end_offset, lag; /* Each is -1 if it is not known. */
};

/* Of one member, one rack or the group. */
struct tally {
    const char *rack;
    int64_t members, partitions, with_replica, with_leader;
    int64_t lag; /* Over the partitions where it is known; -1 if there are none. */
};

struct group_report {
    const klamm_group *group;
    struct group_partition *partitions; /* Those that are assigned or have an offset, sorted. */
    size_t partition_count;
    int64_t lag;
    const char *problem; /* Why some lag is not known, or NULL. */

    /* The rest is from group_report_count(). */
    const klamm_cluster *cluster;
    struct tally *members, *racks, total; /* Members without a rack come last among the racks. */
    size_t rack_count;
};

MUST_USE bool group_report_read(struct group_report *report, struct survey *survey, const char *id);
MUST_USE bool group_report_count(struct group_report *report, struct survey *survey);
