#include "group/consumer/reconcile.h"

#include "group/modern/membership.h"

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
    if ((is_still_revoking || member_is_at_target(member)) && !has_resubscribed)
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
