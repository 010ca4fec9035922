/* client/partitioner.h: sends a key to the partition that Java's producer would. */
#pragma once

#include "base/bytes.h"

/* Austin Appleby's MurmurHash2, with Kafka's seed. */
uint32_t murmur2(struct bytes bytes);

static inline int32_t partition_of_key(struct bytes key, int32_t partition_count) {
    return (int32_t)(murmur2(key) & INT32_MAX) % partition_count;
}
