#include "base/text.h"
#include "group/classic/members.h"
#include "group/classic/subscriptions.h"
#include "group/records.h"

void classic_init(struct group *group) {
    group->classic = (struct classic_group){.state_since_ms = -1, .protocol_type = text_copy("")};
}

void classic_free(struct group *group) {
    struct classic_group *classic = &group->classic;
    TABLE_EACH(&classic->members, struct member, member, entry)
        member_remove(member);
    TABLE_EACH(&classic->pending_members, struct pending_member, pending, entry)
        pending_member_remove(pending);
    deadline_clear(&group->set->deadlines, &classic->phase_deadline);
    subscriptions_free(classic);
    free(classic->protocol_type);
    free(classic->protocol_name);
}

void classic_abandon(struct group *group, struct decision *decision) {
    TABLE_EACH(&group->classic.members, struct member, member, entry)
        member_refuse_parked(member, REBALANCE_IN_PROGRESS, decision);
    classic_free(group);
    classic_init(group);
    if (group->recorded.data)
        emit_group_record(decision, group->id, NULL);
    groups_settle(group->set, decision);
}

const char *classic_state_name(enum classic_state state) {
    static const char *const names[CLASSIC_STATE_COUNT] = {
        [CLASSIC_EMPTY] = "Empty",
        [CLASSIC_PREPARING_REBALANCE] = "PreparingRebalance",
        [CLASSIC_COMPLETING_REBALANCE] = "CompletingRebalance",
        [CLASSIC_STABLE] = "Stable",
    };
    return names[state];
}

/* Until the group is stable, the protocol and metadata are left out, as Kafka leaves them. */
void classic_describe(const struct classic_group *classic,
                      struct describe_groups_response_group *out, struct arena *arena) {
    bool is_stable = classic->state == CLASSIC_STABLE;
    out->group_state = classic_state_name(classic->state);
    out->protocol_type = arena_text(arena, classic->protocol_type);
    if (is_stable)
        out->protocol_data = arena_text(arena, classic->protocol_name);
    out->members =
        describe_groups_response_member_new(arena, (int32_t)table_count(&classic->members));
    TABLE_EACH(&classic->members, struct member, member, entry) {
        struct describe_groups_response_member *described = &out->members[out->member_count++];
        described->member_id = arena_text(arena, member->id);
        described->group_instance_id = arena_text(arena, member->instance_id);
        described->client_id = arena_text(arena, member->client_id);
        described->client_host = arena_text(arena, member->client_host);
        described->member_assignment = arena_bytes(arena, member->assignment);
        if (is_stable)
            described->member_metadata = arena_bytes(arena, member_metadata(member));
    }
}
