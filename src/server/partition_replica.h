/* server/partition_replica.h: what server/replication does to a partition: copying its leader's
 * log, and keeping its in-sync set. server/partition.h explains threads and errors. */
#pragma once

#include "server/change_set.h"
#include "server/partition.h"

/* Leading */

/* The mark is raised by whatever a follower should hear of. */
void partition_add_mark(struct partition *partition, struct change_mark *mark);
void partition_remove_mark(struct partition *partition, struct change_mark *mark);

/* As leader_review(), if `state`, which is of that image, is as new as what the partition has. */
bool partition_review(struct partition *partition, const struct image *image,
                      const struct partition_state *state, int64_t now_ms);

struct partition_proposal {
    int32_t leader_epoch, partition_epoch;
    struct proposed_member *members;
    int32_t member_count;
};

/* False if none is pending. */
bool partition_get_proposal(struct partition *partition, struct arena *arena,
                            struct partition_proposal *proposal);

/* Following */

/* How `skips_tiered` is sent: as this last epoch, in place of NO_EPOCH. */
enum { NO_EPOCH_SKIPPING_TIERED = -2 };

/* As follower_next_fetch(), and false for a partition that is offline or retired. */
bool partition_next_fetch(struct partition *partition, int32_t leader_id, int64_t broker_epoch,
                          struct replica_fetch *fetch);

struct fetched {
    struct replica_fetch fetch;
    struct replica_reply reply;

    /* partition_copy() sets these. */
    int64_t first_offset;
    bool is_level; /* The log has reached the leader's high watermark. */
};

enum copy_result {
    COPY_DONE,
    COPY_NEEDS_WORKER, /* Call partition_finish_copy(). */
    COPY_FAILED,
};

/* Takes in the leader's reply: checks the batches, which it borrows, and appends them. */
enum copy_result partition_copy(struct partition *partition, struct fetched *fetched,
                                struct bytes batches, struct err *err);
/* Worker. Cuts the log, or flushes it, as the reply requires. */
MUST_USE bool partition_finish_copy(struct partition *partition, const struct fetched *fetched,
                                    struct err *err);
