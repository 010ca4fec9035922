/* placement/polish.h: takes a draft to the most even loads, and to the fewest moves for those.
 *
 * That is a minimum-cost flow. Its graph has a node for each open broker, and an edge wherever a
 * replica could move. One more node stands for the loads, whose costs outweigh any number of moves.
 * The draft is optimal when no cycle has a negative cost, so each that is found is carried out.
 * Each search looks at every replica and broker together, so a large cluster gets few or none. */
#pragma once

#include "placement/draft.h"

void draft_polish(struct draft *draft);
