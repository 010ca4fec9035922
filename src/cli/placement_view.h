/* cli/placement_view.h: one look at where a cluster's replicas are, and the verbs of
 * `klamm placement` that start from it. */
#pragma once

#include "cli/cluster_health.h"
#include "placement/planner.h"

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
    int64_t *broker_bytes;           /* One for each broker; -1 if it is down. */
    int32_t *first_partitions;       /* One for each topic. */
    struct arena arena;
};

/* Fills in `call->err` when it fails. */
MUST_USE bool placement_view_read(struct placement_view *view, struct invocation *call);
void placement_view_free(struct placement_view *view);

/* Their places in the layout, or -1. */
int32_t placement_view_find_topic(const struct placement_view *view, const char *name);
int32_t placement_view_find_partition(const struct placement_view *view, const char *topic,
                                      int32_t index);

int placement_report(int argc, char **argv);
int placement_simulate(int argc, char **argv);
int placement_plan(int argc, char **argv);
int placement_apply(int argc, char **argv);
