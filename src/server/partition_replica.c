#include "server/partition_replica.h"

#include "base/logger.h"
#include "log/flush.h"
#include "log/replicate.h"
#include "log/retention.h"
#include "os/clock.h"
#include "replica/follower.h"
#include "server/partition_private.h"

#include <inttypes.h>

/* Leading */

void partition_add_mark(struct partition *partition, struct change_mark *mark) {
    partition_mutex_lock(&partition->mutex);
    list_append(&partition->marks, &mark->link);
    mutex_unlock(&partition->mutex);
}

void partition_remove_mark(struct partition *partition, struct change_mark *mark) {
    partition_mutex_lock(&partition->mutex);
    list_remove(&partition->marks, &mark->link);
    mutex_unlock(&partition->mutex);
}

bool partition_review(struct partition *partition, const struct image *image,
                      const struct partition_state *state, int64_t now_ms) {
    struct partition_effects effects = {0};
    bool has_proposal = false;
    partition_mutex_lock(&partition->mutex);
    if (partition->replica.partition_epoch == state->partition_epoch &&
        partition_is_usable(partition)) {
        struct replica_log log = partition_describe_log(partition);
        has_proposal = leader_review(&partition->replica, &log, image, now_ms);
        partition_announce_watermark(partition, &effects);
    }
    partition_unlock(partition, &effects);
    return has_proposal;
}

bool partition_get_proposal(struct partition *partition, struct arena *arena,
                            struct partition_proposal *proposal) {
    const struct replica *replica = &partition->replica;
    partition_mutex_lock(&partition->mutex);
    bool has_proposal = replica->has_proposal && partition_is_usable(partition);
    if (has_proposal) {
        proposal->leader_epoch = replica->leader_epoch;
        proposal->partition_epoch = replica->partition_epoch;
        proposal->members = ARENA_ARRAY(arena, struct proposed_member, replica->follower_count + 1);
        proposal->member_count = leader_list_proposal(replica, proposal->members);
    }
    mutex_unlock(&partition->mutex);
    return has_proposal;
}

/* Following */

bool partition_next_fetch(struct partition *partition, int32_t leader_id, int64_t broker_epoch,
                          struct replica_fetch *fetch) {
    partition_mutex_lock(&partition->mutex);
    bool may_fetch = partition_is_usable(partition);
    if (may_fetch) {
        struct replica_log log = partition_describe_log(partition);
        may_fetch = follower_next_fetch(&partition->replica, &log, leader_id, broker_epoch, fetch);
        fetch->skips_tiered = partition->skips_tiered && log.last_epoch == NO_EPOCH;
    }
    mutex_unlock(&partition->mutex);
    return may_fetch;
}

/* Shortens `batches` to those that may be copied. Damage fails only when it comes first, so that
 * what precedes it is not held up. */
static bool keep_sound_batches(struct fetched *fetched, struct bytes *batches, struct err *err) {
    struct bytes rest = *batches;
    fetched->first_offset = -1;
    batches->size = 0;
    while (rest.size > 0 && batch_is_whole(rest)) {
        struct batch batch;
        if (!batch_parse(rest, &batch, err) || !batch_check_crc(&batch, err))
            return batches->size > 0 || err_prefix(err, "the leader sent a damaged batch");
        if (!follower_may_copy(&fetched->fetch, batch.leader_epoch))
            return batches->size > 0 ||
                   fail(err, FENCED_LEADER_EPOCH, "the leader sent a batch of a later epoch");
        if (batches->size == 0)
            fetched->first_offset = batch.base_offset;
        batches->size += (size_t)batch.size_bytes;
        rest = (struct bytes){rest.data + batch.size_bytes, rest.size - (size_t)batch.size_bytes};
    }
    return batches->size > 0 || rest.size == 0 ||
           fail(err, CORRUPT_MESSAGE, "the leader sent only a part of a batch");
}

struct follower_step partition_judge_fetched(const struct partition *partition,
                                             const struct fetched *fetched) {
    if (!partition_is_usable(partition))
        return (struct follower_step){FOLLOWER_IGNORE};
    struct replica_log log = partition_describe_log(partition);
    return follower_judge_reply(&partition->replica, &log, &fetched->fetch, &fetched->reply,
                                fetched->first_offset);
}

static enum copy_result append_locked(struct partition *partition, struct fetched *fetched,
                                      struct bytes batches, struct partition_effects *effects,
                                      struct err *err) {
    struct log_appended appended = {0};
    if (batches.size > 0) {
        if (!log_append_copied(partition->log, batches, clock_wall_ms(), &appended, err)) {
            partition_note_refused_append(partition, err);
            if (log_end_offset(partition->log) > fetched->fetch.offset) {
                /* Some were written, with no word on whether they are to wait for the disk. */
                partition->awaited_flush_offset = log_end_offset(partition->log);
                partition_want_flush(partition, effects);
            }
            return COPY_FAILED;
        }
        if (appended.awaits_flush)
            partition->awaited_flush_offset = log_end_offset(partition->log);
        else if (appended.wants_flush)
            partition_want_flush(partition, effects);
        partition_mind_flush_deadline(partition, effects);
    }
    struct replica_log log = partition_describe_log(partition);
    int64_t start_offset = follower_copied(&partition->replica, &log, &fetched->reply);
    if (start_offset > log.start_offset)
        log_advance_start_offset(partition->log, start_offset);
    partition_announce_watermark(partition, effects);
    fetched->is_level = log.end_offset >= fetched->reply.high_watermark;
    partition->may_be_lost &= !fetched->is_level;
    return appended.awaits_flush ? COPY_NEEDS_WORKER : COPY_DONE;
}

/* That waits for the store, which the other partitions of a fetch must not. */
static void refer_locked(struct partition *partition, const struct fetched *fetched,
                         struct partition_effects *effects) {
    if (!partition->referral)
        partition->referral = NEW(struct fetched);
    *partition->referral = *fetched;
    if (partition->tier_waiter)
        wake_list_add(&effects->wake_list, partition->tier_waiter);
}

enum copy_result partition_copy(struct partition *partition, struct fetched *fetched,
                                struct bytes batches, struct err *err) {
    if (!keep_sound_batches(fetched, &batches, err))
        return COPY_FAILED;
    struct partition_effects effects = {0};
    enum copy_result result = COPY_DONE;
    partition_mutex_lock(&partition->mutex);
    enum follower_action action = partition_judge_fetched(partition, fetched).action;
    switch (action) {
    case FOLLOWER_IGNORE: break;
    case FOLLOWER_COPY: result = append_locked(partition, fetched, batches, &effects, err); break;
    case FOLLOWER_TRUNCATE:
    case FOLLOWER_START_AFRESH: result = COPY_NEEDS_WORKER; break;
    case FOLLOWER_START_AFTER_TIER:
        refer_locked(partition, fetched, &effects);
        result = COPY_FAILED;
        fail(err, OFFSET_MOVED_TO_TIERED_STORAGE, "it has yet to go on from the tier");
        break;
    case FOLLOWER_BACK_OFF:
        result = COPY_FAILED;
        if (fetched->reply.code != NO_ERROR)
            fail(err, fetched->reply.code, "the leader answered %s",
                 kafka_code_name(fetched->reply.code));
        else
            fail(err, OFFSET_OUT_OF_RANGE, "the leader found a divergence where there is none");
    }
    partition_unlock(partition, &effects);
    if (action == FOLLOWER_COPY && result == COPY_FAILED)
        partition_report_fault(partition, err);
    return result;
}

static void log_cut(const struct partition *partition, struct follower_step step,
                    int64_t end_offset, int64_t high_watermark) {
    if (step.action == FOLLOWER_START_AFRESH)
        LOG_INFO("%s: starting afresh at offset %" PRId64 ", to match its leader", partition->name,
                 step.offset);
    else if (step.offset < high_watermark)
        LOG_WARN("%s: dropping offsets %" PRId64 " to %" PRId64 ", which its leader lacks although "
                 "those below %" PRId64 " were committed",
                 partition->name, step.offset, end_offset - 1, high_watermark);
    else
        LOG_INFO("%s: dropping offsets %" PRId64 " to %" PRId64 ", which its leader lacks",
                 partition->name, step.offset, end_offset - 1);
}

void partition_begin_cut(struct partition *partition, const struct fetched *fetched,
                         struct follower_step step) {
    follower_cut_begins(&partition->replica, &fetched->reply, step);
    log_note_high_watermark(partition->log, partition->replica.high_watermark);
}

void partition_end_cut(struct partition *partition) {
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    partition->awaited_flush_offset =
        MIN(partition->awaited_flush_offset, log_end_offset(partition->log));
    struct replica_log log = partition_describe_log(partition);
    follower_cut_ended(&partition->replica, &log);
    partition_announce_watermark(partition, &effects);
    partition_unlock(partition, &effects);
}

/* The reply is judged again, since the metadata may have moved on while this waited for a thread.
 */
static bool cut_if_due(struct partition *partition, const struct fetched *fetched,
                       struct err *err) {
    partition_mutex_lock(&partition->mutex);
    struct follower_step step = partition_judge_fetched(partition, fetched);
    if (step.action != FOLLOWER_TRUNCATE && step.action != FOLLOWER_START_AFRESH) {
        mutex_unlock(&partition->mutex);
        return true;
    }
    int64_t end_offset = log_end_offset(partition->log);
    int64_t high_watermark = partition->replica.high_watermark;
    partition_begin_cut(partition, fetched, step);
    mutex_unlock(&partition->mutex);

    log_cut(partition, step, end_offset, high_watermark);
    bool ok = step.action == FOLLOWER_TRUNCATE
                  ? log_truncate(partition->log, step.offset, clock_wall_ms(), err)
                  : log_start_afresh(partition->log, step.offset, clock_wall_ms(), err);
    partition_end_cut(partition);
    return ok;
}

static bool flush_if_due(struct partition *partition, struct err *err) {
    partition_mutex_lock(&partition->mutex);
    bool is_due = partition_is_usable(partition) && partition_awaits_flush(partition);
    mutex_unlock(&partition->mutex);
    if (!is_due)
        return true;
    bool ok = log_flush(partition->log, err);
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    partition_flushed(partition, &effects); /* It may lead by now. */
    partition_unlock(partition, &effects);
    return ok;
}

bool partition_finish_copy(struct partition *partition, const struct fetched *fetched,
                           struct err *err) {
    mutex_lock(&partition->role_mutex);
    bool ok = cut_if_due(partition, fetched, err);
    mutex_unlock(&partition->role_mutex);
    return (ok && flush_if_due(partition, err)) || partition_report_fault(partition, err);
}
