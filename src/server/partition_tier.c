#include "server/partition_tier.h"

#include "base/logger.h"
#include "log/flush.h"
#include "log/replicate.h"
#include "log/retention.h"
#include "os/clock.h"
#include "replica/follower.h"
#include "server/partition_private.h"
#include "tier/removal.h"
#include "tier/restore.h"

#include <inttypes.h>

void partition_watch_tier(struct partition *partition, struct waiter *waiter) {
    partition_mutex_lock(&partition->mutex);
    partition->tier_waiter = waiter;
    mutex_unlock(&partition->mutex);
}

/* Locked. Whether the leader's last word, which sent it to the tier, still holds. */
static bool is_sent_to_tier(const struct partition *partition) {
    return partition->referral && log_tiering(partition->log) != NOT_TIERED &&
           partition_judge_fetched(partition, partition->referral).action ==
               FOLLOWER_START_AFTER_TIER;
}

bool partition_survey(struct partition *partition, struct arena *arena,
                      struct partition_survey *survey) {
    const struct replica *replica = &partition->replica;
    partition_mutex_lock(&partition->mutex);
    bool is_usable = partition_is_usable(partition);
    if (is_usable)
        *survey = (struct partition_survey){
            .identity = partition->identity,
            .tiering = log_tiering(partition->log),
            .is_leader = replica->role == REPLICA_LEADER,
            .needs_restoring = partition->awaits_tier || is_sent_to_tier(partition),
            .leader_epoch = replica->leader_epoch,
            .last_stable_offset = log_last_stable_offset(partition->log, replica->high_watermark),
            .tiered_end_offset = log_tiered_end_offset(partition->log),
            .outline = log_outline(partition->log, arena),
        };
    mutex_unlock(&partition->mutex);
    return is_usable;
}

/* Locked. */
static bool is_as_surveyed(const struct partition *partition,
                           const struct partition_survey *survey) {
    return partition_is_usable(partition) && log_is_uncut_since(partition->log, &survey->outline);
}

struct log_sizes partition_note_tiered(struct partition *partition,
                                       const struct partition_survey *survey, int64_t end_offset) {
    struct log_sizes sizes = {0};
    partition_mutex_lock(&partition->mutex);
    if (is_as_surveyed(partition, survey)) {
        log_note_tiered(partition->log, end_offset);
        sizes = log_sizes_from(partition->log, end_offset);
    }
    mutex_unlock(&partition->mutex);
    return sizes;
}

bool partition_find_closed(struct partition *partition, const struct partition_survey *survey,
                           int64_t offset, struct closed_segment *closed, struct err *err) {
    *closed = (struct closed_segment){0};
    partition_mutex_lock(&partition->mutex);
    bool ok = !is_as_surveyed(partition, survey) ||
              log_find_closed(partition->log, offset, survey->last_stable_offset, closed, err);
    mutex_unlock(&partition->mutex);
    return ok || partition_report_fault(partition, err);
}

bool partition_list_aborts(struct partition *partition, const struct partition_survey *survey,
                           struct closed_segment *closed, struct err *err) {
    return log_list_aborts(partition->log, &survey->outline, closed, err) ||
           partition_report_fault(partition, err);
}

void partition_note_damage(struct partition *partition, const struct partition_survey *survey,
                           struct err *err) {
    partition_mutex_lock(&partition->mutex);
    bool is_real = is_as_surveyed(partition, survey);
    if (is_real)
        log_note_damage(partition->log);
    mutex_unlock(&partition->mutex);
    if (is_real)
        partition_report_fault(partition, err);
}

bool partition_expire(struct partition *partition, const struct partition_survey *survey,
                      int64_t start_offset, struct err *err) {
    if (!partition_lock_as_leader(partition, survey->leader_epoch, err))
        return false;
    struct partition_effects effects = {0};
    start_offset = MIN(start_offset, partition->replica.high_watermark);
    if (start_offset > log_start_offset(partition->log)) {
        log_advance_start_offset(partition->log, start_offset);
        partition_announce_change(partition, &effects);
    }
    bool is_saved = log_start_is_saved(partition->log);
    partition_unlock(partition, &effects);
    return is_saved || log_flush(partition->log, err) || partition_report_fault(partition, err);
}

/* Restoring. What the store says is applied only if nothing has changed while it was asked. */

static bool start_after(struct partition *partition, struct log_history *history, struct err *err) {
    LOG_INFO("%s: going on from offset %" PRId64 ", after what the tier has from offset %" PRId64,
             partition->name, history->end_offset, history->start_offset);
    return log_start_after(partition->log, history, clock_wall_ms(), err) ||
           partition_report_fault(partition, err);
}

static bool resume_as_follower(struct partition *partition, const struct fetched *referral,
                               struct log_history *history, struct err *err) {
    partition_mutex_lock(&partition->mutex);
    struct follower_step step = partition_judge_fetched(partition, referral);
    bool is_due =
        step.action == FOLLOWER_START_AFTER_TIER && log_tiering(partition->log) != NOT_TIERED;
    if (is_due)
        partition_begin_cut(partition, referral, step);
    mutex_unlock(&partition->mutex);
    if (!is_due)
        return true;
    bool ok = start_after(partition, history, err);
    partition_end_cut(partition);
    return ok;
}

static bool resume_as_leader(struct partition *partition, int32_t leader_epoch,
                             struct log_history *history, struct err *err) {
    partition_mutex_lock(&partition->mutex);
    bool is_due = partition_is_usable(partition) && partition->awaits_tier &&
                  partition->replica.leader_epoch == leader_epoch;
    mutex_unlock(&partition->mutex);
    if (!is_due)
        return true;
    if (history->end_offset > 0 && !start_after(partition, history, err))
        return false;
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    struct replica_log log = partition_describe_log(partition);
    replica_start_after_tier(&partition->replica, &log);
    log_begin_epoch(partition->log, leader_epoch);
    partition->awaits_tier = partition->may_be_lost = false;
    partition_announce_watermark(partition, &effects);
    partition_announce_change(partition, &effects);
    partition_unlock(partition, &effects);
    return true;
}

bool partition_restore(struct partition *partition, struct err *err) {
    partition_mutex_lock(&partition->mutex);
    bool leads = partition->awaits_tier, follows = is_sent_to_tier(partition);
    bool sweeps = leads && partition->may_be_lost;
    int32_t leader_epoch = partition->replica.leader_epoch;
    struct fetched referral = follows ? *partition->referral : (struct fetched){0};
    mutex_unlock(&partition->mutex);
    if (!leads && !follows)
        return true;

    struct tier *tier = partition->services->tier;
    /* The metadata may have been lost with the same disk. */
    if (sweeps && !tier_sweep_partition(tier, partition->identity, err))
        return false;
    struct resume_point point = {referral.reply.start_offset, referral.reply.diverging.end_offset,
                                 referral.reply.diverging.epoch};
    struct arena arena = {0};
    struct log_history history;
    bool ok =
        leads ? tier_restore_latest(tier, partition->identity, leader_epoch, &arena, &history, err)
              : tier_restore_at(tier, partition->identity, point, &arena, &history, err);
    mutex_lock(&partition->role_mutex);
    ok = ok && (leads ? resume_as_leader(partition, leader_epoch, &history, err)
                      : resume_as_follower(partition, &referral, &history, err));
    mutex_unlock(&partition->role_mutex);
    producers_free(&history.producers);
    arena_free(&arena);
    return ok;
}
