#include "group/consumer/migration.h"

#include "group/classic/rebalance.h"
#include "group/consumer/classic_forms.h"
#include "group/modern/membership.h"
#include "group/modern/records.h"
#include "group/records.h"

#include <strings.h>

static bool policy_allows(const struct groups *groups, const char *direction) {
    const char *policy = groups->now.config->group_consumer_migration_policy;
    return strcasecmp(policy, "bidirectional") == 0 || strcasecmp(policy, direction) == 0;
}

bool migration_is_enabled(const struct groups *groups) {
    return policy_allows(groups, "upgrade") || policy_allows(groups, "downgrade");
}

/* The set, less `excepted`, as held since that epoch. */
static const struct partition_set *held_since(const struct partition_set *set,
                                              const struct partition_set *excepted, int32_t epoch,
                                              struct arena *arena) {
    set_builder builder = {0};
    SET_EACH(set, item) {
        if (!set_find(excepted, item->key))
            ARRAY_PUSH(&builder, (struct set_item){item->key, epoch});
    }
    return set_builder_finish_in(&builder, arena);
}

/* What a member said it owned, and has not been assigned since, it may not have given up yet. In
 * the middle of a rebalance it has no assignment. */
static bool emit_converted(const struct member *member, struct recorder to, struct arena *arena,
                           struct err *err) {
    const struct image *image = &member->group->set->now.image;
    struct join_group_request_protocol *protocols =
        join_group_request_protocol_new(arena, member->protocol_count);
    for (int32_t i = 0; i < member->protocol_count; i++)
        protocols[i] = (struct join_group_request_protocol){member->protocols[i].protocol->name,
                                                            member->protocols[i].metadata};
    struct classic_joiner joiner = {member->instance_id,          member->client_id,
                                    member->client_host,          member->session_timeout_ms,
                                    member->rebalance_timeout_ms, protocols,
                                    member->protocol_count};
    member_profile profile;
    const struct partition_set *owned;
    if (!classic_read_joiner(&joiner, image, &profile, &owned, arena, err))
        return false;
    const struct partition_set *assigned = owned;
    if (member->assignment.size > 0 &&
        !classic_read_assignment(member->assignment, image, &assigned, arena, err))
        return false;
    int32_t generation = member->group->classic.generation;
    struct progress progress = {generation, generation,
                                .assigned = held_since(assigned, NULL, generation, arena),
                                .revoking = held_since(owned, assigned, generation, arena)};
    progress.state = progress.revoking ? MEMBER_REVOKING : MEMBER_STABLE;
    emit_profile(to, member->id, &profile);
    emit_target(to, member->id, assigned);
    emit_progress(to, member->id, &progress);
    return true;
}

static bool emit_upgraded(const struct group *group, const char *instance_id,
                          struct decision *decision, struct err *err) {
    const struct classic_group *classic = &group->classic;
    const struct broker_config *config = group->set->now.config;
    if (!policy_allows(group->set, "upgrade"))
        return fail(err, GROUP_ID_NOT_FOUND, "group.consumer.migration.policy is %s",
                    config->group_consumer_migration_policy);
    if (!classic_is_of_consumers(classic))
        return fail(err, GROUP_ID_NOT_FOUND, "its protocol type is %.200s, not consumer",
                    classic->protocol_type);
    bool adds_member = !instance_id || !member_find_static(classic, instance_id);
    if (table_count(&classic->members) + adds_member > (size_t)config->group_consumer_max_size)
        return fail(err, GROUP_ID_NOT_FOUND,
                    "it would have more members than group.consumer.max.size");
    struct recorder to = {decision, CONSUMER_GROUP, group->id};
    int32_t epoch = MAX(classic->generation, FIRST_GROUP_EPOCH);
    emit_epoch(to, epoch, 0);
    emit_assignment_epoch(to, epoch, 0);
    TABLE_EACH(&classic->members, struct member, member, entry) {
        struct arena arena = {0};
        bool ok = emit_converted(member, to, &arena, err);
        arena_free(&arena);
        if (!ok)
            return false;
    }
    return true;
}

bool upgrade(struct group *group, const char *instance_id, struct decision *decision,
             struct err *err) {
    if (!emit_upgraded(group, instance_id, decision, err) ||
        !groups_try_settle(group->set, group->id, decision, err)) {
        decision_drop_records(decision);
        err->code = GROUP_ID_NOT_FOUND;
        return err_prefix(err, "the classic group %.100s cannot become a consumer group",
                          group->id);
    }
    classic_abandon(group, decision);
    modern_activate(group->modern, decision);
    group_note(group->id, decision, "is now a consumer group");
    return true;
}

/* The first member's favourite among those that all have. Joins see to it that there is one. */
static const char *common_protocol(const struct modern_member *first) {
    const struct consumer_group_member_metadata_value_classic *classic =
        first->profile.classic_member_metadata;
    for (int32_t i = 0; i < classic->supported_protocol_count; i++)
        if (classic_protocol_is_common(first->group, classic->supported_protocols[i].name, NULL))
            return classic->supported_protocols[i].name;
    return NULL;
}

static void emit_downgraded(const struct modern_group *modern, const char *protocol,
                            struct decision *decision) {
    struct arena arena = {0};
    struct group_metadata_value value = {
        .protocol_type = "consumer",
        .generation = modern->assignment_epoch,
        .protocol = protocol,
        .current_state_timestamp = decision->wall_ms,
        .members = group_metadata_value_member_new(&arena, (int32_t)modern_member_count(modern)),
    };
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        value.members[value.member_count++] = (struct group_metadata_value_member){
            .member_id = member->id,
            .group_instance_id = member->profile.instance_id,
            .client_id = member->profile.client_id,
            .client_host = member->profile.client_host,
            .rebalance_timeout = member->profile.rebalance_timeout_ms,
            .session_timeout = member->profile.classic_member_metadata->session_timeout_ms,
            .subscription = *classic_find_protocol(member, protocol),
            .assignment = classic_write_assignment(member, &arena),
        };
    }
    value.leader = value.members[0].member_id;
    emit_group_record(decision, modern->group->id, &value);
    arena_free(&arena);
}

bool downgrade_if_due(struct modern_group *modern, struct decision *decision) {
    struct group *group = modern->group;
    const struct modern_member *first =
        TABLE_ITEM(modern->members.first, struct modern_member, entry);
    size_t count = modern_member_count(modern);
    if (!first || modern->classic_member_count < count || !policy_allows(group->set, "downgrade") ||
        count > (size_t)group->set->settings.max_size)
        return false;
    const char *protocol = common_protocol(first);
    if (!protocol)
        return false;
    struct err err;
    emit_downgraded(modern, protocol, decision);
    if (!groups_try_settle(group->set, group->id, decision, &err))
        return false;
    emit_modern_removal(modern, decision);
    groups_settle(group->set, decision);
    classic_restore(group, decision);
    /* Even if nothing is to move: no member knows that it leads, and must watch the topics. */
    rebalance_advance(group, "it is a classic group again", decision);
    return true;
}
