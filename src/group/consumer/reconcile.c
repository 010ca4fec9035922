#include "group/consumer/reconcile.h"

#include "group/modern/membership.h"
#include "group/modern/records.h"

static bool may_still_own(struct ownership owned, const struct partition_set *partitions) {
    return partitions && (!owned.is_stated || sets_meet(partitions, owned.partitions));
}

/* A target may be older than the subscription. */
static bool is_wanted(const struct modern_member *member, struct partition_key key) {
    return set_find(member->target, key) && member_reads(member, key.topic_id);
}

static bool is_missing(const struct modern_member *member, struct partition_key key) {
    return !set_find(member->progress.assigned, key) && member_reads(member, key.topic_id);
}

/* Asked only once the member has given up what it was revoking. */
static bool is_free(const struct modern_member *member, struct partition_key key) {
    return !modern_is_held(member->group, key) || set_find(member->progress.revoking, key);
}

bool reconcile_has_gain(const struct modern_member *member) {
    SET_EACH(member->target, item) {
        if (is_missing(member, item->key) && is_free(member, item->key))
            return true;
    }
    return false;
}

static void move_to_target(const struct modern_member *member, set_builder *assigned,
                           struct progress *next) {
    int32_t epoch = member->group->assignment_epoch;
    if (next->epoch != epoch)
        next->previous_epoch = next->epoch;
    next->epoch = epoch;
    next->state = MEMBER_STABLE;
    next->revoking = NULL;
    SET_EACH(member->target, item) {
        if (!is_missing(member, item->key))
            continue;
        if (is_free(member, item->key))
            ARRAY_PUSH(assigned, (struct set_item){item->key, epoch});
        else
            next->state = MEMBER_WAITING;
    }
}

bool reconcile(struct modern_member *member, struct ownership owned, bool has_resubscribed,
               struct decision *decision, struct err *err) {
    const struct progress *now = &member->progress;
    bool is_still_revoking = may_still_own(owned, now->revoking);
    bool is_at_target =
        now->state == MEMBER_STABLE && now->epoch == member->group->assignment_epoch;
    if ((is_still_revoking || is_at_target) && !has_resubscribed)
        return true;

    set_builder assigned = {0}, revoking = {0};
    SET_EACH(now->assigned, item) {
        set_builder *fate = is_wanted(member, item->key) ? &assigned : &revoking;
        ARRAY_PUSH(fate, *item);
    }
    const struct partition_set *unconfirmed = is_still_revoking ? now->revoking : NULL;
    SET_EACH(unconfirmed, item)
        ARRAY_PUSH(&revoking, *item);
    struct arena arena = {0};
    struct progress next = {now->epoch, now->previous_epoch, MEMBER_REVOKING,
                            .revoking = set_builder_finish_in(&revoking, &arena)};
    if (!may_still_own(owned, next.revoking))
        move_to_target(member, &assigned, &next);
    next.assigned = set_builder_finish_in(&assigned, &arena);
    bool ok = modern_record_progress(member, &next, decision, err);
    arena_free(&arena);

    if (ok && !is_still_revoking)
        modern_end_step(member);
    if (ok && next.state == MEMBER_REVOKING)
        modern_await_step(member, decision);
    return ok;
}

/* Its next run starts from epoch 0, so that is when it will have got its partitions. */
static const struct partition_set *without_epochs(const struct partition_set *set,
                                                  struct arena *arena) {
    set_builder builder = {0};
    SET_EACH(set, item)
        ARRAY_PUSH(&builder, (struct set_item){item->key});
    return set_builder_finish_in(&builder, arena);
}

struct modern_member *reconcile_succession(struct modern_member *former, const char *member_id,
                                           struct decision *decision) {
    struct modern_group *modern = former->group;
    struct recorder to = recorder_of(modern, decision);
    struct arena arena = {0};
    group_note(to.group_id, decision, "%s replaces %s", member_id, former->id);
    emit_member_removal(to, former->id);
    emit_profile(to, member_id, &former->profile);
    emit_target(to, member_id, former->target);
    emit_progress(
        to, member_id,
        &(struct progress){.assigned = without_epochs(former->progress.assigned, &arena)});
    arena_free(&arena);
    groups_settle(modern->group->set, decision);
    struct modern_member *member = modern_find_member(modern, member_id);
    modern_renew_session(member, decision);
    return member;
}

void reconcile_absence(struct modern_member *member, struct decision *decision) {
    struct arena arena = {0};
    struct progress progress = {STATIC_LEAVE_EPOCH, member->progress.previous_epoch,
                                .assigned = without_epochs(member->progress.assigned, &arena)};
    emit_progress(recorder_of(member->group, decision), member->id, &progress);
    arena_free(&arena);
    groups_settle(member->group->group->set, decision);
    modern_end_step(member);
    group_note(member->group->group->id, decision, "%s has left for a while", member->id);
}
