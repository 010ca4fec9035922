/* placement/builtin.h: the placers that are part of Klamm, by name. */
#pragma once

#include "placement/placement.h"

#define STRIPED_PLACER_NAME "StripedReplicaPlacer"
#define BALANCED_PLACER_NAME "BalancedReplicaPlacer"

struct builtin_placer {
    bool is_balanced; /* A zeroed one is the default, which is striped. */
    enum placement_priority priority;
};

/* By its own name, or with Kafka's package before it. */
bool builtin_placer_find(const char *name, struct builtin_placer *placer);
/* Fails with INVALID_REPLICATION_FACTOR. */
MUST_USE bool builtin_placer_place(struct builtin_placer placer, const struct placement_spec *spec,
                                   struct usable_brokers brokers, struct rng *rng,
                                   struct arena *arena, struct placement *placement,
                                   struct err *err);
