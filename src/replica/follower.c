#include "replica/follower.h"

static bool is_empty(const struct replica_log *log) {
    return log->last_epoch == NO_EPOCH || log->start_offset == log->end_offset;
}

/* The leader's log may start in the middle of a batch. An empty one then begins with that batch,
 * but can ask for it only by an offset that the leader has. */
static int64_t next_offset(const struct replica *replica, const struct replica_log *log) {
    return log->last_epoch == NO_EPOCH ? MAX(log->end_offset, replica->leader_start_offset)
                                       : log->end_offset;
}

bool follower_next_fetch(const struct replica *replica, const struct replica_log *log,
                         int32_t leader_id, int64_t broker_epoch, struct replica_fetch *fetch) {
    if (replica->role != REPLICA_FOLLOWER || replica->leader_id != leader_id ||
        replica->is_cutting || log->stored_offset < log->end_offset)
        return false;
    *fetch = (struct replica_fetch){
        .broker_id = replica->broker_id,
        .broker_epoch = broker_epoch,
        .leader_epoch = replica->leader_epoch,
        .last_epoch = log->last_epoch,
        .offset = next_offset(replica, log),
        .start_offset = log->start_offset,
        .high_watermark = replica->high_watermark,
    };
    return true;
}

bool follower_may_copy(const struct replica_fetch *fetch, int32_t batch_epoch) {
    return batch_epoch <= fetch->leader_epoch;
}

/* If this log lacks the leader's epoch, an older one is found, and the next fetch tries that. */
static struct follower_step judge_divergence(const struct replica_log *log,
                                             struct epoch_bound leaders) {
    struct epoch_bound own = log->find_epoch(log->context, leaders.epoch);
    int64_t offset = MIN(own.end_offset, leaders.end_offset);
    if (own.epoch != NO_EPOCH && offset < log->end_offset)
        return (struct follower_step){FOLLOWER_TRUNCATE, offset};
    if (is_empty(log)) /* It differs only in the epoch of records that it has deleted. */
        return (struct follower_step){FOLLOWER_START_AFRESH,
                                      MIN(log->end_offset, leaders.end_offset)};
    return (struct follower_step){FOLLOWER_BACK_OFF};
}

struct follower_step follower_judge_reply(const struct replica *replica,
                                          const struct replica_log *log,
                                          const struct replica_fetch *fetch,
                                          const struct replica_reply *reply, int64_t first_offset) {
    if (replica->role != REPLICA_FOLLOWER || replica->is_cutting ||
        fetch->leader_epoch != replica->leader_epoch || fetch->last_epoch != log->last_epoch ||
        fetch->offset != next_offset(replica, log))
        return (struct follower_step){FOLLOWER_IGNORE};
    /* Either way nothing is given up that the leader has. */
    if (reply->code == OFFSET_OUT_OF_RANGE && reply->start_offset >= 0 &&
        (fetch->offset < reply->start_offset || is_empty(log)))
        return (struct follower_step){FOLLOWER_START_AFRESH, reply->start_offset};
    if (reply->code == OFFSET_MOVED_TO_TIERED_STORAGE && reply->start_offset >= 0 &&
        reply->diverging.end_offset > MAX(fetch->offset, reply->start_offset))
        return (struct follower_step){FOLLOWER_START_AFTER_TIER, reply->diverging.end_offset};
    if (reply->code != NO_ERROR)
        return (struct follower_step){FOLLOWER_BACK_OFF};
    if (reply->diverging.end_offset >= 0)
        return judge_divergence(log, reply->diverging);
    if (first_offset >= 0 && first_offset < log->end_offset && is_empty(log))
        return (struct follower_step){FOLLOWER_START_AFRESH, first_offset};
    return (struct follower_step){FOLLOWER_COPY};
}

int64_t follower_copied(struct replica *replica, const struct replica_log *log,
                        const struct replica_reply *reply) {
    ASSERT(replica->role == REPLICA_FOLLOWER);
    replica->high_watermark =
        MAX(replica->high_watermark, MIN(reply->high_watermark, log->end_offset));
    return MAX(log->start_offset, MIN(reply->start_offset, replica->high_watermark));
}

void follower_cut_begins(struct replica *replica, const struct replica_reply *reply,
                         struct follower_step step) {
    ASSERT(replica->role == REPLICA_FOLLOWER && !replica->is_cutting);
    replica->is_cutting = true;
    replica->leader_start_offset = step.action == FOLLOWER_START_AFRESH ? reply->start_offset : 0;
    replica->high_watermark = MIN(replica->high_watermark, step.offset);
}

void follower_cut_ended(struct replica *replica, const struct replica_log *log) {
    replica->is_cutting = false;
    replica->high_watermark = MAX(MIN(replica->high_watermark, log->end_offset),
                                  MAX(log->start_offset, log->local_start_offset));
}
