/* server/partition_tier.h: what server/tiering does to a partition. server/partition.h explains
 * threads and errors. */
#pragma once

#include "log/tiering.h"
#include "server/partition.h"
#include "tier/metadata/remote_log.h"

/* The waiter is woken when the partition comes to need partition_restore(). NULL ends that. */
void partition_watch_tier(struct partition *partition, struct waiter *waiter);

/* How a partition stood at one moment. */
struct partition_survey {
    struct remote_partition identity; /* It lasts as long as the partition. */
    enum log_tiering tiering;
    bool is_leader, needs_restoring;
    int32_t leader_epoch;
    int64_t last_stable_offset;
    int64_t tiered_end_offset; /* As log_tiered_end_offset(). */
    struct log_outline outline;
};

/* False for one that is offline or retired. */
bool partition_survey(struct partition *partition, struct arena *arena,
                      struct partition_survey *survey);

/* Each of the following does nothing if the log has been cut since the survey. */

/* As log_note_tiered(); gives the sizes of what lies beyond. */
struct log_sizes partition_note_tiered(struct partition *partition,
                                       const struct partition_survey *survey, int64_t end_offset);
/* As log_find_closed(), below the last stable offset. It logs a failure. */
MUST_USE bool partition_find_closed(struct partition *partition,
                                    const struct partition_survey *survey, int64_t offset,
                                    struct closed_segment *closed, struct err *err);
/* Worker. As log_list_aborts(). It logs a fault of the disk. */
MUST_USE bool partition_list_aborts(struct partition *partition,
                                    const struct partition_survey *survey,
                                    struct closed_segment *closed, struct err *err);
/* A closed segment has turned out to be damaged, as `err` says. */
void partition_note_damage(struct partition *partition, const struct partition_survey *survey,
                           struct err *err);
/* Worker. Raises the start offset, and makes that durable. Fails if its leadership has changed. */
MUST_USE bool partition_expire(struct partition *partition, const struct partition_survey *survey,
                               int64_t start_offset, struct err *err);

/* Worker, which waits for the store. Has the log go on from the tier: a follower's from where its
 * leader has said, and an empty leader's from the end of what earlier ones have copied. */
MUST_USE bool partition_restore(struct partition *partition, struct err *err);
