/* survey/placement_view.h: where a cluster's replicas are. */
#pragma once

#include "placement/planner.h"
#include "survey/health.h"

struct viewed_partition {
    const klamm_partition *state;
    const klamm_reassignment *reassignment; /* Or NULL. */
    int64_t size_bytes;                     /* Of its largest replica. */
};

/* A zeroed one is empty. Cordoned brokers are drained in its layout, and fenced ones held. A
 * partition that is being reassigned is held, and counts as where it is going. */
struct placement_view {
    struct cluster_health health; /* Its topics are the layout's. */
    klamm_reassignment_list *reassignments;
    struct layout layout;
    struct layout_broker *brokers; /* These two are the layout's, for the caller to change. */
    struct layout_partition *partitions;
    struct viewed_partition *viewed; /* One for each partition. */
    int64_t *broker_bytes;           /* One for each broker; -1 if it is down, or a gap. */
    int32_t *first_partitions;       /* One for each topic. */
    struct arena arena;
};

MUST_USE bool placement_view_survey(struct placement_view *view, struct survey *survey);
void placement_view_free(struct placement_view *view);

/* Their places in the layout, or -1. */
int32_t placement_view_find_topic(const struct placement_view *view, const char *name);
int32_t placement_view_find_partition(const struct placement_view *view, const char *topic,
                                      int32_t index);

/* Holds the partitions that have a replica on a broker which is no longer registered, and is not
 * being drained: its rack cannot be kept, and the controller would refuse a list that names it. */
void placement_view_hold_strays(struct placement_view *view);
/* About how much a plan for its layout would copy. */
int64_t placement_view_plan_bytes(const struct placement_view *view, const struct plan *plan);
