/* placement/quotas.h: the balanced placer's first step: how many of the new replicas, and how many
 * of the new leaders, each broker is to get.
 *
 * Replicas are poured in like water, always to the lowest broker whose rack has room. The limits
 * form a polymatroid, so no other quotas leave the brokers more even. Leaders are poured likewise,
 * and may trade a replica between two brokers when that makes no difference to the replicas. */
#pragma once

#include "placement/placement.h"

struct broker_quota {
    int32_t id, rack;
    bool is_fenced;
    int32_t replica_count, leader_count;
};

struct quotas {
    struct broker_quota *brokers; /* A rack's are side by side; otherwise the order is random. */
    int32_t broker_count, rack_count;
};

/* For a question that has an answer. No broker gets more replicas than there are partitions, nor
 * more leaders than replicas. A fenced one gets no leaders, and only the replicas that it must. */
struct quotas quotas_choose(const struct placement_spec *spec, struct usable_brokers brokers,
                            enum placement_priority priority, struct rng *rng, struct arena *arena);
