/* Replay of the records of records.h. */
#include "group/group.h"
#include "group/modern/records.h"
#include "group/records.h"
#include "schema/share_group.h"

/* Any of a value's forms. */
union value {
    struct consumer_group_metadata_value consumer_epoch;
    struct share_group_metadata_value share_epoch;
    struct consumer_group_target_assignment_metadata_value assignment;
    member_profile consumer_profile;
    struct share_group_member_metadata_value share_profile;
    struct consumer_group_target_assignment_member_value target;
    struct consumer_group_current_member_assignment_value consumer_progress;
    struct share_group_current_member_assignment_value share_progress;
    struct consumer_group_regular_expression_value matches;
};

static const struct message_type *value_type(enum group_kind kind, enum modern_record record) {
    bool is_share = kind == SHARE_GROUP;
    switch (record) {
    case EPOCH_RECORD:
        return is_share ? &share_group_metadata_value_type : &consumer_group_metadata_value_type;
    case ASSIGNMENT_RECORD: return &consumer_group_target_assignment_metadata_value_type;
    case PROFILE_RECORD:
        return is_share ? &share_group_member_metadata_value_type
                        : &consumer_group_member_metadata_value_type;
    case TARGET_RECORD: return &consumer_group_target_assignment_member_value_type;
    case PROGRESS_RECORD:
        return is_share ? &share_group_current_member_assignment_value_type
                        : &consumer_group_current_member_assignment_value_type;
    case MATCHES_RECORD: return &consumer_group_regular_expression_value_type;
    }
    UNREACHABLE();
}

static struct modern_member *need_member(struct modern_group *modern, const char *id) {
    struct modern_member *member = modern_find_member(modern, id);
    return member ? member : modern_add_member(modern, id);
}

static void replay_epoch(struct modern_group *modern, const union value *value) {
    bool is_share = modern->kind == SHARE_GROUP;
    modern->epoch = is_share ? value->share_epoch.epoch : value->consumer_epoch.epoch;
    modern->recorded_fingerprint = (uint64_t)(is_share ? value->share_epoch.metadata_hash
                                                       : value->consumer_epoch.metadata_hash);
}

static void replay_profile(struct modern_member *member, const union value *value) {
    if (member->group->kind == CONSUMER_GROUP) {
        modern_set_profile(member, &value->consumer_profile);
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
    set_builder builder = {0};
    SET_BUILDER_ADD_TOPICS(&builder, value->target.topic_partitions,
                           value->target.topic_partition_count, 0);
    shared_unref(member->target);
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

static struct progress progress_of(enum group_kind kind, const union value *value) {
    if (kind == SHARE_GROUP) {
        const struct share_group_current_member_assignment_value *stored = &value->share_progress;
        set_builder builder = {0};
        SET_BUILDER_ADD_TOPICS(&builder, stored->assigned_partitions,
                               stored->assigned_partition_count, 0);
        return (struct progress){stored->member_epoch, stored->previous_member_epoch, MEMBER_STABLE,
                                 set_builder_finish(&builder)};
    }
    const struct consumer_group_current_member_assignment_value *stored = &value->consumer_progress;
    /* A state of a later release is read as the one that is looked at again most often. */
    bool is_known = stored->state == MEMBER_STABLE || stored->state == MEMBER_REVOKING;
    return (struct progress){
        stored->member_epoch,
        stored->previous_member_epoch,
        is_known ? (enum member_state)stored->state : MEMBER_WAITING,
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
        modern_set_progress_take(need_member(modern, name), progress_of(modern->kind, value));
        break;
    case MATCHES_RECORD:
        subscriptions_set_matches_take(
            &modern->subscriptions, name,
            name_list_new(value->matches.topics, value->matches.topic_count));
        break;
    }
}

/* A member's target and progress go with its profile, whose tombstone follows theirs. */
static void replay_tombstone(struct group *group, enum modern_record record, const char *name) {
    struct modern_member *member;
    if (record == EPOCH_RECORD) {
        modern_free(group->modern);
        group->modern = NULL;
        groups_remove_if_bare(group);
    } else if (record == MATCHES_RECORD) {
        subscriptions_set_matches_take(&group->modern->subscriptions, name, NULL);
    } else if (record == PROFILE_RECORD && (member = modern_find_member(group->modern, name))) {
        modern_remove_member(member);
    }
}

bool modern_replay(struct groups *groups, enum group_kind kind, enum modern_record record,
                   struct reader *key_reader, struct bytes bytes, struct arena *arena,
                   struct err *err) {
    struct consumer_group_member_metadata_key key = {.member_id = ""};
    bool has_name = record != EPOCH_RECORD && record != ASSIGNMENT_RECORD;
    struct consumer_group_metadata_key short_key;
    union value value;
    if (!(has_name ? consumer_group_member_metadata_key_decode(key_reader, 0, arena, &key, err)
                   : consumer_group_metadata_key_decode(key_reader, 0, arena, &short_key, err)) ||
        (bytes.data && !record_value_decode(value_type(kind, record), bytes, arena, &value, err)))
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
