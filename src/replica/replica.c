#include "replica/replica.h"

#include "replica/leadership.h"

void replica_init(struct replica *replica, int64_t high_watermark) {
    *replica = (struct replica){
        .broker_id = NO_BROKER,
        .leader_id = NO_BROKER,
        .leader_epoch = NO_EPOCH,
        .partition_epoch = NO_EPOCH,
        .high_watermark = high_watermark,
    };
}

void replica_free(struct replica *replica) { leadership_end(replica); }

static enum replica_role role_in(const struct partition_state *state, int32_t broker_id) {
    if (state->leader == broker_id)
        return REPLICA_LEADER;
    bool follows = state->leader != NO_BROKER &&
                   brokers_include(state->replicas, state->replica_count, broker_id) &&
                   !brokers_include(state->offline, state->offline_count, broker_id);
    return follows ? REPLICA_FOLLOWER : REPLICA_IDLE;
}

void replica_set_state(struct replica *replica, const struct partition_state *state,
                       const struct replica_settings *settings, const struct replica_log *log,
                       int64_t now_ms) {
    ASSERT(!replica->is_cutting);
    enum replica_role role = role_in(state, settings->broker_id);
    if (role != replica->role || state->leader_epoch != replica->leader_epoch) {
        leadership_end(replica);
        replica->epoch_start_offset = log->end_offset;
        replica->leader_start_offset = 0;
    }
    /* Whatever became of a proposal, it cannot be accepted from now on. */
    if (state->partition_epoch != replica->partition_epoch)
        replica->has_proposal = false;
    replica->role = role;
    replica->broker_id = settings->broker_id;
    replica->leader_id = state->leader;
    replica->leader_epoch = state->leader_epoch;
    replica->partition_epoch = state->partition_epoch;
    if (role == REPLICA_LEADER)
        leadership_update(replica, state, settings, log, now_ms);
}

void replica_start_after_tier(struct replica *replica, const struct replica_log *log) {
    replica->high_watermark = replica->epoch_start_offset = log->end_offset;
    replica->leader_start_offset = 0;
}

bool replica_check_epoch(const struct replica *replica, int32_t leader_epoch, struct err *err) {
    if (leader_epoch == NO_EPOCH || leader_epoch == replica->leader_epoch)
        return true;
    return fail(err,
                leader_epoch < replica->leader_epoch ? FENCED_LEADER_EPOCH : UNKNOWN_LEADER_EPOCH,
                "the partition's leader epoch is %d, not %d", replica->leader_epoch, leader_epoch);
}

bool replica_check_leader(const struct replica *replica, int32_t leader_epoch, struct err *err) {
    return replica_check_epoch(replica, leader_epoch, err) &&
           (replica->role == REPLICA_LEADER ||
            fail(err, NOT_LEADER_OR_FOLLOWER, "this broker does not lead the partition"));
}
