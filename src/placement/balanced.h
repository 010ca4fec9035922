/* placement/balanced.h: the placer that sees the load. In this order, it gives each partition as
 * many racks as the priority asks for; avoids fenced brokers; leaves the cluster's replicas as even
 * as any answer could, and then its leaders; evens out the topic; and varies followers, so that a
 * dead broker's leaderships scatter. placement/quotas.h is its first step. */
#pragma once

#include "placement/placement.h"

/* Fails with INVALID_REPLICATION_FACTOR. */
MUST_USE bool balanced_place(const struct placement_spec *spec, struct usable_brokers brokers,
                             enum placement_priority priority, struct rng *rng, struct arena *arena,
                             struct placement *placement, struct err *err);
