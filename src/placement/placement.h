/* placement/placement.h: the question that a placer is asked, and its answer. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "base/rng.h"

struct placement_spec {
    int32_t start_partition, partition_count, replica_count;
};

struct usable_broker {
    int32_t id;
    const char *rack; /* May be null. */
    bool is_fenced;
};

struct placement {
    int32_t partition_count, replica_count;
    int32_t *brokers; /* Each partition's replicas in turn, the preferred leader first. */
};

static inline int32_t *placement_replicas(const struct placement *placement, int32_t partition) {
    return placement->brokers + (size_t)partition * (size_t)placement->replica_count;
}

static inline struct placement placement_new(struct arena *arena, int32_t partition_count,
                                             int32_t replica_count) {
    size_t count = (size_t)partition_count * (size_t)replica_count;
    return (struct placement){partition_count, replica_count, ARENA_ARRAY(arena, int32_t, count)};
}
