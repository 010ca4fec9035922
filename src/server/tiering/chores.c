#include "server/tiering/chores.h"

#include "base/logger.h"
#include "config/tiering.h"
#include "os/clock.h"
#include "os/machine.h"
#include "server/partition_upkeep.h"
#include "tier/upload.h"

#include <inttypes.h>
#include <limits.h>

enum { FIRST_SWEEP_INTERVALS = 10, FAILURE_LOG_INTERVAL_MS = 60000, QUIET_FAILURES = 3 };
#define SWEEP_INTERVAL_MS DAY_MS

bool backoff_extend(struct backoff *backoff, const struct broker_config *config) {
    double delay_ms = (double)config->tier_backoff_ms * (double)(1 << MIN(backoff->count, 30));
    delay_ms = MIN(delay_ms, (double)MIN(config->tier_backoff_max_ms, DAY_MS));
    struct rng rng = machine_rng();
    delay_ms *= 1 + config->tier_backoff_jitter * ((double)rng_below(&rng, 2001) / 1000 - 1);
    int64_t now_ms = clock_now_ms();
    backoff->resume_ms = now_ms + MAX((int64_t)delay_ms, 1);
    backoff->count += backoff->count < INT_MAX;
    if (backoff->count < QUIET_FAILURES ||
        (backoff->logged_ms != 0 && now_ms - backoff->logged_ms < FAILURE_LOG_INTERVAL_MS))
        return false;
    backoff->logged_ms = now_ms;
    return true;
}

/* Planning */

/* What one plan goes by. */
struct plan {
    struct chores *chores;
    const struct broker_config *broker;
    const struct topic_config *topic;
    int64_t now_ms, wall_ms;
    int64_t tiered_end_offset;
    struct log_sizes untiered;
};

/* Has the next plan made by then, if that is still to come. */
static bool has_come(const struct plan *plan, int64_t time_ms) {
    if (time_ms > plan->now_ms)
        plan->chores->next_plan_ms = MIN(plan->chores->next_plan_ms, time_ms);
    return time_ms <= plan->now_ms;
}

/* An earlier leader may have deleted segments without living to tell its followers. Retention goes
 * on from there, and never moves the start past a hole. */
static int64_t choose_start(const struct plan *plan) {
    const struct remote_log *remote = &plan->chores->remote;
    struct log_outline outline = plan->chores->survey.outline;
    if (remote->deleted_until > outline.start_offset)
        outline.start_offset = MIN(remote->deleted_until, lineage_first_offset(remote, &outline));
    if (!(plan->topic->cleanup_policy & CLEANUP_DELETE))
        return outline.start_offset;
    return lineage_expire(remote, &outline,
                          (struct retention){plan->topic->retention_ms,
                                             plan->topic->retention_bytes,
                                             plan->untiered.later_bytes, plan->wall_ms});
}

static bool expire(const struct plan *plan) {
    struct chores *chores = plan->chores;
    struct log_outline *outline = &chores->survey.outline;
    int64_t offset = chores->survey.tiering == NOT_TIERED
                         ? outline->start_offset
                         : MAX(outline->start_offset,
                               MIN(choose_start(plan), chores->survey.last_stable_offset));
    struct err err;
    if (!partition_expire(chores->partition, &chores->survey, offset, &err))
        return false;
    outline->start_offset = offset;
    outline->local_start_offset = MAX(outline->local_start_offset, offset);
    return true;
}

static void prepare_removal_and_sweep(const struct plan *plan) {
    struct chores *chores = plan->chores;
    const struct log_outline *outline = &chores->survey.outline;
    int64_t covered_offset = lineage_reach(&chores->remote, outline, outline->start_offset);
    bool deletes_all =
        !plan->topic->remote_storage_enable && plan->topic->remote_log_delete_on_disable;
    chores->doom = (struct doom){
        outline->start_offset, covered_offset,
        deletes_all && chores->untiered_since_ms > 0 ? chores->untiered_since_ms + 1 : INT64_MIN,
        chores->survey.leader_epoch};
    bool has_hole = covered_offset < outline->local_start_offset;
    if (has_hole && !chores->has_hole) {
        LOG_WARN("%s: the remote log metadata has no segment with offset %" PRId64
                 ", so it cannot be read; "
                 "looking for it in %s. If it is lost, delete the records before offset %" PRId64,
                 partition_name(chores->partition), covered_offset,
                 object_store_name(chores->tier->store), outline->local_start_offset);
        chores->sweep_ms = plan->now_ms;
    }
    chores->has_hole = has_hole;
}

/* Either lag is enough. One of -1 is the local retention, and is never reached if that has no
 * limit. */
static bool has_lagged(const struct plan *plan, const struct closed_segment *segment) {
    const struct topic_config *topic = plan->topic;
    int64_t lag_ms =
        topic->remote_copy_lag_ms < 0 ? topic_local_retention_ms(topic) : topic->remote_copy_lag_ms;
    int64_t lag_bytes = topic->remote_copy_lag_bytes < 0 ? topic_local_retention_bytes(topic)
                                                         : topic->remote_copy_lag_bytes;
    return lag_ms == 0 || segment->age_timestamp > plan->wall_ms ||
           (lag_ms > 0 && plan->wall_ms - segment->age_timestamp >= lag_ms) ||
           (lag_bytes >= 0 && segment->later_bytes >= lag_bytes);
}

/* It lets go of the file, since every partition may be waiting for a store that hangs. */
static bool prepare_copy(const struct plan *plan) {
    struct chores *chores = plan->chores;
    struct closed_segment segment;
    struct err err;
    chores->copy_offset = MAX(plan->tiered_end_offset, chores->survey.outline.start_offset);
    if (chores->survey.tiering != TIERED ||
        !partition_find_closed(chores->partition, &chores->survey, chores->copy_offset, &segment,
                               &err) ||
        !segment.descriptor)
        return false;
    shared_unref(segment.descriptor);
    return has_lagged(plan, &segment) &&
           has_come(plan, plan->now_ms + quota_claim(&chores->tier->copy_quota,
                                                     segment.summary.size_bytes, plan->now_ms));
}

static bool is_due(const struct plan *plan, enum chore chore) {
    struct chores *chores = plan->chores;
    if (!has_come(plan, chores->backoffs[chore].resume_ms))
        return false;
    switch (chore) {
    case CHORE_SWEEP: return has_come(plan, chores->sweep_ms);
    case CHORE_COPY: return prepare_copy(plan);
    case CHORE_REMOVE: return doom_has_any(chores->doom, &chores->remote);
    default: return false;
    }
}

static void plan_as_leader(const struct plan *plan) {
    struct chores *chores = plan->chores;
    if (!expire(plan))
        return;
    prepare_removal_and_sweep(plan);
    /* In turn, so that a long backlog does not hold up deletions. */
    for (int i = 1; i <= CHORE_COUNT && chores->next == NO_CHORE; i++) {
        enum chore chore = (enum chore)(((int)chores->last + i) % CHORE_COUNT);
        if (is_due(plan, chore))
            chores->next = chore;
    }
    chores->is_finished =
        chores->survey.tiering == NOT_TIERED && !doom_has_any(chores->doom, &chores->remote);
}

static void note_role(const struct plan *plan) {
    struct chores *chores = plan->chores;
    if (chores->survey.is_leader && !chores->leads)
        chores->sweep_ms = add_saturating(
            plan->now_ms,
            MIN(plan->broker->tier_task_interval_ms, SWEEP_INTERVAL_MS) * FIRST_SWEEP_INTERVALS);
    chores->leads = chores->survey.is_leader;
    chores->has_hole &= chores->leads;
    if (chores->survey.tiering != NOT_TIERED)
        chores->untiered_since_ms = 0;
    else if (chores->untiered_since_ms == 0)
        chores->untiered_since_ms = plan->wall_ms;
    chores->is_finished = chores->survey.tiering == NOT_TIERED && !chores->leads;
}

static void make_plan(struct plan *plan) {
    struct chores *chores = plan->chores;
    struct partition_survey *survey = &chores->survey;
    if (!partition_survey(chores->partition, &chores->arena, survey))
        return;
    note_role(plan);
    if (survey->needs_restoring) {
        chores->next =
            has_come(plan, chores->backoffs[CHORE_RESTORE].resume_ms) ? CHORE_RESTORE : NO_CHORE;
        return;
    }
    struct err err; /* The catalog logs why it is not ready. */
    bool is_ready = catalog_get(chores->tier->catalog, survey->identity, &chores->remote, &err);
    plan->tiered_end_offset = is_ready ? lineage_reach(&chores->remote, &survey->outline,
                                                       survey->outline.local_start_offset)
                                       : survey->tiered_end_offset;
    plan->untiered = partition_note_tiered(chores->partition, survey, plan->tiered_end_offset);
    if (survey->is_leader && is_ready)
        plan_as_leader(plan);
    chores->backlog_bytes =
        survey->is_leader && survey->tiering == TIERED ? plan->untiered.closed_bytes : 0;
    partition_tick(chores->partition, true, plan->wall_ms);
}

void chores_plan(struct chores *chores, const struct view *view, const struct hosted_topic *topic) {
    struct plan plan = {chores, view->config, &topic->config, clock_now_ms(), clock_wall_ms()};
    chores->next = NO_CHORE;
    chores->next_plan_ms = add_saturating(plan.now_ms, view->config->tier_task_interval_ms);
    chores->is_finished = false;
    make_plan(&plan);
    if (chores->next == NO_CHORE)
        chores_drop_plan(chores);
}

void chores_drop_plan(struct chores *chores) {
    remote_log_free(&chores->remote);
    chores->remote = (struct remote_log){0};
    arena_free(&chores->arena);
    chores->next = NO_CHORE;
}

/* Doing */

static bool copy(struct chores *chores, const struct broker_config *config, struct err *err) {
    struct closed_segment segment;
    if (!partition_find_closed(chores->partition, &chores->survey, chores->copy_offset, &segment,
                               err))
        return false;
    if (!segment.descriptor) /* It has been deleted or cut since the plan. */
        return true;
    struct upload upload = {
        .partition = chores->survey.identity,
        .remote = &chores->remote,
        .outline = &chores->survey.outline,
        .segment = &segment,
        .start_offset = chores->copy_offset,
        .producer_expiration_ms = config->producer_id_expiration_ms,
        .verifies_all = config->tier_verifies_copies,
        .id = chores->upload_id,
    };
    bool ok = partition_list_aborts(chores->partition, &chores->survey, &segment, err) &&
              tier_upload(chores->tier, &upload, err);
    shared_unref(segment.descriptor);
    ARRAY_FREE(&segment.aborts);
    chores->upload_id = upload.id;
    if (upload.has_met_damage)
        partition_note_damage(chores->partition, &chores->survey, err);
    return ok;
}

static bool sweep(struct chores *chores, struct err *err) {
    if (!tier_sweep_partition(chores->tier, chores->survey.identity, err))
        return false;
    chores->sweep_ms = clock_now_ms() + SWEEP_INTERVAL_MS;
    return true;
}

static bool run(struct chores *chores, const struct broker_config *config, struct err *err) {
    bool has_more;
    switch (chores->next) {
    case CHORE_RESTORE: return partition_restore(chores->partition, err);
    case CHORE_SWEEP: return sweep(chores, err);
    case CHORE_COPY: return copy(chores, config, err);
    default:
        return tier_remove(chores->tier, chores->survey.identity, &chores->remote, chores->doom,
                           &has_more, err);
    }
}

/* A chore may have waited long for a thread, as behind a store that hangs. */
static bool is_plan_current(struct chores *chores) {
    const struct partition_survey *then = &chores->survey;
    struct partition_survey now;
    return partition_survey(chores->partition, &chores->arena, &now) &&
           now.leader_epoch == then->leader_epoch && now.tiering == then->tiering;
}

void chores_do(struct chores *chores, const struct view *view) {
    static const char *const aims[] = {"go on from the tier", "list its tiered objects",
                                       "copy a segment to the tier", "delete tiered segments"};
    struct backoff *backoff = &chores->backoffs[chores->next];
    struct err err;
    if (!is_plan_current(chores) || run(chores, view->config, &err))
        *backoff = (struct backoff){0};
    else if (backoff_extend(backoff, view->config) && !chores->tier->is_stopping)
        LOG_WARN("%s: cannot %s, and keeps trying: %s", partition_name(chores->partition),
                 aims[chores->next], err.message);
    chores->last = chores->next;
    chores_drop_plan(chores);
}
