/* txn/partitions.h: lists of a transaction's partitions. */
#pragma once

#include "base/arena.h"
#include "metadata/image.h"

struct txn_partition {
    const char *topic;
    int32_t index;
};

/* NULL if the cluster has no such partition. */
const struct partition_state *txn_partition_find(struct txn_partition partition,
                                                 const struct image *image);

int txn_partition_compare(const void *a, const void *b);
/* Sorts them and drops repeats. Returns how many are left. */
int32_t txn_partitions_sort(struct txn_partition *partitions, int32_t count);

/* Messages list partitions by topic. This is how many in a row, of at least one, have the first's.
 */
int32_t txn_partitions_of_topic(const struct txn_partition *partitions, int32_t count);
NEVER_NULL int32_t *txn_partitions_indexes(const struct txn_partition *partitions, int32_t count,
                                           struct arena *arena);

/* The bytes that a copy takes, names included; and that copy, in such memory. */
size_t txn_partitions_size(const struct txn_partition *partitions, int32_t count);
struct txn_partition *txn_partitions_copy(const struct txn_partition *partitions, int32_t count,
                                          void *memory);
