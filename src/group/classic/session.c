/* How members stay and go: sessions, Heartbeat and LeaveGroup. */
#include "group/classic/rebalance.h"
#include "group/consumer/classic_members.h"

#include <stdio.h>

/* Kafka's figure. A client that gave up on its first join and tried again under another id leaves
 * behind a member that is parked but not there. */
static const int64_t NEW_MEMBER_TIMEOUT_MS = 5 * MINUTE_MS;

void session_end(struct member *member, const char *why, struct decision *decision) {
    group_note(member->group->id, decision, "removed %s: %s", member->id, why);
    member_refuse_parked(member, UNKNOWN_MEMBER_ID, decision);
    member_remove(member);
}

static void session_expired(struct deadline *deadline, struct decision *decision) {
    struct member *member = CONTAINER_OF(deadline, struct member, session);
    struct group *group = member->group;
    /* A parked member cannot heartbeat. Its session starts again with its answer. */
    if (!member->is_new && (member->join.call || member->sync.call))
        return;
    session_end(member, member->is_new ? "it waited too long to join" : "its session expired",
                decision);
    rebalance_advance(group, "a member was removed", decision);
}

static void set_session(struct member *member, int64_t at_ms) {
    deadline_set(&member->group->set->deadlines, &member->session, at_ms, session_expired);
}

void session_renew(struct member *member, const struct decision *decision) {
    if (!member->is_new)
        set_session(member, decision->now_ms + member->session_timeout_ms);
}

void session_start_new(struct member *member, const struct decision *decision) {
    member->is_new = true;
    set_session(member, decision->now_ms + NEW_MEMBER_TIMEOUT_MS);
}

static void pending_session_expired(struct deadline *deadline, struct decision *decision) {
    struct pending_member *pending = CONTAINER_OF(deadline, struct pending_member, session);
    struct group *group = pending->group;
    pending_member_remove(pending);
    if (group->classic.state == CLASSIC_PREPARING_REBALANCE)
        rebalance_advance(group, "a pending member expired", decision);
}

void session_start_pending(struct pending_member *pending, int32_t timeout_ms,
                           const struct decision *decision) {
    deadline_set(&pending->group->set->deadlines, &pending->session, decision->now_ms + timeout_ms,
                 pending_session_expired);
}

enum kafka_code groups_heartbeat(struct groups *groups, const struct heartbeat_request *in,
                                 struct decision *decision) {
    struct group *group = groups_find(groups, in->group_id);
    if (!group)
        return UNKNOWN_MEMBER_ID;
    if (group_kind(group) == CONSUMER_GROUP)
        return consumer_classic_heartbeat(group->modern, in, decision);
    struct member *member;
    enum kafka_code code = member_identify_in_generation(
        &group->classic, in->member_id, in->group_instance_id, in->generation_id, &member);
    if (code != NO_ERROR)
        return code;
    session_renew(member, decision);
    return group->classic.state == CLASSIC_PREPARING_REBALANCE ? REBALANCE_IN_PROGRESS : NO_ERROR;
}

enum kafka_code classic_admit_commit(struct group *group, const char *member_id,
                                     const char *instance_id, int32_t generation,
                                     struct decision *decision) {
    const struct classic_group *classic = &group->classic;
    if (generation < 0 && classic_is_empty(classic))
        return NO_ERROR;
    struct member *member;
    enum kafka_code code =
        member_identify_in_generation(classic, member_id, instance_id, generation, &member);
    if (code != NO_ERROR)
        return code;
    /* While joins are collected a member still owns its partitions, and commits as it gives them
     * up. Once the generation has changed, it owns none until it has synced. */
    if (classic->state == CLASSIC_COMPLETING_REBALANCE)
        return REBALANCE_IN_PROGRESS;
    session_renew(member, decision);
    return NO_ERROR;
}

static enum kafka_code leave_one(struct group *group, const struct leave_group_request_member *in,
                                 struct decision *decision) {
    struct pending_member *pending = pending_member_find(&group->classic, in->member_id);
    if (pending) {
        pending_member_remove(pending);
        return NO_ERROR;
    }
    struct member *member;
    enum kafka_code code =
        member_identify(&group->classic, in->member_id, in->group_instance_id, &member);
    /* An admin tool names a static member by its instance id alone. */
    if (code != NO_ERROR && !(code == FENCED_INSTANCE_ID && !in->member_id[0]))
        return code;
    char why[320];
    if (in->reason && in->reason[0])
        snprintf(why, sizeof(why), "it left (%.255s)", in->reason);
    else
        snprintf(why, sizeof(why), "it left");
    session_end(member, why, decision);
    return NO_ERROR;
}

void groups_leave(struct groups *groups, const char *group_id,
                  const struct leave_group_request_member *members, int32_t count,
                  struct leave_group_response_member *results, struct decision *decision) {
    struct group *group = groups_find(groups, group_id);
    if (group && group_kind(group) == CONSUMER_GROUP) {
        consumer_classic_leave(group->modern, members, count, results, decision);
        return;
    }
    bool has_any_left = false;
    for (int32_t i = 0; i < count; i++) {
        enum kafka_code code = group ? leave_one(group, &members[i], decision) : UNKNOWN_MEMBER_ID;
        results[i].error_code = (int16_t)code;
        has_any_left |= code == NO_ERROR;
    }
    if (has_any_left)
        rebalance_advance(group, "a member left", decision);
}
