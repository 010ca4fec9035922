/* SyncGroup. */
#include "base/text.h"
#include "group/classic/answers.h"
#include "group/classic/rebalance.h"
#include "group/consumer/classic_members.h"

static enum kafka_code admit(const struct group *group, const struct sync_group_request *in,
                             struct member **member) {
    if (!group)
        return UNKNOWN_MEMBER_ID;
    const struct classic_group *classic = &group->classic;
    enum kafka_code code = member_identify_in_generation(
        classic, in->member_id, in->group_instance_id, in->generation_id, member);
    if (code != NO_ERROR)
        return code;
    /* First, since a group that has just become classic may have given it another protocol. */
    if (classic->state == CLASSIC_PREPARING_REBALANCE)
        return REBALANCE_IN_PROGRESS;
    if ((in->protocol_type && !text_equal(in->protocol_type, classic->protocol_type)) ||
        (in->protocol_name && classic->protocol_name &&
         !text_equal(in->protocol_name, classic->protocol_name)))
        return INCONSISTENT_GROUP_PROTOCOL;
    return NO_ERROR;
}

/* Members that the leader leaves out get an empty assignment. */
static void take_assignments(struct classic_group *classic, const struct sync_group_request *in) {
    TABLE_EACH(&classic->members, struct member, member, entry)
        member_set_assignment(member, NULL_BYTES);
    for (int32_t i = 0; i < in->assignment_count; i++) {
        struct member *member = member_find(classic, in->assignments[i].member_id);
        if (member)
            member_set_assignment(member, in->assignments[i].assignment);
    }
}

void groups_sync(struct groups *groups, struct sync_call sync, struct decision *decision) {
    struct group *group = groups_find(groups, sync.in->group_id);
    if (group && group_kind(group) == CONSUMER_GROUP) {
        consumer_classic_sync(group->modern, sync, decision);
        return;
    }
    struct member *member;
    enum kafka_code code = admit(group, sync.in, &member);
    if (code != NO_ERROR) {
        sync_refuse(sync, code, decision);
        return;
    }
    rebalance_count_sync(member);
    if (group->classic.state == CLASSIC_STABLE) {
        sync_accept(sync, member, decision);
        return;
    }
    member_park_sync(member, sync, decision);
    if (member == group->classic.leader) {
        take_assignments(&group->classic, sync.in);
        rebalance_finish(group, decision);
    }
}
