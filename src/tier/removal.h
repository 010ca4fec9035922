/* tier/removal.h: deletes tiered segments, and makes the store and the catalog agree. Each step may
 * be repeated, so whoever comes after a crash finishes the work.
 * Threads: a worker's, and one at a time for a partition. */
#pragma once

#include "tier/lineage.h"
#include "tier/tier.h"

/* Which of a partition's segments may go, beside those whose deletion has begun. */
struct doom {
    int64_t start_offset; /* Those that end below it. */
    /* Unfinished ones that end below it. Another leader may be about to finish one, and others to
     * delete their own copies on the strength of that; so one goes only once its offsets are
     * covered.
     */
    int64_t covered_offset;
    int64_t event_ms; /* Any whose last record is older. */
    /* None with a later epoch. A deposed leader's offsets say nothing of its successor's. */
    int32_t leader_epoch;
};

bool doom_has_any(struct doom doom, const struct remote_log *remote);
/* Deletes some of them; `has_more` tells if any are left. */
MUST_USE bool tier_remove(struct tier *tier, struct remote_partition partition,
                          const struct remote_log *remote, struct doom doom, bool *has_more,
                          struct err *err);

/* Lists a partition's objects. A segment with its batches and a manifest is whole, and is finished
 * in the catalog if that lacks it. What else the catalog does not know of is deleted. */
MUST_USE bool tier_sweep_partition(struct tier *tier, struct remote_partition partition,
                                   struct err *err);
/* For a topic that committed metadata says is deleted: removes all that the catalog or the store
 * has. */
MUST_USE bool tier_purge_topic(struct tier *tier, struct uuid topic_id, struct err *err);
