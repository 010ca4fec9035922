/* replica/follower.h: what a replica decides while it follows.
 *
 * It never cuts its log of its own accord. Each fetch names the epoch of its last batch, and a
 * leader that has less of that epoch says where it ends. The follower cuts back to what the two may
 * share, and asks again, until they agree (KIP-101, KIP-279). */
#pragma once

#include "replica/replica.h"

/* What to ask of that broker. False if it is not the leader, or the replica must wait: for a cut,
 * or for its disk, since a fetch tells the leader that all before it is stored. */
bool follower_next_fetch(const struct replica *replica, const struct replica_log *log,
                         int32_t leader_id, int64_t broker_epoch, struct replica_fetch *fetch);

/* Whether a batch in the reply to that fetch may be copied; if not, neither may those after it. One
 * from a later epoch was written after the leader checked the fetch (KAFKA-18723). */
bool follower_may_copy(const struct replica_fetch *fetch, int32_t batch_epoch);

enum follower_action {
    FOLLOWER_IGNORE,   /* The reply is to a fetch that no longer holds. */
    FOLLOWER_BACK_OFF, /* Ask again after a pause. */
    FOLLOWER_COPY,     /* Append the batches, if any, and call follower_copied(). */
    /* The three cuts. Nothing else may change the log or the metadata until follower_cut_ended().
     */
    FOLLOWER_TRUNCATE,         /* Remove every batch that ends at or above the offset. */
    FOLLOWER_START_AFRESH,     /* Remove everything, and go on from the offset. */
    FOLLOWER_START_AFTER_TIER, /* The same, but take what precedes the offset from the tier. */
};

struct follower_step {
    enum follower_action action;
    int64_t offset;
};

/* In any role. `first_offset` is the base offset of the first batch that may be copied, or -1. */
struct follower_step follower_judge_reply(const struct replica *replica,
                                          const struct replica_log *log,
                                          const struct replica_fetch *fetch,
                                          const struct replica_reply *reply, int64_t first_offset);

/* With the log as it is after the append. Returns the offset to which its start should rise. */
int64_t follower_copied(struct replica *replica, const struct replica_log *log,
                        const struct replica_reply *reply);

/* Before and after a cut that follower_judge_reply() has just asked for, even one that failed. */
void follower_cut_begins(struct replica *replica, const struct replica_reply *reply,
                         struct follower_step step);
void follower_cut_ended(struct replica *replica, const struct replica_log *log);
