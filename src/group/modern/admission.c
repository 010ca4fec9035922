#include "group/modern/admission.h"

#include "base/text.h"
#include "group/modern/membership.h"
#include "group/modern/records.h"

bool check_epoch_range(int32_t epoch, const char *instance_id, struct err *err) {
    if (epoch < STATIC_LEAVE_EPOCH)
        return fail(err, INVALID_REQUEST, "MemberEpoch is %d, but must be at least -2.", epoch);
    return epoch != STATIC_LEAVE_EPOCH || instance_id ||
           fail(err, INVALID_REQUEST, "Only a member with an InstanceId can leave with epoch -2.");
}

/* Its next run starts from epoch 0, so that is when it will have got its partitions. */
static const struct partition_set *without_epochs(const struct partition_set *set,
                                                  struct arena *arena) {
    set_builder builder = {0};
    SET_EACH(set, item)
        ARRAY_PUSH(&builder, (struct set_item){item->key});
    return set_builder_finish_in(&builder, arena);
}

struct modern_member *modern_succeed(struct modern_member *former, const char *member_id,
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

static void excuse(struct modern_member *member, struct decision *decision) {
    struct arena arena = {0};
    struct progress progress = {STATIC_LEAVE_EPOCH, member->progress.previous_epoch,
                                .assigned = without_epochs(member->progress.assigned, &arena)};
    emit_progress(recorder_of(member->group, decision), member->id, &progress);
    arena_free(&arena);
    groups_settle(member->group->group->set, decision);
    modern_end_step(member);
    group_note(member->group->group->id, decision, "%s has left for a while", member->id);
}

static struct modern_member *identify(const struct modern_group *modern, struct claim claim,
                                      struct err *err) {
    if (!claim.instance_id)
        return modern_identify(modern, claim.member_id, err);
    struct modern_member *member = modern_find_static(modern, claim.instance_id);
    if (!member)
        fail(err, UNKNOWN_MEMBER_ID, "no member has the instance id %.200s; it must join again",
             claim.instance_id);
    else if (!text_equal(member->id, claim.member_id))
        fail(err, FENCED_INSTANCE_ID, "the instance id %.200s now belongs to member %.200s",
             claim.instance_id, member->id);
    else
        return member;
    return NULL;
}

/* The previous epoch will do if it can only mean that an answer was lost. */
static bool check_epoch(const struct modern_member *member, int32_t epoch, struct ownership owned,
                        struct err *err) {
    const struct progress *progress = &member->progress;
    return epoch == progress->epoch ||
           (epoch == progress->previous_epoch && epoch < progress->epoch && owned.is_stated &&
            set_includes(progress->assigned, owned.partitions)) ||
           fail(err, FENCED_MEMBER_EPOCH,
                "the member's epoch is %d, not %d; it must give up its partitions and join again",
                progress->epoch, epoch);
}

/* Sets `member` to the one that is joining again, if any. */
static bool admit_joiner(struct modern_group *modern, const char *member_id,
                         const char *instance_id, struct modern_member **member,
                         struct decision *decision, struct err *err) {
    struct modern_member *former = instance_id ? modern_find_static(modern, instance_id) : NULL;
    *member = modern_find_member(modern, member_id);
    if (!former || former == *member)
        return *member || modern_check_room(modern, err);
    /* A classic member does not say when it leaves. */
    if (*member || (former->progress.epoch != STATIC_LEAVE_EPOCH && !member_is_classic(former)))
        return fail(err, UNRELEASED_INSTANCE_ID,
                    "the instance id %.200s is in use by member %.200s, which has not left",
                    instance_id, former->id);
    *member = modern_succeed(former, member_id, decision);
    return true;
}

bool modern_admit(struct modern_group *modern, struct claim claim, struct ownership owned,
                  struct modern_member **member, struct decision *decision, struct err *err) {
    if (claim.epoch == JOIN_EPOCH)
        return admit_joiner(modern, claim.member_id, claim.instance_id, member, decision, err);
    *member = identify(modern, claim, err);
    return *member && check_epoch(*member, claim.epoch, owned, err);
}

bool modern_leave(struct modern_group *modern, struct claim claim, struct decision *decision,
                  struct err *err) {
    struct modern_member *member = identify(modern, claim, err);
    if (!member)
        return false;
    if (claim.epoch == STATIC_LEAVE_EPOCH) {
        excuse(member, decision);
        return true;
    }
    modern_dismiss(member, "it left", decision);
    modern_regroup(modern, decision);
    return true;
}
