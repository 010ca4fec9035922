/* console/study.h: all that is known of one group, and what follows from it. */
#pragma once

#include "console/widgets.h"
#include "survey/open_transaction.h"

/* Either is NULL if it is not known. */
struct route_of_reads {
    const char *source_rack, *reader_rack;
};

struct flow {
    struct route_of_reads route;
    int64_t partition_count;
    double records_per_s, bytes_per_s; /* Negative if they are not known. */
};

struct study {
    struct group_report report;
    struct trends trends;
    struct extent *extents; /* They go with the report's partitions. */
    bool is_shared;         /* A partition has no one owner. */
    bool has_rack_reads;    /* Brokers send consumers to a replica in their rack. */
    bool has_alike_members; /* Their client ids do not tell them apart. */
    struct flow *flows;
    size_t flow_count;
};

MUST_USE bool study_group(struct study *study, struct page *page, const char *id);

/* What most stands in the way of one partition, the plainest cause first. */
enum hindrance {
    NO_HINDRANCE,
    HAS_NO_LEADER,
    IS_BEFORE_START,
    HAS_NO_OWNER,
    WAITS_FOR_TRANSACTION,
    IS_STUCK,
    READS_TIER,
    HINDRANCE_COUNT,
};

enum hindrance study_hindrance(const struct study *study, size_t partition);
const char *hindrance_name(enum hindrance hindrance);

struct route_of_reads study_route(const struct study *study, size_t partition);
bool route_crosses_racks(struct route_of_reads route);

const char *study_partition_name(struct page *page, const struct study *study, size_t partition);
const char *study_member_name(struct page *page, const struct study *study, int32_t member);
/* It warns of a rebalance, in any type of group. */
enum tone group_state_tone(const char *state);

/* In diagnosis.c */
finding_array diagnose(struct page *page, const struct study *study);
