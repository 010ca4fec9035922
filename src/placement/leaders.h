/* placement/leaders.h: the planner's last step: which replica of each partition comes first. */
#pragma once

#include "placement/draft.h"

/* Reorders replicas until no choice would leave the open brokers' leaders more even. A partition
 * with a replica in its topic's preferred racks is led from there. From here on, `load` and
 * `movable` are of leaders. */
void draft_even_leaders(struct draft *draft);
