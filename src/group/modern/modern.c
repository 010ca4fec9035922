#include "base/text.h"
#include "group/group.h"
#include "group/modern/fingerprint.h"
#include "group/streams/streams.h"

/* A compacted log can give a partition to its next holder before it takes it from the last. */
struct held_partition {
    struct table_entry entry;
    struct partition_key key;
    int32_t holder_count;
};

struct modern_group *modern_new(struct group *group, enum group_kind kind) {
    struct modern_group *modern = NEW(struct modern_group);
    modern->group = group;
    modern->kind = kind;
    modern->streams = kind == STREAMS_GROUP ? streams_new() : NULL;
    modern->epoch = modern->assignment_epoch = FIRST_GROUP_EPOCH;
    return modern;
}

void modern_free(struct modern_group *modern) {
    if (!modern)
        return;
    TABLE_EACH(&modern->members, struct modern_member, member, entry)
        modern_remove_member(member);
    if (modern->streams)
        streams_free(modern);
    subscriptions_destroy(&modern->subscriptions);
    free(modern);
}

struct modern_member *modern_find_member(const struct modern_group *modern, const char *id) {
    return TABLE_FIND_TEXT(&modern->members, id, struct modern_member, entry);
}

struct modern_member *modern_find_static(const struct modern_group *modern,
                                         const char *instance_id) {
    return TABLE_FIND_TEXT(&modern->static_members, instance_id, struct modern_member,
                           static_entry);
}

static struct held_partition *find_held(const struct modern_group *modern,
                                        struct partition_key key) {
    return TABLE_FIND(&modern->held_partitions, &key, sizeof(key), struct held_partition, entry);
}

int32_t modern_holder_count(const struct modern_group *modern, struct partition_key key) {
    const struct held_partition *held = find_held(modern, key);
    return held ? held->holder_count : 0;
}

static void count_holder(struct modern_group *modern, struct partition_key key, int32_t change) {
    struct held_partition *held = find_held(modern, key);
    if (!held) {
        held = NEW(struct held_partition);
        held->key = key;
        table_add(&modern->held_partitions, &held->entry, &held->key, sizeof(held->key));
    }
    held->holder_count += change;
    if (held->holder_count == 0) {
        table_remove(&modern->held_partitions, &held->entry);
        free(held);
    }
}

static void count_holdings(const struct modern_member *member, const struct progress *progress,
                           int32_t change) {
    struct modern_group *modern = member->group;
    const struct partition_set *sets[] = {progress->assigned, progress->revoking};
    for (size_t i = 0; modern->kind != SHARE_GROUP && i < COUNT_OF(sets); i++) {
        SET_EACH(sets[i], item) {
            count_holder(modern, item->key, change);
            if (modern->streams)
                count_holder(modern, task_in_process(item->key, member->process), change);
        }
    }
}

void modern_set_progress_take(struct modern_member *member, struct progress progress) {
    count_holdings(member, &progress, 1);
    count_holdings(member, &member->progress, -1);
    if (member->group->streams && !set_equal(progress.assigned, member->progress.assigned))
        streams_note_change(member);
    shared_unref(member->progress.assigned);
    shared_unref(member->progress.revoking);
    member->progress = progress;
}

struct modern_member *modern_add_member(struct modern_group *modern, const char *id) {
    struct modern_member *member = NEW(struct modern_member);
    member->group = modern;
    member->id = text_copy(id);
    member->progress.previous_epoch = LEAVE_EPOCH;
    table_add(&modern->members, &member->entry, member->id, strlen(id));
    static const struct streams_traits no_traits = {.process_id = ""};
    member->profile.traits = modern->streams ? &no_traits : NULL;
    modern_set_profile(
        member,
        &(member_profile){.client_id = "", .client_host = "", .traits = member->profile.traits});
    return member;
}

static void withdraw_profile(struct modern_member *member) {
    struct modern_group *modern = member->group;
    if (modern->streams)
        streams_note_change(member);
    modern->members_fingerprint -= member->fingerprint;
    modern->classic_member_count -= member_is_classic(member);
    if (member->profile.instance_id)
        table_remove(&modern->static_members, &member->static_entry);
    if (member->topics)
        subscriptions_release_list(&modern->subscriptions, member->topics);
    subscriptions_release_pattern(&modern->subscriptions, member->pattern);
    arena_free(&member->arena);
}

void modern_remove_member(struct modern_member *member) {
    struct heap *deadlines = &member->group->group->set->deadlines;
    deadline_clear(deadlines, &member->session);
    deadline_clear(deadlines, &member->step);
    modern_set_progress_take(member, (struct progress){0});
    withdraw_profile(member);
    table_remove(&member->group->members, &member->entry);
    shared_unref(member->target);
    shared_unref(member->task_offsets);
    shared_unref(member->task_end_offsets);
    free(member->id);
    free(member);
}

static struct consumer_group_member_metadata_value_classic *
copy_classic(const struct consumer_group_member_metadata_value_classic *from, struct arena *arena) {
    if (!from)
        return NULL;
    struct consumer_group_member_metadata_value_classic *to = arena_copy(arena, from, sizeof(*to));
    to->supported_protocols =
        consumer_group_member_metadata_value_protocol_new(arena, from->supported_protocol_count);
    for (int32_t i = 0; i < from->supported_protocol_count; i++) {
        to->supported_protocols[i].name = arena_text(arena, from->supported_protocols[i].name);
        to->supported_protocols[i].metadata =
            arena_bytes(arena, from->supported_protocols[i].metadata);
    }
    return to;
}

/* A static member counts by its instance id, so that its restart changes nothing. */
static uint64_t fingerprint_member(const struct modern_member *member) {
    const member_profile *profile = &member->profile;
    const char *const parts[] = {profile->instance_id, profile->instance_id ? NULL : member->id,
                                 profile->rack_id, profile->server_assignor,
                                 member->pattern ? member->pattern->text : NULL};
    uint64_t fingerprint = fingerprint_add(0, member->topics->text);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        fingerprint = fingerprint_add(fingerprint, bytes_of_text(parts[i]));
    return traits_fingerprint(fingerprint, profile->traits);
}

void modern_set_profile(struct modern_member *member, const member_profile *profile) {
    struct modern_group *modern = member->group;
    const struct name_list *topics =
        subscriptions_use_list(&modern->subscriptions, profile->subscribed_topic_names,
                               profile->subscribed_topic_name_count);
    struct pattern *pattern =
        subscriptions_use_pattern(&modern->subscriptions, profile->subscribed_topic_regex);
    withdraw_profile(member);
    struct arena *arena = &member->arena;
    /* Only a damaged log gives one instance id to two members. The first keeps it. */
    bool is_static = profile->instance_id && !modern_find_static(modern, profile->instance_id);
    member->topics = topics;
    member->pattern = pattern;
    member->profile = (member_profile){
        .instance_id = is_static ? arena_text(arena, profile->instance_id) : NULL,
        .rack_id = arena_text(arena, profile->rack_id),
        .client_id = arena_text(arena, profile->client_id),
        .client_host = arena_text(arena, profile->client_host),
        .subscribed_topic_names = (const char **)topics->names,
        .subscribed_topic_name_count = topics->count,
        .subscribed_topic_regex = pattern ? pattern->text : "",
        .rebalance_timeout_ms = profile->rebalance_timeout_ms,
        .server_assignor = arena_text(arena, profile->server_assignor),
        .classic_member_metadata = copy_classic(profile->classic_member_metadata, arena),
        .traits = traits_copy(profile->traits, arena),
    };
    if (modern->streams) {
        count_holdings(member, &member->progress, -1);
        member->process = fingerprint_add(0, bytes_of_text(member->profile.traits->process_id));
        count_holdings(member, &member->progress, 1);
        streams_note_change(member);
    }
    member->fingerprint = fingerprint_member(member);
    modern->members_fingerprint += member->fingerprint;
    modern->classic_member_count += member_is_classic(member);
    if (is_static)
        table_add(&modern->static_members, &member->static_entry, member->profile.instance_id,
                  strlen(member->profile.instance_id));
}

bool modern_is_subscribed(const struct modern_group *modern, const char *topic) {
    return modern->streams
               ? modern_member_count(modern) > 0 && streams_readers(modern->streams, topic)
               : subscriptions_include(&modern->subscriptions, topic);
}

const char *modern_state_name(const struct modern_group *modern) {
    if (modern_member_count(modern) == 0)
        return "Empty";
    if (modern->kind == SHARE_GROUP)
        return "Stable";
    if (modern->streams && !streams_is_validated(modern->streams))
        return "NotReady";
    if (modern->epoch > modern->assignment_epoch)
        return "Assigning";
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        if (!member_is_at_target(member))
            return "Reconciling";
    }
    return "Stable";
}

struct group_config modern_config(const struct modern_group *modern) {
    const struct surroundings *now = &modern->group->set->now;
    return group_config_resolve(now->config,
                                image_find_group_settings(&now->image, modern->group->id));
}

struct modern_timing modern_timing(const struct modern_group *modern) {
    struct group_config config = modern_config(modern);
    if (modern->kind == STREAMS_GROUP)
        return (struct modern_timing){
            config.streams_session_timeout_ms, config.streams_heartbeat_interval_ms,
            config.streams_assignment_interval_ms, config.streams_assignor_offload_enable};
    if (modern->kind == SHARE_GROUP)
        return (struct modern_timing){
            config.share_session_timeout_ms, config.share_heartbeat_interval_ms,
            config.share_assignment_interval_ms, config.share_assignor_offload_enable};
    return (struct modern_timing){
        config.consumer_session_timeout_ms, config.consumer_heartbeat_interval_ms,
        config.consumer_assignment_interval_ms, config.consumer_assignor_offload_enable};
}
