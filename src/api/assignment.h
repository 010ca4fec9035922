/* api/assignment.h: a placement that a client spells out, partition by partition. */
#pragma once

#include "placement/placement.h"
#include "server/controller_call.h"

/* Sets one partition's replicas. The first call, on a placement with only its partition count set,
 * fixes the number of replicas. Fails with INVALID_REPLICA_ASSIGNMENT. */
MUST_USE bool assignment_set(struct placement *placement, int32_t partition,
                             const int32_t *broker_ids, int32_t broker_count,
                             struct controller_call *call, struct err *err);
