/* Where a record has the layout of a consumer group's, the latter's codec serves. */
#include "group/modern/records.h"

#include "group/group.h"
#include "group/records.h"
#include "group/streams/records.h"
#include "group/streams/streams.h"
#include "schema/share_group.h"

static const int16_t types[][TOPOLOGY_RECORD + 1] = {
    [CONSUMER_GROUP] = {CONSUMER_GROUP_METADATA_KEY_TYPE,
                        CONSUMER_GROUP_TARGET_ASSIGNMENT_METADATA_KEY_TYPE,
                        CONSUMER_GROUP_MEMBER_METADATA_KEY_TYPE,
                        CONSUMER_GROUP_TARGET_ASSIGNMENT_MEMBER_KEY_TYPE,
                        CONSUMER_GROUP_CURRENT_MEMBER_ASSIGNMENT_KEY_TYPE,
                        CONSUMER_GROUP_REGULAR_EXPRESSION_KEY_TYPE},
    [SHARE_GROUP] = {SHARE_GROUP_METADATA_KEY_TYPE, SHARE_GROUP_TARGET_ASSIGNMENT_METADATA_KEY_TYPE,
                     SHARE_GROUP_MEMBER_METADATA_KEY_TYPE,
                     SHARE_GROUP_TARGET_ASSIGNMENT_MEMBER_KEY_TYPE,
                     SHARE_GROUP_CURRENT_MEMBER_ASSIGNMENT_KEY_TYPE},
    [STREAMS_GROUP] = {STREAMS_GROUP_METADATA_KEY_TYPE,
                       STREAMS_GROUP_TARGET_ASSIGNMENT_METADATA_KEY_TYPE,
                       STREAMS_GROUP_MEMBER_METADATA_KEY_TYPE,
                       STREAMS_GROUP_TARGET_ASSIGNMENT_MEMBER_KEY_TYPE,
                       STREAMS_GROUP_CURRENT_MEMBER_ASSIGNMENT_KEY_TYPE,
                       [TOPOLOGY_RECORD] = STREAMS_GROUP_TOPOLOGY_KEY_TYPE},
};

bool modern_record_identify(int16_t type, enum group_kind *kind, enum modern_record *record) {
    for (*kind = CONSUMER_GROUP; *kind <= STREAMS_GROUP; (*kind)++)
        for (*record = EPOCH_RECORD; *record <= TOPOLOGY_RECORD; (*record)++)
            if (type > 0 && types[*kind][*record] == type)
                return true;
    return false;
}

struct recorder recorder_of(const struct modern_group *modern, struct decision *decision) {
    return (struct recorder){decision, modern->kind, modern->group->id, modern->streams};
}

/* `name` is a member's id or a pattern, or null for a record of the group as a whole. */
static void emit(struct recorder to, enum modern_record record, const char *name,
                 const struct message_type *value_type, const void *value) {
    struct consumer_group_metadata_key short_key = {to.group_id};
    struct consumer_group_member_metadata_key long_key = {to.group_id, name};
    struct message_type key_type =
        name ? consumer_group_member_metadata_key_type : consumer_group_metadata_key_type;
    key_type.key = types[to.kind][record];
    emit_record(to.decision, &key_type, name ? (void *)&long_key : &short_key, value_type, value,
                0);
}

#define EMIT(to, record, name, type, ...)                                                          \
    emit(to, record, name, &type##_type, &(struct type){__VA_ARGS__})
/* The same for a value that an expression gives. */
#define EMIT_VALUE(to, record, name, type, expression)                                             \
    emit(to, record, name, &type##_type, (struct type[]){expression})

void emit_epoch(struct recorder to, int32_t epoch, uint64_t fingerprint) {
    struct arena arena = {0};
    if (to.kind == STREAMS_GROUP)
        EMIT_VALUE(to, EPOCH_RECORD, NULL, streams_group_metadata_value,
                   streams_epoch_value(to.streams, epoch, fingerprint, &arena));
    else if (to.kind == SHARE_GROUP)
        EMIT(to, EPOCH_RECORD, NULL, share_group_metadata_value, epoch, (int64_t)fingerprint);
    else
        EMIT(to, EPOCH_RECORD, NULL, consumer_group_metadata_value, epoch, (int64_t)fingerprint);
    arena_free(&arena);
}

void emit_assignment_epoch(struct recorder to, int32_t epoch, int64_t assigned_at_ms) {
    EMIT(to, ASSIGNMENT_RECORD, NULL, consumer_group_target_assignment_metadata_value, epoch,
         assigned_at_ms);
}

void emit_profile(struct recorder to, const char *member_id, const member_profile *profile) {
    if (to.kind == STREAMS_GROUP)
        EMIT_VALUE(to, PROFILE_RECORD, member_id, streams_group_member_metadata_value,
                   streams_profile_value(profile));
    else if (to.kind == SHARE_GROUP)
        EMIT(to, PROFILE_RECORD, member_id, share_group_member_metadata_value, profile->rack_id,
             profile->client_id, profile->client_host, profile->subscribed_topic_names,
             profile->subscribed_topic_name_count);
    else
        EMIT(to, PROFILE_RECORD, member_id, consumer_group_member_metadata_value,
             profile->instance_id, profile->rack_id, profile->client_id, profile->client_host,
             profile->subscribed_topic_names, profile->subscribed_topic_name_count,
             profile->subscribed_topic_regex, profile->rebalance_timeout_ms,
             profile->server_assignor, profile->classic_member_metadata);
}

void emit_target(struct recorder to, const char *member_id, const struct partition_set *target) {
    struct arena arena = {0};
    if (to.kind == STREAMS_GROUP) {
        EMIT_VALUE(to, TARGET_RECORD, member_id, streams_group_target_assignment_member_value,
                   streams_target_value(to.streams, target, &arena));
    } else {
        struct topic_runs runs = set_by_topic(target, &arena);
        struct consumer_group_target_assignment_member_value_topic *topics =
            consumer_group_target_assignment_member_value_topic_new(&arena, runs.count);
        RUNS_TO_TOPICS(runs, topics);
        EMIT(to, TARGET_RECORD, member_id, consumer_group_target_assignment_member_value, topics,
             runs.count);
    }
    arena_free(&arena);
}

static struct consumer_group_current_member_assignment_value_topic *
topics_with_epochs(struct topic_runs runs, struct arena *arena) {
    struct consumer_group_current_member_assignment_value_topic *topics =
        consumer_group_current_member_assignment_value_topic_new(arena, runs.count);
    RUNS_TO_TOPICS(runs, topics);
    for (int32_t i = 0; i < runs.count; i++) {
        topics[i].assignment_epochs = runs.items[i].epochs;
        topics[i].assignment_epoch_count = runs.items[i].count;
    }
    return topics;
}

void emit_progress(struct recorder to, const char *member_id, const struct progress *progress) {
    struct arena arena = {0};
    if (to.kind == STREAMS_GROUP) {
        EMIT_VALUE(to, PROGRESS_RECORD, member_id, streams_group_current_member_assignment_value,
                   streams_progress_value(to.streams, progress, &arena));
    } else if (to.kind == SHARE_GROUP) {
        struct topic_runs assigned = set_by_topic(progress->assigned, &arena);
        struct share_group_current_member_assignment_value_topic *topics =
            share_group_current_member_assignment_value_topic_new(&arena, assigned.count);
        RUNS_TO_TOPICS(assigned, topics);
        EMIT(to, PROGRESS_RECORD, member_id, share_group_current_member_assignment_value,
             progress->epoch, progress->previous_epoch, MEMBER_STABLE, topics, assigned.count);
    } else {
        struct topic_runs assigned = set_by_topic(progress->assigned, &arena);
        struct topic_runs revoking = set_by_topic(progress->revoking, &arena);
        EMIT(to, PROGRESS_RECORD, member_id, consumer_group_current_member_assignment_value,
             progress->epoch, progress->previous_epoch, (int8_t)progress->state,
             topics_with_epochs(assigned, &arena), assigned.count,
             topics_with_epochs(revoking, &arena), revoking.count);
    }
    arena_free(&arena);
}

void emit_matches(struct recorder to, const char *pattern, const struct name_list *matches,
                  int64_t sequence) {
    if (matches)
        EMIT(to, MATCHES_RECORD, pattern, consumer_group_regular_expression_value,
             (const char **)matches->names, matches->count, sequence, to.decision->wall_ms);
    else
        emit(to, MATCHES_RECORD, pattern, NULL, NULL);
}

void emit_topology(struct recorder to, const struct topology *topology) {
    emit(to, TOPOLOGY_RECORD, NULL, &streams_group_topology_value_type, &topology->value);
}

void emit_member_removal(struct recorder to, const char *member_id) {
    emit(to, PROGRESS_RECORD, member_id, NULL, NULL);
    emit(to, TARGET_RECORD, member_id, NULL, NULL);
    emit(to, PROFILE_RECORD, member_id, NULL, NULL);
}

void emit_modern_removal(const struct modern_group *modern, struct decision *decision) {
    struct recorder to = recorder_of(modern, decision);
    TABLE_EACH(&modern->members, struct modern_member, member, entry)
        emit_member_removal(to, member->id);
    TABLE_EACH(&modern->subscriptions.patterns, struct pattern, pattern, entry) {
        if (pattern->matches)
            emit_matches(to, pattern->text, NULL, 0);
    }
    if (modern->streams)
        emit(to, TOPOLOGY_RECORD, NULL, NULL, NULL);
    emit(to, ASSIGNMENT_RECORD, NULL, NULL, NULL);
    emit(to, EPOCH_RECORD, NULL, NULL, NULL);
}
