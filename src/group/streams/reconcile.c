#include "group/streams/reconcile.h"

#include "group/modern/membership.h"
#include "group/streams/streams.h"

static bool wants(const struct modern_member *member, struct partition_key key,
                  enum task_role role) {
    return set_find(member->target, task_as(key, role)) && !streams_sibling_holds(member, key);
}

/* Asked only once the member has given up what it was revoking. */
static bool may_run(const struct modern_member *member, struct partition_key key) {
    struct partition_key active = task_as(key, ACTIVE_TASK);
    return wants(member, key, ACTIVE_TASK) &&
           (!modern_is_held(member->group, active) || set_find(member->progress.assigned, active) ||
            set_find(member->progress.revoking, active));
}

static void sort_out(const struct modern_member *member, set_builder *kept, set_builder *going) {
    SET_EACH(member->progress.assigned, item) {
        enum task_role role = task_role(item->key);
        if (wants(member, item->key, role) || wants(member, item->key, ACTIVE_TASK)) {
            ARRAY_PUSH(kept, *item);
            continue;
        }
        ARRAY_PUSH(going, *item);
        if (wants(member, item->key, STANDBY_TASK))
            ARRAY_PUSH(kept, (struct set_item){task_as(item->key, STANDBY_TASK)});
    }
}

/* Until a task may run here, a standby of it goes on. */
static struct progress at_target(const struct modern_member *member, struct arena *arena) {
    const struct progress *now = &member->progress;
    int32_t epoch = member->group->assignment_epoch;
    struct progress next = {epoch, epoch == now->epoch ? now->previous_epoch : now->epoch};
    set_builder assigned = {0};
    SET_EACH(member->target, item) {
        struct partition_key key = item->key;
        bool is_active = task_role(key) == ACTIVE_TASK;
        if (is_active ? !may_run(member, key) : !wants(member, key, STANDBY_TASK)) {
            next.state = MEMBER_WAITING;
            key = task_as(key, STANDBY_TASK);
            if (!set_find(now->assigned, key) || streams_sibling_holds(member, key))
                continue;
        }
        const struct set_item *held = set_find(now->assigned, key);
        ARRAY_PUSH(&assigned, (struct set_item){key, held ? held->epoch : epoch});
    }
    next.assigned = set_builder_finish_in(&assigned, arena);
    return next;
}

bool streams_reconcile(struct modern_member *member, struct ownership owned, bool has_moved,
                       struct decision *decision, struct err *err) {
    const struct progress *now = &member->progress;
    if (may_still_own(owned, now->revoking) || (member_is_at_target(member) && !has_moved))
        return true;
    struct arena arena = {0};
    set_builder kept = {0}, going = {0};
    sort_out(member, &kept, &going);
    struct progress next = {now->epoch, now->previous_epoch, MEMBER_REVOKING,
                            set_builder_finish_in(&kept, &arena),
                            set_builder_finish_in(&going, &arena)};
    if (!may_still_own(owned, next.revoking))
        next = at_target(member, &arena);
    bool ok = modern_record_progress(member, &next, decision, err);
    arena_free(&arena);
    if (ok)
        modern_end_step(member);
    if (ok && next.state == MEMBER_REVOKING)
        modern_await_step(member, decision);
    return ok;
}
