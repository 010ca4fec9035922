/* tier/restore.h: what an empty replica needs in order to go on from the tier, and not copy what is
 * there. Both block. Free a history's producers; its epochs are in the arena. */
#pragma once

#include "tier/lineage.h"
#include "tier/tier.h"

/* Where a leader tells a follower to go on from. */
struct resume_point {
    int64_t start_offset; /* The partition's. */
    int64_t offset;
    int32_t last_epoch; /* Of the record before it. */
};

/* For a follower. */
MUST_USE bool tier_restore_at(struct tier *tier, struct remote_partition partition,
                              struct resume_point point, struct arena *arena,
                              struct log_history *history, struct err *err);
/* For a leader that has nothing: all that earlier leaders have copied. It ends at 0 if that is
 * nothing. */
MUST_USE bool tier_restore_latest(struct tier *tier, struct remote_partition partition,
                                  int32_t leader_epoch, struct arena *arena,
                                  struct log_history *history, struct err *err);
