/* controller/elections.h: elections that no failure forces: those that an operator asks for, and
 * the periodic return of leadership to preferred replicas. */
#pragma once

#include "controller/partition_change.h"

/* For ELECT_PREFERRED or ELECT_UNCLEAN. Fails with ELECTION_NOT_NEEDED,
 * PREFERRED_LEADER_NOT_AVAILABLE or ELIGIBLE_LEADERS_NOT_AVAILABLE. */
MUST_USE bool controller_elect_leader(const struct controller *controller,
                                      const struct topic_state *topic,
                                      const struct partition_state *partition,
                                      enum election election, struct controller_step *step,
                                      struct err *err);

/* Has the next pass start one leader.imbalance.check.interval.seconds from now. */
void controller_schedule_rebalance(const struct controller *controller,
                                   const struct controller_step *step);
/* Does a bounded part of a pass, and returns whether one was due. */
bool controller_rebalance_if_due(const struct controller *controller, struct controller_step *step);
