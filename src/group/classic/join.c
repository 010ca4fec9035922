/* JoinGroup. */
#include "base/text.h"
#include "group/classic/answers.h"
#include "group/classic/rebalance.h"
#include "group/classic/record.h"
#include "group/classic/subscriptions.h"
#include "group/consumer/classic_members.h"

#include <stdio.h>

enum {
    FIRST_VERSION_THAT_REQUIRES_AN_ID = 4,
    MAX_PENDING_MEMBERS = 100 * 1000,
};

static void update_member(struct member *member, const struct join_group_request *in, int version) {
    member->session_timeout_ms = in->session_timeout_ms;
    member->rebalance_timeout_ms = version == 0 ? in->session_timeout_ms : in->rebalance_timeout_ms;
    member_set_protocols(member, in->protocols, in->protocol_count);
}

/* `deed` completes a sentence about the member. */
static void wait_for_generation(struct member *member, struct join_call join, const char *deed,
                                struct decision *decision) {
    char reason[512];
    bool has_reason = join.in->reason && join.in->reason[0];
    snprintf(reason, sizeof(reason), "%.200s %s%s%.255s%s", member->id, deed,
             has_reason ? " (" : "", has_reason ? join.in->reason : "", has_reason ? ")" : "");
    member_park_join(member, join, decision);
    rebalance_advance(member->group, reason, decision);
}

static void add_member(struct group *group, const char *member_id, struct join_call join,
                       struct decision *decision) {
    text_replace(&group->classic.protocol_type, join.in->protocol_type);
    group->classic.has_grown_during_delay = true;
    struct member *member = member_add(group, member_id, join.in->group_instance_id);
    member_set_client(member, join.client_id, join.client_host);
    update_member(member, join.in, join.version);
    session_start_new(member, decision);
    wait_for_generation(member, join, "joined", decision);
}

/* A static member has restarted. It takes over its former self's place and assignment under a new
 * id, which fences the old one. */
static void replace_member(struct member *member, const char *member_id, struct join_call join,
                           struct decision *decision) {
    struct group *group = member->group;
    struct classic_group *classic = &group->classic;
    const char *old_member_id = arena_text(&join.call->arena, member->id);
    group_note(group->id, decision, "%s replaces %s", member_id, old_member_id);
    member_refuse_parked(member, FENCED_INSTANCE_ID, decision);
    member_rename(member, member_id);
    member_set_client(member, join.client_id, join.client_host);
    member->is_new = false;
    session_renew(member, decision); /* With the old timeout, until its first heartbeat. */
    update_member(member, join.in, join.version);

    /* Before the group is stable, the leader may be making an assignment for the old id. */
    if (classic->state == CLASSIC_STABLE &&
        text_equal(members_elect_protocol(classic), classic->protocol_name) &&
        classic_record(group, decision)) {
        subscriptions_update(classic);
        join_accept_returning(join, member, old_member_id, decision);
        return;
    }
    wait_for_generation(member, join, "returned", decision);
}

static void join_without_id(struct group *group, struct member *former_self, struct join_call join,
                            struct decision *decision) {
    const char *member_id = join_new_member_id(join, decision->rng);
    if (former_self) {
        replace_member(former_self, member_id, join, decision);
    } else if (join.in->group_instance_id || join.version < FIRST_VERSION_THAT_REQUIRES_AN_ID) {
        add_member(group, member_id, join, decision);
    } else if (table_count(&group->classic.pending_members) >= MAX_PENDING_MEMBERS) {
        join_refuse(join, GROUP_MAX_SIZE_REACHED, "", decision);
    } else { /* KIP-394: a client that retries then leaves no member behind. */
        session_start_pending(pending_member_add(group, member_id), join.in->session_timeout_ms,
                              decision);
        join_refuse(join, MEMBER_ID_REQUIRED, member_id, decision);
    }
}

static void join_with_id(struct group *group, struct join_call join, struct decision *decision) {
    const struct classic_group *classic = &group->classic;
    const struct join_group_request *in = join.in;
    struct pending_member *pending = pending_member_find(classic, in->member_id);
    if (pending && !in->group_instance_id) {
        pending_member_remove(pending);
        add_member(group, in->member_id, join, decision);
        return;
    }
    struct member *member;
    enum kafka_code code = member_identify(classic, in->member_id, in->group_instance_id, &member);
    if (code != NO_ERROR) {
        join_refuse(join, code, in->member_id, decision);
        return;
    }
    /* An unchanged member has only missed its answer, except that a stable group's leader rejoins
     * to have the assignment made again. */
    bool is_unchanged = member_has_protocols(member, in);
    if (is_unchanged && (classic->state == CLASSIC_COMPLETING_REBALANCE ||
                         (classic->state == CLASSIC_STABLE && member != classic->leader))) {
        join_accept(join, member, decision);
        return;
    }
    update_member(member, in, join.version);
    wait_for_generation(member, join, is_unchanged ? "rejoined" : "rejoined with new metadata",
                        decision);
}

/* During a rebalance, places go to the first to join. That also shrinks a group that was formed
 * under a higher limit. `member` is null for a newcomer. */
static bool has_room_for(const struct group *group, const struct member *member) {
    const struct classic_group *classic = &group->classic;
    size_t max_size = (size_t)group->set->settings.max_size;
    if (classic->state == CLASSIC_PREPARING_REBALANCE)
        return (member && member->join.call) || classic->joining_count < max_size;
    return member || table_count(&classic->members) < max_size;
}

static void join_group(struct group *group, struct join_call join, struct decision *decision) {
    const struct join_group_request *in = join.in;
    bool has_id = in->member_id[0] != '\0';
    struct member *member = NULL;
    if (has_id)
        member = member_find(&group->classic, in->member_id);
    else if (in->group_instance_id)
        member = member_find_static(&group->classic, in->group_instance_id);

    if (!has_room_for(group, member)) {
        join_refuse(join, GROUP_MAX_SIZE_REACHED, "", decision);
        if (member) {
            session_end(member, "the group has reached group.max.size", decision);
            rebalance_advance(group, "a member was removed", decision);
        }
    } else if (!members_accept_protocols(&group->classic, in)) {
        join_refuse(join, INCONSISTENT_GROUP_PROTOCOL, in->member_id, decision);
    } else if (has_id) {
        join_with_id(group, join, decision);
    } else {
        join_without_id(group, member, join, decision);
    }
}

/* The first member of a group, or of an empty consumer or streams group, makes it a classic one. */
static void found_group(struct groups *groups, struct join_call join, struct decision *decision) {
    struct group *group = groups_find(groups, join.in->group_id);
    if (group) {
        emit_group_removal(group, decision);
        groups_settle(groups, decision);
    }
    if (!(group = groups_find(groups, join.in->group_id)))
        group = groups_add(groups, join.in->group_id);
    group->classic.state_since_ms = decision->wall_ms;
    classic_record_empty(group, decision);
    join_group(group, join, decision);
}

void groups_join(struct groups *groups, struct join_call join, struct decision *decision) {
    const struct join_group_request *in = join.in;
    struct group *group = groups_find(groups, in->group_id);
    if (in->session_timeout_ms < groups->settings.min_session_timeout_ms ||
        in->session_timeout_ms > groups->settings.max_session_timeout_ms) {
        join_refuse(join, INVALID_SESSION_TIMEOUT, in->member_id, decision);
    } else if (group && group_kind(group) == CLASSIC_GROUP) {
        join_group(group, join, decision);
    } else if (group && (group_kind(group) == SHARE_GROUP ||
                         (group_kind(group) == STREAMS_GROUP && !group_is_empty(group)))) {
        join_refuse(join, INCONSISTENT_GROUP_PROTOCOL, in->member_id, decision);
    } else if (group && !group_is_empty(group)) {
        consumer_classic_join(group->modern, join, decision);
    } else if (in->member_id[0]) {
        join_refuse(join, UNKNOWN_MEMBER_ID, in->member_id, decision);
    } else if (!members_accept_protocols(&(struct classic_group){.state = CLASSIC_EMPTY}, in)) {
        join_refuse(join, INCONSISTENT_GROUP_PROTOCOL, "", decision);
    } else {
        found_group(groups, join, decision);
    }
}
