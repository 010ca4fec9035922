#include "replica/leader.h"

#include "base/text.h"
#include "replica/leadership.h"

#include <inttypes.h>

#define NEVER_MS INT64_MIN

#define EACH_FOLLOWER(replica, follower)                                                           \
    for (struct follower_state * (follower) = (replica)->followers;                                \
         (follower) && (follower) < (replica)->followers + (replica)->follower_count;              \
         (follower)++)

struct follower_state *leader_find_follower(const struct replica *replica, int32_t id) {
    EACH_FOLLOWER(replica, follower) {
        if (follower->id == id)
            return follower;
    }
    return NULL;
}

static bool may_be_elected(const struct replica *replica, const struct follower_state *follower) {
    return follower->is_in_sync || (replica->has_proposal && follower->is_proposed);
}

static bool holds_watermark(const struct replica *replica, const struct follower_state *follower) {
    return may_be_elected(replica, follower) || follower->is_awaited;
}

static bool lacks_replicas(const struct replica *replica) {
    return replica->in_sync_count < replica->min_in_sync_count;
}

static void advance_watermark(struct replica *replica, const struct replica_log *log) {
    if (lacks_replicas(replica))
        return;
    int64_t offset = log->stored_offset;
    EACH_FOLLOWER(replica, follower) {
        if (holds_watermark(replica, follower))
            offset = MIN(offset, follower->end_offset);
    }
    replica->high_watermark = MAX(replica->high_watermark, offset);
}

/* It has to show afresh that it keeps up. Else the high watermark would wait for all that it has
 * missed, and no throttle would hold it. */
static void forget_pace(struct follower_state *follower) {
    follower->caught_up_ms = NEVER_MS;
    follower->leader_end_at_fetch = INT64_MAX;
    follower->is_awaited = false;
}

/* Leadership */

static struct follower_state follower_from(const struct replica *replica,
                                           const struct partition_state *state, int32_t id,
                                           int64_t now_ms) {
    const struct follower_state *known = leader_find_follower(replica, id);
    struct follower_state follower = {
        .id = id, .broker_epoch = -1, .start_offset = -1, .end_offset = -1};
    if (known)
        follower = *known;
    bool is_in_sync = brokers_include(state->isr, state->isr_count, id);
    if (!known || is_in_sync != follower.is_in_sync)
        forget_pace(&follower);
    if (is_in_sync && !follower.is_in_sync)
        follower.caught_up_ms = now_ms;
    follower.is_in_sync = is_in_sync;
    follower.is_in_elr = brokers_include(state->elr, state->elr_count, id);
    follower.is_offline = brokers_include(state->offline, state->offline_count, id);
    return follower;
}

void leadership_update(struct replica *replica, const struct partition_state *state,
                       const struct replica_settings *settings, const struct replica_log *log,
                       int64_t now_ms) {
    struct follower_state *followers = NULL;
    int32_t count = 0;
    if (state->replica_count > 1) {
        followers = NEW_ARRAY(struct follower_state, state->replica_count - 1);
        for (int32_t i = 0; i < state->replica_count && count < state->replica_count - 1; i++)
            if (state->replicas[i] != replica->broker_id)
                followers[count++] = follower_from(replica, state, state->replicas[i], now_ms);
    }
    free(replica->followers);
    replica->followers = followers;
    replica->follower_count = count;
    replica->in_sync_count = state->isr_count;
    replica->min_in_sync_count = MIN(settings->min_insync_replicas, state->replica_count);
    replica->max_lag_ms = settings->max_lag_ms;
    advance_watermark(replica, log);
}

void leadership_end(struct replica *replica) {
    free(replica->followers);
    replica->followers = NULL;
    replica->follower_count = 0;
    replica->has_proposal = false;
}

/* Writes */

bool leader_check_write(const struct replica *replica, int32_t leader_epoch, bool wants_all_acks,
                        struct err *err) {
    if (!replica_check_leader(replica, leader_epoch, err))
        return false;
    if (wants_all_acks && lacks_replicas(replica))
        return fail(err, NOT_ENOUGH_REPLICAS,
                    "the partition has %d in sync, but min.insync.replicas asks for %d",
                    replica->in_sync_count, replica->min_in_sync_count);
    return true;
}

/* A follower of an idle partition is not heard from, so its lag counts from the next append. */
void leader_appended(struct replica *replica, const struct replica_log *log,
                     int64_t previous_end_offset, int64_t now_ms) {
    ASSERT(replica->role == REPLICA_LEADER);
    EACH_FOLLOWER(replica, follower) {
        if (follower->end_offset == previous_end_offset && holds_watermark(replica, follower))
            follower->caught_up_ms = now_ms;
    }
    advance_watermark(replica, log);
}

void leader_stored(struct replica *replica, const struct replica_log *log) {
    if (replica->role == REPLICA_LEADER)
        advance_watermark(replica, log);
}

enum write_fate leader_judge_write(const struct replica *replica, const struct replica_log *log,
                                   const struct replica_write *write, struct err *err) {
    /* In another epoch its offsets may have been cut off, and hold other records. */
    if (replica->role != REPLICA_LEADER || replica->leader_epoch != write->leader_epoch) {
        fail(err, NOT_LEADER_OR_FOLLOWER, "leader epoch %d ended before the write was committed",
             write->leader_epoch);
        return WRITE_FAILED;
    }
    if ((write->wants_all_acks ? replica->high_watermark : log->stored_offset) >= write->end_offset)
        return WRITE_ACKNOWLEDGED;
    if (!write->wants_all_acks || !lacks_replicas(replica))
        return WRITE_PENDING;
    fail(err, NOT_ENOUGH_REPLICAS_AFTER_APPEND,
         "the partition has %d in sync since the write, but min.insync.replicas asks for %d",
         replica->in_sync_count, replica->min_in_sync_count);
    return WRITE_FAILED;
}

/* Reads */

bool leader_has_current_watermark(const struct replica *replica) {
    return replica->high_watermark >= replica->epoch_start_offset;
}

int64_t leader_low_watermark(const struct replica *replica, const struct replica_log *log) {
    int64_t offset = log->start_offset;
    EACH_FOLLOWER(replica, follower) {
        if (may_be_elected(replica, follower) || follower->is_in_elr)
            offset = MIN(offset, follower->start_offset);
    }
    return offset;
}

bool leader_check_position(const struct replica_log *log, int64_t offset, int32_t last_epoch,
                           struct epoch_bound *diverging, struct err *err) {
    *diverging = NO_EPOCH_BOUND;
    if (last_epoch != NO_EPOCH && offset >= log->start_offset) {
        struct epoch_bound bound = log->find_epoch(log->context, last_epoch);
        if (bound.epoch == NO_EPOCH)
            return fail(err, OFFSET_OUT_OF_RANGE, "the log has no epoch %d", last_epoch);
        if (bound.epoch < last_epoch || bound.end_offset < offset) {
            *diverging = bound;
            return true;
        }
    }
    if (offset < log->start_offset || offset > log->end_offset)
        return fail(err, OFFSET_OUT_OF_RANGE,
                    "offset %" PRId64 " is outside the log, which runs from %" PRId64
                    " to %" PRId64,
                    offset, log->start_offset, log->end_offset);
    return true;
}

/* Under steady writes a follower is never level when it fetches. It is enough that it has what the
 * leader had at its previous fetch. */
static void note_progress(struct follower_state *follower, const struct replica_log *log,
                          const struct replica_fetch *fetch, int64_t now_ms) {
    if (fetch->broker_epoch != follower->broker_epoch && !follower->is_in_sync)
        forget_pace(follower);
    if (fetch->offset == log->end_offset)
        follower->caught_up_ms = MAX(follower->caught_up_ms, now_ms);
    else if (fetch->offset >= follower->leader_end_at_fetch)
        follower->caught_up_ms = MAX(follower->caught_up_ms, follower->fetched_ms);
    follower->broker_epoch = fetch->broker_epoch;
    follower->start_offset = fetch->start_offset;
    follower->end_offset = fetch->offset;
    follower->fetched_ms = now_ms;
    follower->leader_end_at_fetch = log->end_offset;
}

bool leader_take_fetch(struct replica *replica, const struct replica_log *log,
                       const struct replica_fetch *fetch, int64_t now_ms,
                       struct replica_reply *reply, struct err *err) {
    *reply = (struct replica_reply){NO_ERROR, NO_EPOCH_BOUND, replica->high_watermark,
                                    log->start_offset};
    struct follower_state *follower = leader_find_follower(replica, fetch->broker_id);
    bool ok = replica_check_leader(replica, fetch->leader_epoch, err);
    if (ok && fetch->leader_epoch == NO_EPOCH)
        ok = fail(err, FENCED_LEADER_EPOCH, "a follower must name the leader epoch");
    else if (ok && (!follower || follower->is_offline))
        ok = fail(err, UNKNOWN_LEADER_EPOCH, "broker %d is not a follower", fetch->broker_id);
    else if (ok && fetch->broker_epoch < follower->broker_epoch)
        ok = fail(err, NOT_LEADER_OR_FOLLOWER, "broker %d has restarted since", fetch->broker_id);
    if (!ok ||
        !leader_check_position(log, fetch->offset, fetch->last_epoch, &reply->diverging, err)) {
        reply->code = err->code;
        return false;
    }
    if (reply->diverging.end_offset < 0) {
        note_progress(follower, log, fetch, now_ms);
        advance_watermark(replica, log);
        reply->high_watermark = replica->high_watermark;
    }
    return true;
}

static bool keeps_up(const struct replica *replica, const struct follower_state *follower,
                     const struct replica_log *log, int64_t now_ms) {
    return follower->end_offset == log->end_offset ||
           add_saturating(follower->caught_up_ms, replica->max_lag_ms) >= MAX(now_ms, 0);
}

/* Short of the epoch's start it may lack what an earlier leader committed, whatever this one's high
 * watermark says. */
static bool is_close(const struct replica *replica, const struct follower_state *follower,
                     const struct replica_log *log, int64_t now_ms) {
    return follower->end_offset >= replica->epoch_start_offset &&
           keeps_up(replica, follower, log, now_ms);
}

enum follower_standing leader_rate_follower(const struct replica *replica,
                                            const struct replica_log *log, int32_t broker_id,
                                            int64_t now_ms) {
    const struct follower_state *follower = leader_find_follower(replica, broker_id);
    if (follower && may_be_elected(replica, follower))
        return FOLLOWER_IN_SYNC;
    return follower && is_close(replica, follower, log, now_ms) ? FOLLOWER_CLOSE : FOLLOWER_BEHIND;
}

static bool is_in_rack(const struct consumer_place *place, int32_t broker_id) {
    const struct broker_state *broker = image_find_broker(place->image, broker_id);
    return broker && !broker->is_fenced && broker->rack && text_equal(broker->rack, place->rack) &&
           broker_find_endpoint(broker, place->listener);
}

static bool is_better_to_read(const struct follower_state *a, const struct follower_state *b) {
    if (a->end_offset != b->end_offset)
        return a->end_offset > b->end_offset;
    return a->caught_up_ms != b->caught_up_ms ? a->caught_up_ms > b->caught_up_ms : a->id > b->id;
}

int32_t leader_choose_read_replica(const struct replica *replica,
                                   const struct consumer_place *place, int64_t offset) {
    if (replica->follower_count == 0 || is_in_rack(place, replica->broker_id))
        return NO_BROKER;
    const struct follower_state *best = NULL;
    EACH_FOLLOWER(replica, follower) {
        if (follower->is_in_sync && follower->start_offset <= offset &&
            offset <= follower->end_offset && is_in_rack(place, follower->id) &&
            (!best || is_better_to_read(follower, best)))
            best = follower;
    }
    return best ? best->id : NO_BROKER;
}

/* The in-sync set */

/* What is known of its log came from one run of its broker, and is void after that (KIP-903). */
static bool is_eligible(const struct follower_state *follower, const struct image *image) {
    const struct broker_state *broker = image_find_broker(image, follower->id);
    return broker && !broker->is_fenced && broker->epoch == follower->broker_epoch &&
           !follower->is_offline;
}

/* A newcomer must also have dropped what was deleted, or that would return with its election. */
static bool belongs_in_sync(const struct replica *replica, const struct follower_state *follower,
                            const struct replica_log *log, int64_t now_ms) {
    if (follower->is_in_sync)
        return keeps_up(replica, follower, log, now_ms);
    return follower->is_awaited && follower->end_offset >= replica->high_watermark &&
           follower->start_offset >= log->start_offset;
}

bool leader_review(struct replica *replica, const struct replica_log *log,
                   const struct image *image, int64_t now_ms) {
    if (replica->role != REPLICA_LEADER)
        return false;
    bool may_propose = !replica->has_proposal;
    EACH_FOLLOWER(replica, follower) {
        follower->is_awaited = !follower->is_in_sync && is_close(replica, follower, log, now_ms) &&
                               is_eligible(follower, image);
        if (may_propose) {
            follower->is_proposed = belongs_in_sync(replica, follower, log, now_ms);
            follower->proposed_broker_epoch = follower->broker_epoch;
            replica->has_proposal |= follower->is_proposed != follower->is_in_sync;
        }
    }
    advance_watermark(replica, log);
    return replica->has_proposal;
}

int32_t leader_list_proposal(const struct replica *replica, struct proposed_member *members) {
    ASSERT(replica->has_proposal);
    int32_t count = 0;
    members[count++] = (struct proposed_member){replica->broker_id, -1};
    EACH_FOLLOWER(replica, follower) {
        if (follower->is_proposed)
            members[count++] =
                (struct proposed_member){follower->id, follower->proposed_broker_epoch};
    }
    return count;
}
