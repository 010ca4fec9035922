/* controller/reassignments.h: moving a partition to other brokers. It has both the old replicas and
 * the new until those are in sync, and then the old ones are dropped. */
#pragma once

#include "controller/controller.h"

/* Replaces any reassignment that is under way. Fails with INVALID_REPLICA_ASSIGNMENT, or with
 * INVALID_REPLICATION_FACTOR if the number of replicas would change but may not. */
MUST_USE bool controller_reassign(const struct controller *controller,
                                  const struct topic_state *topic,
                                  const struct partition_state *partition, const int32_t *target,
                                  int32_t target_count, bool may_change_count,
                                  struct controller_step *step, struct err *err);

/* Drops the replicas that were being added. Fails with NO_REASSIGNMENT_IN_PROGRESS, or with
 * INVALID_REPLICA_ASSIGNMENT if only those have every committed record. */
MUST_USE bool controller_cancel_reassignment(const struct controller *controller,
                                             const struct topic_state *topic,
                                             const struct partition_state *partition,
                                             struct controller_step *step, struct err *err);
