/* server/hosting.h: makes this broker's partitions match the metadata: opens those that it has been
 * given, passes on leadership and settings, removes those that are gone, replaces those that are
 * damaged, tries again those that lacked room, and works out what the controller should hear of
 * them. */
#pragma once

#include "server/folder_moves.h"
#include "server/view.h"

struct hosting {
    struct partition_folders *folders;
    struct partition_services *services;
    int recovery_threads;
    _Atomic int64_t size_bytes; /* Of all its partitions at the last upkeep, or -1. */

    /* The rest starts zeroed. */
    struct folder_moves *moves; /* From the first view on. */
    atomic_bool has_met_fault;  /* Some partition has, since server/replica_watch.h last looked. */
    atomic_bool awaits_room;    /* Some partition could not be opened for want of it. */
    atomic_bool wants_sweep;    /* The next view looks at every partition. */
};

/* Worker, one at a time. The view of `image`, at a cost that follows its difference from `before`.
 * The partitions that the two share change at once. */
const struct view *hosting_advance(struct hosting *hosting, const struct view *before,
                                   const struct image *image);
