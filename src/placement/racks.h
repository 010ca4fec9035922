/* placement/racks.h: brokers' racks as small numbers. All that name none are in one rack. */
#pragma once

#include "base/arena.h"

struct racks {
    int32_t count;
    const char **names; /* Sorted, with any null one first. */
    int32_t *of_broker; /* By the broker's place in the list that was given. */
};

struct racks racks_number(const char *const *rack_of_each_broker, int32_t broker_count,
                          struct arena *arena);

/* The most replicas that one rack must hold when a partition's are spread evenly over racks with
 * these numbers of brokers. They must have enough in all. */
int32_t racks_even_share(const int32_t *sizes, int32_t rack_count, int32_t replica_count);
