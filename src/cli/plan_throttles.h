/* cli/plan_throttles.h: the throttles of a plan that is being applied, in the settings that Kafka's
 * reassign-partitions tool uses. All fill in `call->err` when they fail. */
#pragma once

#include "cli/placement.h"
#include "cli/plan_file.h"

/* On every broker that runs; 0 removes it. */
MUST_USE bool throttles_set_rate(const struct placement_view *view, int64_t bytes_per_second,
                                 struct invocation *call);

struct throttled_move {
    int32_t partition;
    struct replica_list from, to;
};

/* Makes those the only replicas of the topic that are held to the rate. */
MUST_USE bool throttles_list_moves(const char *topic, const struct throttled_move *moves,
                                   size_t count, struct invocation *call);

/* Removes the lists of the plan's topics, and the rates; but not while other moves may need them.
 */
MUST_USE bool throttles_clear(const struct placement_view *view, struct plan_file plan,
                              struct invocation *call);

bool replica_list_has(struct replica_list list, int32_t broker_id);
