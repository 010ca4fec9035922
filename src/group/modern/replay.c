/* Replay of the records of records.h. */
#include "group/group.h"
#include "group/modern/records.h"
#include "group/records.h"
#include "group/streams/records.h"
#include "group/streams/streams.h"
#include "schema/share_group.h"

/* Any of a value's forms. */
union value {
    struct consumer_group_metadata_value consumer_epoch;
    struct share_group_metadata_value share_epoch;
    struct streams_group_metadata_value streams_epoch;
    struct consumer_group_target_assignment_metadata_value assignment;
    struct consumer_group_member_metadata_value consumer_profile;
    struct share_group_member_metadata_value share_profile;
    struct streams_group_member_metadata_value streams_profile;
    struct consumer_group_target_assignment_member_value target;
    struct streams_group_target_assignment_member_value streams_target;
    struct consumer_group_current_member_assignment_value consumer_progress;
    struct share_group_current_member_assignment_value share_progress;
    struct streams_group_current_member_assignment_value streams_progress;
    struct consumer_group_regular_expression_value matches;
    struct streams_group_topology_value stored_topology;
    const struct topology *topology; /* What that becomes, once it has been checked. */
};

static const struct message_type *const value_types[][TOPOLOGY_RECORD + 1] = {
    [CONSUMER_GROUP] = {&consumer_group_metadata_value_type,
                        &consumer_group_target_assignment_metadata_value_type,
                        &consumer_group_member_metadata_value_type,
                        &consumer_group_target_assignment_member_value_type,
                        &consumer_group_current_member_assignment_value_type,
                        &consumer_group_regular_expression_value_type},
    [SHARE_GROUP] = {&share_group_metadata_value_type,
                     &consumer_group_target_assignment_metadata_value_type,
                     &share_group_member_metadata_value_type,
                     &consumer_group_target_assignment_member_value_type,
                     &share_group_current_member_assignment_value_type},
    [STREAMS_GROUP] = {&streams_group_metadata_value_type,
                       &consumer_group_target_assignment_metadata_value_type,
                       &streams_group_member_metadata_value_type,
                       &streams_group_target_assignment_member_value_type,
                       &streams_group_current_member_assignment_value_type,
                       [TOPOLOGY_RECORD] = &streams_group_topology_value_type},
};

static struct modern_member *need_member(struct modern_group *modern, const char *id) {
    struct modern_member *member = modern_find_member(modern, id);
    return member ? member : modern_add_member(modern, id);
}

static void replay_epoch(struct modern_group *modern, const union value *value) {
    if (modern->streams) {
        modern->epoch = value->streams_epoch.epoch;
        modern->recorded_fingerprint = (uint64_t)value->streams_epoch.metadata_hash;
        modern->streams->validated_topology_epoch = value->streams_epoch.validated_topology_epoch;
        return;
    }
    bool is_share = modern->kind == SHARE_GROUP;
    modern->epoch = is_share ? value->share_epoch.epoch : value->consumer_epoch.epoch;
    modern->recorded_fingerprint = (uint64_t)(is_share ? value->share_epoch.metadata_hash
                                                       : value->consumer_epoch.metadata_hash);
}

static void replay_profile(struct modern_member *member, const union value *value) {
    if (member->group->kind == CONSUMER_GROUP) {
        const struct consumer_group_member_metadata_value *stored = &value->consumer_profile;
        modern_set_profile(
            member, &(member_profile){stored->instance_id, stored->rack_id, stored->client_id,
                                      stored->client_host, stored->subscribed_topic_names,
                                      stored->subscribed_topic_name_count,
                                      stored->subscribed_topic_regex, stored->rebalance_timeout_ms,
                                      stored->server_assignor, stored->classic_member_metadata});
        return;
    }
    if (member->group->streams) {
        streams_replay_profile(member, &value->streams_profile);
        return;
    }
    const struct share_group_member_metadata_value *stored = &value->share_profile;
    modern_set_profile(member,
                       &(member_profile){
                           .rack_id = stored->rack_id,
                           .client_id = stored->client_id,
                           .client_host = stored->client_host,
                           .subscribed_topic_names = stored->subscribed_topic_names,
                           .subscribed_topic_name_count = stored->subscribed_topic_name_count,
                       });
}

static void replay_target(struct modern_member *member, const union value *value) {
    shared_unref(member->target);
    if (member->group->streams) {
        member->target = streams_target_of(member->group->streams, &value->streams_target);
        return;
    }
    set_builder builder = {0};
    SET_BUILDER_ADD_TOPICS(&builder, value->target.topic_partitions,
                           value->target.topic_partition_count, 0);
    member->target = set_builder_finish(&builder);
}

static const struct partition_set *
set_with_epochs(const struct consumer_group_current_member_assignment_value_topic *topics,
                int32_t count, int32_t member_epoch) {
    set_builder builder = {0};
    for (const struct consumer_group_current_member_assignment_value_topic *topic = topics;
         count-- > 0; topic++)
        for (int32_t i = 0; i < topic->partition_count; i++)
            set_builder_add(&builder, topic->topic_id, &topic->partitions[i], 1,
                            i < topic->assignment_epoch_count ? topic->assignment_epochs[i]
                                                              : member_epoch);
    return set_builder_finish(&builder);
}

static struct progress progress_of(const struct modern_group *modern, const union value *value) {
    if (modern->streams)
        return streams_progress_of(modern->streams, &value->streams_progress);
    if (modern->kind == SHARE_GROUP) {
        const struct share_group_current_member_assignment_value *stored = &value->share_progress;
        set_builder builder = {0};
        SET_BUILDER_ADD_TOPICS(&builder, stored->assigned_partitions,
                               stored->assigned_partition_count, 0);
        return (struct progress){stored->member_epoch, stored->previous_member_epoch, MEMBER_STABLE,
                                 set_builder_finish(&builder)};
    }
    const struct consumer_group_current_member_assignment_value *stored = &value->consumer_progress;
    return (struct progress){
        stored->member_epoch,
        stored->previous_member_epoch,
        member_state_of(stored->state),
        set_with_epochs(stored->assigned_partitions, stored->assigned_partition_count,
                        stored->member_epoch),
        set_with_epochs(stored->partitions_pending_revocation,
                        stored->partitions_pending_revocation_count, stored->member_epoch),
    };
}

static void replay_value(struct modern_group *modern, enum modern_record record, const char *name,
                         const union value *value) {
    switch (record) {
    case EPOCH_RECORD: replay_epoch(modern, value); break;
    case ASSIGNMENT_RECORD:
        modern->assignment_epoch = value->assignment.assignment_epoch;
        modern->assigned_at_ms = value->assignment.assignment_timestamp;
        break;
    case PROFILE_RECORD: replay_profile(need_member(modern, name), value); break;
    case TARGET_RECORD: replay_target(need_member(modern, name), value); break;
    case PROGRESS_RECORD:
        modern_set_progress_take(need_member(modern, name), progress_of(modern, value));
        break;
    case MATCHES_RECORD:
        subscriptions_set_matches_take(
            &modern->subscriptions, name,
            name_list_new(value->matches.topics, value->matches.topic_count));
        break;
    case TOPOLOGY_RECORD: streams_set_topology_take(modern, value->topology); break;
    }
}

/* A member's target and progress go with its profile, whose tombstone follows theirs. */
static void replay_tombstone(struct group *group, enum modern_record record, const char *name) {
    struct modern_member *member;
    if (record == EPOCH_RECORD) {
        modern_free(group->modern);
        group->modern = NULL;
        groups_remove_if_bare(group);
    } else if (record == TOPOLOGY_RECORD) {
        streams_set_topology_take(group->modern, NULL);
    } else if (record == MATCHES_RECORD) {
        subscriptions_set_matches_take(&group->modern->subscriptions, name, NULL);
    } else if (record == PROFILE_RECORD && (member = modern_find_member(group->modern, name))) {
        modern_remove_member(member);
    }
}

static bool decode_value(enum group_kind kind, enum modern_record record, struct bytes bytes,
                         struct arena *arena, union value *value, struct err *err) {
    if (!record_value_decode(value_types[kind][record], bytes, arena, value, err))
        return false;
    if (record != TOPOLOGY_RECORD)
        return true;
    value->topology = topology_new(&value->stored_topology, err);
    return value->topology != NULL;
}

bool modern_replay(struct groups *groups, enum group_kind kind, enum modern_record record,
                   struct reader *key_reader, struct bytes bytes, struct arena *arena,
                   struct err *err) {
    struct consumer_group_member_metadata_key key = {.member_id = ""};
    bool has_name =
        record != EPOCH_RECORD && record != ASSIGNMENT_RECORD && record != TOPOLOGY_RECORD;
    struct consumer_group_metadata_key short_key;
    union value value;
    if (!(has_name ? consumer_group_member_metadata_key_decode(key_reader, 0, arena, &key, err)
                   : consumer_group_metadata_key_decode(key_reader, 0, arena, &short_key, err)) ||
        (bytes.data && !decode_value(kind, record, bytes, arena, &value, err)))
        return false;
    const char *group_id = has_name ? key.group_id : short_key.group_id;
    struct group *group = groups_find(groups, group_id);
    if (!bytes.data) {
        if (group && group_kind(group) == kind)
            replay_tombstone(group, record, key.member_id);
        return true;
    }
    if (!group)
        group = groups_add(groups, group_id);
    if (group_kind(group) != kind) {
        modern_free(group->modern);
        group->modern = modern_new(group, kind);
    }
    replay_value(group->modern, record, key.member_id, &value);
    return true;
}
