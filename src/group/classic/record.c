#include "group/classic/record.h"

#include "base/text.h"
#include "group/classic/rebalance.h"
#include "group/classic/subscriptions.h"
#include "group/records.h"

static struct group_metadata_value value_without_members(const struct classic_group *classic) {
    return (struct group_metadata_value){
        .protocol_type = classic->protocol_type,
        .generation = classic->generation,
        .protocol = classic->protocol_name,
        .leader = classic->leader ? classic->leader->id : NULL,
        .current_state_timestamp = classic->state_since_ms,
    };
}

void classic_record_empty(const struct group *group, struct decision *decision) {
    ASSERT(classic_is_empty(&group->classic));
    struct group_metadata_value value = value_without_members(&group->classic);
    emit_group_record(decision, group->id, &value);
}

bool classic_record(const struct group *group, struct decision *decision) {
    const struct classic_group *classic = &group->classic;
    ASSERT(classic->state == CLASSIC_STABLE && decision->records.size == decision->settled_bytes);
    struct group_metadata_value value = value_without_members(classic);
    value.members = NEW_ARRAY(struct group_metadata_value_member, table_count(&classic->members));
    TABLE_EACH(&classic->members, struct member, member, entry) {
        value.members[value.member_count++] = (struct group_metadata_value_member){
            .member_id = member->id,
            .group_instance_id = member->instance_id,
            .client_id = member->client_id,
            .client_host = member->client_host,
            .rebalance_timeout = member->rebalance_timeout_ms,
            .session_timeout = member->session_timeout_ms,
            .subscription = member_metadata(member),
            .assignment = member->assignment,
        };
    }
    emit_group_record(decision, group->id, &value);
    free(value.members);
    if (decision_fits_one_batch(decision))
        return true;
    group_note(group->id, decision,
               "its members and assignments take %zu bytes, but max.message.bytes of "
               "__consumer_offsets is %zu; raise that setting",
               decision->records.size, decision->max_batch_bytes);
    decision_drop_records(decision);
    return false;
}

/* The record keeps only the protocol in use; the others come back when the member rejoins. */
static void restore_member(struct group *group, const struct group_metadata_value_member *stored,
                           const struct decision *decision) {
    const struct classic_group *classic = &group->classic;
    if (member_find(classic, stored->member_id) ||
        (stored->group_instance_id && member_find_static(classic, stored->group_instance_id)))
        return;
    struct member *member = member_add(group, stored->member_id, stored->group_instance_id);
    struct join_group_request_protocol protocol = {classic->protocol_name, stored->subscription};
    member->session_timeout_ms = stored->session_timeout;
    member->rebalance_timeout_ms =
        stored->rebalance_timeout == -1 ? stored->session_timeout : stored->rebalance_timeout;
    member_set_client(member, stored->client_id, stored->client_host);
    member_set_protocols(member, &protocol, 1);
    member_set_assignment(member, stored->assignment);
    session_renew(member, decision);
}

void classic_restore(struct group *group, struct decision *decision) {
    struct classic_group *classic = &group->classic;
    struct arena arena = {0};
    struct group_metadata_value value;
    struct err err;
    bool is_sound =
        record_value_decode(&group_metadata_value_type, group->recorded, &arena, &value, &err);
    ASSERT(is_sound); /* Replay has checked it. */

    classic->generation = value.generation;
    classic->state_since_ms = value.current_state_timestamp;
    text_replace(&classic->protocol_type, value.protocol_type);
    if (value.member_count > 0) {
        classic->state = CLASSIC_STABLE;
        text_replace(&classic->protocol_name, value.protocol ? value.protocol : "");
    }
    for (int32_t i = 0; i < value.member_count; i++)
        restore_member(group, &value.members[i], decision);
    struct member *leader = value.leader ? member_find(classic, value.leader) : NULL;
    if (leader)
        classic->leader = leader;
    arena_free(&arena);

    subscriptions_update(classic);
    if (table_count(&classic->members) > (size_t)group->set->settings.max_size)
        rebalance_advance(group, "it has more members than group.max.size", decision);
}
