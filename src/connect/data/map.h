/* connect/data/map.h: makes maps whose entries are in the order in which Java would visit them,
 * since that is the order in which Kafka's converters write them.
 *
 * Each takes `count` keys and values in the order of their insertion, and may change that array. A
 * repeated key keeps its first place and takes its last value. Time is n log n for any keys. */
#pragma once

#include "connect/data/schema.h"

/* The capacity of `new HashMap<>()`. */
enum { MAP_DEFAULT_CAPACITY = 16 };

/* That of `new HashMap<>(other)` in Java 17. */
static inline size_t map_capacity_of_copy(size_t count) {
    return count > 0 ? count * 4 / 3 + 1 : MAP_DEFAULT_CAPACITY;
}

/* As `new HashMap<>(capacity)`. */
klamm_value map_hashed(klamm_value *items, size_t count, size_t capacity, struct arena *arena);
/* As `new LinkedHashMap<>()`. */
klamm_value map_linked(klamm_value *items, size_t count, struct arena *arena);
