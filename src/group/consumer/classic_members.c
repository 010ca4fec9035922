#include "group/consumer/classic_members.h"

#include "base/text.h"
#include "group/classic/answers.h"
#include "group/consumer/classic_forms.h"
#include "group/consumer/migration.h"
#include "group/consumer/reconcile.h"
#include "group/modern/epoch.h"
#include "group/modern/membership.h"

enum { FIRST_JOIN_VERSION_THAT_REQUIRES_AN_ID = 4 };

static enum kafka_code identify(const struct modern_group *modern, const char *member_id,
                                const char *instance_id, struct modern_member **member) {
    *member = instance_id ? modern_find_static(modern, instance_id)
                          : modern_find_member(modern, member_id);
    if (!*member)
        return UNKNOWN_MEMBER_ID;
    return text_equal((*member)->id, member_id) ? NO_ERROR : FENCED_INSTANCE_ID;
}

static enum kafka_code identify_in_generation(const struct modern_group *modern,
                                              const char *member_id, const char *instance_id,
                                              int32_t generation, struct modern_member **member) {
    enum kafka_code code = identify(modern, member_id, instance_id, member);
    if (code != NO_ERROR)
        return code;
    if (!member_is_classic(*member))
        return UNKNOWN_MEMBER_ID;
    return generation == (*member)->progress.epoch ? NO_ERROR : ILLEGAL_GENERATION;
}

/* So that the group can become a classic one again. */
static bool shares_a_protocol(const struct modern_group *modern, const struct modern_member *member,
                              const struct join_group_request *in) {
    for (int32_t i = 0; i < in->protocol_count; i++)
        if (classic_protocol_is_common(modern, in->protocols[i].name, member))
            return true;
    return false;
}

/* Sets `member` to the one that is joining again or is being replaced, if any. */
static enum kafka_code admit(const struct modern_group *modern, const struct join_group_request *in,
                             struct modern_member **member) {
    struct err err;
    *member = in->group_instance_id ? modern_find_static(modern, in->group_instance_id)
                                    : modern_find_member(modern, in->member_id);
    if (!text_equal(in->protocol_type, "consumer") || !shares_a_protocol(modern, *member, in) ||
        (!*member && !migration_is_enabled(modern->group->set)))
        return INCONSISTENT_GROUP_PROTOCOL;
    if (in->group_instance_id && in->member_id[0])
        return identify(modern, in->member_id, in->group_instance_id, member);
    return *member || modern_check_room(modern, &err) ? NO_ERROR : err.code;
}

static void accept_join(struct modern_member *member, struct join_call join,
                        struct decision *decision) {
    struct arena *arena = &join.call->arena;
    modern_renew_session(member, decision);
    modern_end_step(member);
    modern_await_step(member, decision);
    join.out->generation_id = member->progress.epoch;
    join.out->protocol_type = "consumer";
    join.out->protocol_name = arena_text(arena, join.in->protocols[0].name);
    join.out->member_id = arena_text(arena, member->id);
    decision_answer(decision, join.call);
}

static bool join_as(struct modern_group *modern, struct join_call join, struct arena *arena,
                    struct decision *decision, struct err *err) {
    const struct join_group_request *in = join.in;
    struct classic_joiner joiner = {in->group_instance_id,
                                    join.client_id,
                                    join.client_host,
                                    in->session_timeout_ms,
                                    join.version == 0 ? in->session_timeout_ms
                                                      : in->rebalance_timeout_ms,
                                    in->protocols,
                                    in->protocol_count};
    member_profile profile;
    struct ownership owned = {.is_stated = true};
    struct modern_member *member;
    if (!classic_read_joiner(&joiner, &modern->group->set->now.image, &profile, &owned.partitions,
                             arena, err) ||
        (err->code = admit(modern, in, &member)) != NO_ERROR)
        return false;
    const char *id = in->member_id[0] ? in->member_id : join_new_member_id(join, decision->rng);
    if (!in->member_id[0] && !in->group_instance_id &&
        join.version >= FIRST_JOIN_VERSION_THAT_REQUIRES_AN_ID) {
        join_refuse(join, MEMBER_ID_REQUIRED, id, decision);
        return true;
    }
    bool was_of_new_protocol = member && !member_is_classic(member);
    if (member && !text_equal(member->id, id))
        modern_succeed(member, id, decision);
    if (!(member = modern_enrol(modern, id, &profile, decision, err)))
        return false;
    modern_advance(modern, decision);
    if (!reconcile(member, owned, true, decision, err))
        return false;
    accept_join(member, join, decision);
    if (was_of_new_protocol)
        downgrade_if_due(modern, decision);
    return true;
}

void consumer_classic_join(struct modern_group *modern, struct join_call join,
                           struct decision *decision) {
    struct arena arena = {0};
    struct err err;
    if (!join_as(modern, join, &arena, decision, &err))
        join_refuse(join, err.code, join.in->member_id, decision);
    arena_free(&arena);
}

static enum kafka_code admit_sync(const struct modern_group *modern,
                                  const struct sync_group_request *in,
                                  struct modern_member **member) {
    enum kafka_code code = identify_in_generation(modern, in->member_id, in->group_instance_id,
                                                  in->generation_id, member);
    if (code != NO_ERROR)
        return code;
    if ((in->protocol_type && !text_equal(in->protocol_type, "consumer")) ||
        (in->protocol_name && !classic_find_protocol(*member, in->protocol_name)))
        return INCONSISTENT_GROUP_PROTOCOL;
    /* One that is revoking is behind on purpose, and must learn what to give up. */
    const struct progress *progress = &(*member)->progress;
    bool is_behind =
        progress->epoch < modern->assignment_epoch && progress->state != MEMBER_REVOKING;
    return is_behind ? REBALANCE_IN_PROGRESS : NO_ERROR;
}

void consumer_classic_sync(struct modern_group *modern, struct sync_call sync,
                           struct decision *decision) {
    struct modern_member *member;
    enum kafka_code code = admit_sync(modern, sync.in, &member);
    if (code == REBALANCE_IN_PROGRESS)
        modern_await_step(member, decision);
    if (code != NO_ERROR) {
        sync_refuse(sync, code, decision);
        return;
    }
    modern_end_step(member);
    modern_renew_session(member, decision);
    struct arena *arena = &sync.call->arena;
    sync.out->protocol_type = arena_text(arena, sync.in->protocol_type);
    sync.out->protocol_name = arena_text(arena, sync.in->protocol_name);
    sync.out->assignment = classic_write_assignment(member, arena);
    decision_answer(decision, sync.call);
}

enum kafka_code consumer_classic_heartbeat(struct modern_group *modern,
                                           const struct heartbeat_request *in,
                                           struct decision *decision) {
    struct modern_member *member;
    enum kafka_code code = identify_in_generation(modern, in->member_id, in->group_instance_id,
                                                  in->generation_id, &member);
    if (code != NO_ERROR)
        return code;
    modern_renew_session(member, decision);
    modern_advance(modern, decision);
    const struct progress *progress = &member->progress;
    if (progress->epoch == modern->assignment_epoch && progress->state != MEMBER_REVOKING &&
        !(progress->state == MEMBER_WAITING && reconcile_has_gain(member)))
        return NO_ERROR;
    modern_await_step(member, decision);
    return REBALANCE_IN_PROGRESS;
}

void consumer_classic_leave(struct modern_group *modern,
                            const struct leave_group_request_member *members, int32_t count,
                            struct leave_group_response_member *results,
                            struct decision *decision) {
    bool has_any_left = false;
    for (int32_t i = 0; i < count; i++) {
        struct modern_member *member;
        enum kafka_code code =
            identify(modern, members[i].member_id, members[i].group_instance_id, &member);
        if (code == FENCED_INSTANCE_ID && !members[i].member_id[0])
            code = NO_ERROR; /* An admin tool names a static member by its instance id alone. */
        results[i].error_code = (int16_t)code;
        if (code == NO_ERROR)
            modern_dismiss(member, "it left", decision);
        has_any_left |= code == NO_ERROR;
    }
    if (has_any_left)
        modern_regroup(modern, decision);
}
