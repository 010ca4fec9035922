/* placement/repair.h: the planner's first step: the moves that must be made whatever the load. */
#pragma once

#include "placement/draft.h"

/* Gives each partition that is not held its rules about racks, and replicas that meet them, of the
 * wanted number and on no broker that is being drained. Fails as plan_make() does. */
MUST_USE bool draft_repair(struct draft *draft, const struct layout *layout,
                           struct plan_options options, int32_t *skipped_count, struct err *err);
