/* group/assignors/balance.h: how many partitions each member should have. When subscriptions
 * differ, the group falls into blocks. An assignment is as even as can be exactly if each partition
 * stays within its block, and the members of a block differ by at most one. */
#pragma once

#include "base/arena.h"
#include "group/assignors/assignor.h"

struct block {
    int32_t quota;     /* What each member has at least. */
    int32_t remainder; /* How many have one more. */
};

/* Topics that the same subscriptions name are alike, and make one bundle. */
struct bundle {
    int32_t partition_count;
    int32_t block;
};

struct balance {
    struct block *blocks;
    struct bundle *bundles;
    int32_t block_count, bundle_count;
    int32_t *topic_bundles;                   /* By topic. */
    int32_t *subscription_blocks;             /* By subscription. */
    struct number_list *subscription_bundles; /* Likewise, in no order. */
};

struct balance balance_find(const struct assignment_problem *problem, struct arena *arena);
