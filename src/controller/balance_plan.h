/* controller/balance_plan.h: the reassignments that would balance the cluster in an image. Making
 * one takes a while, and may be done on any thread. */
#pragma once

#include "metadata/image.h"
#include "placement/placement.h"

struct balance_step {
    struct uuid topic_id;
    int32_t index;
    struct replica_list from, to;
};

/* A zeroed one is empty. */
struct balance_plan {
    struct balance_step *steps;
    int32_t step_count;
    int32_t skipped_count; /* Partitions that it cannot take off a broker that is drained. */
    int64_t move_count;
    bool is_blocked; /* Reassignments are under way, so it has no steps. */
    bool is_partial; /* It had to work round a broker that is fenced. */
    struct arena arena;
};

/* Brokers that are cordoned, or no longer registered, are drained. */
void balance_plan_make(const struct image *image, enum placement_priority priority,
                       struct balance_plan *plan);
void balance_plan_free(struct balance_plan *plan);

/* It is being reassigned, and does not only wait for a broker that is down. */
bool reassignment_is_moving(const struct image *image, const struct partition_state *partition);
