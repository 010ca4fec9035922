/* server/hosting.h: makes this broker's partitions match the metadata: opens those that it has been
 * given, passes on leadership and settings, and removes those of deleted topics. */
#pragma once

#include "server/partition_folders.h"
#include "server/partition_upkeep.h"
#include "server/view.h"

struct hosting {
    struct partition_folders *folders;
    struct partition_services *services;
    int recovery_threads;
};

/* Worker, one at a time. The view of `image`, at a cost that follows its difference from `before`.
 * The partitions that the two share change at once. */
const struct view *hosting_advance(struct hosting *hosting, const struct view *before,
                                   const struct image *image);
