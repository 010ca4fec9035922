/* replica/leader.h: what a replica decides while it leads. Any call that takes a replica which is
 * not const may raise the high watermark.
 *
 * The high watermark is the least end offset of the in-sync set, which only the controller changes.
 * While a proposal is pending it waits for the old and the new members alike, since either set may
 * be the one from which the next leader is elected. While the set is below min.insync.replicas it
 * stands still, so that the replicas that left last hold all that is committed (KIP-966). */
#pragma once

#include "replica/replica.h"

/* NULL if that broker has no replica, or this one does not lead. */
struct follower_state *leader_find_follower(const struct replica *replica, int32_t id);

/* Writes */

/* Before an append. Fails as replica_check_leader() does, or with NOT_ENOUGH_REPLICAS. */
MUST_USE bool leader_check_write(const struct replica *replica, int32_t leader_epoch,
                                 bool wants_all_acks, struct err *err);
/* After an append, when the log used to end at `previous_end_offset`. */
void leader_appended(struct replica *replica, const struct replica_log *log,
                     int64_t previous_end_offset, int64_t now_ms);
/* After the log's stored offset has risen. Does nothing unless the replica leads. */
void leader_stored(struct replica *replica, const struct replica_log *log);

struct replica_write {
    int32_t leader_epoch; /* In which it was appended, or found to be a duplicate. */
    bool wants_all_acks;
    int64_t end_offset;
};

enum write_fate { WRITE_PENDING, WRITE_ACKNOWLEDGED, WRITE_FAILED };

/* In any role. A write that has failed may be committed all the same. It fails with
 * NOT_LEADER_OR_FOLLOWER or NOT_ENOUGH_REPLICAS_AFTER_APPEND. */
enum write_fate leader_judge_write(const struct replica *replica, const struct replica_log *log,
                                   const struct replica_write *write, struct err *err);

/* Reads */

/* Whether the high watermark is known to be no lower than any that an earlier leader had. */
bool leader_has_current_watermark(const struct replica *replica);
/* The least start offset of the replicas that could be elected. */
int64_t leader_low_watermark(const struct replica *replica, const struct replica_log *log);

/* Checks the place of a reader whose last batch was of `last_epoch`, or NO_EPOCH. If it holds
 * records that this log does not, `diverging` says where its epoch ends here (KIP-279); else it is
 * NO_EPOCH_BOUND. Fails with OFFSET_OUT_OF_RANGE. */
MUST_USE bool leader_check_position(const struct replica_log *log, int64_t offset,
                                    int32_t last_epoch, struct epoch_bound *diverging,
                                    struct err *err);

/* In any role. Notes a follower's progress and fills in the reply, whose offsets are there on a
 * failure too. If it succeeds and the follower has not diverged, the caller adds batches from the
 * fetch's offset up to the log's end. It may be called again for a fetch that has waited. */
MUST_USE bool leader_take_fetch(struct replica *replica, const struct replica_log *log,
                                const struct replica_fetch *fetch, int64_t now_ms,
                                struct replica_reply *reply, struct err *err);

enum follower_standing {
    FOLLOWER_IN_SYNC,
    FOLLOWER_CLOSE, /* It keeps up, and leader_review() may let it in. */
    FOLLOWER_BEHIND,
};

enum follower_standing leader_rate_follower(const struct replica *replica,
                                            const struct replica_log *log, int32_t broker_id,
                                            int64_t now_ms);

/* Where a consumer is, and how it reaches brokers. */
struct consumer_place {
    const struct image *image;
    const char *rack, *listener;
};

/* The follower in the consumer's rack that it should read from, or NO_BROKER to stay (KIP-392). */
int32_t leader_choose_read_replica(const struct replica *replica,
                                   const struct consumer_place *place, int64_t offset);

/* The in-sync set */

/* In any role. Considers who should be in sync, and returns whether a proposal is pending. Call it
 * when a follower is close, when the partition's or a broker's metadata has changed, and a few
 * times in each replica.lag.time.max.ms.
 *
 * A proposal is for the replica's leader epoch and partition epoch, and ends only when the metadata
 * moves one of them: no answer could rule out that another copy is yet accepted. So the controller
 * raises the partition epoch when it refuses, too. It may be sent any number of times. */
bool leader_review(struct replica *replica, const struct replica_log *log,
                   const struct image *image, int64_t now_ms);

struct proposed_member {
    int32_t broker_id;
    int64_t broker_epoch; /* -1 for the leader, and for a member that has yet to fetch. */
};

/* Lists the pending proposal, and returns its size. There must be room for every replica. */
int32_t leader_list_proposal(const struct replica *replica, struct proposed_member *members);
