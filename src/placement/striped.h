/* placement/striped.h: the placer that deals replicas round the racks, and within each rack round
 * its brokers, from random starting points. A partition gets distinct brokers, as many racks as it
 * can have, and a first replica that is not fenced. It knows nothing of load. */
#pragma once

#include "placement/placement.h"

/* Fails with INVALID_REPLICATION_FACTOR. */
MUST_USE bool striped_place(const struct placement_spec *spec, struct usable_brokers brokers,
                            struct rng *rng, struct arena *arena, struct placement *placement,
                            struct err *err);
