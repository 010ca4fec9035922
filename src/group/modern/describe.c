/* ConsumerGroupDescribe and ShareGroupDescribe. */
#include "group/modern/membership.h"
#include "group/modern/target.h"

enum { CLASSIC_MEMBER_TYPE = 0, CONSUMER_MEMBER_TYPE = 1 };

struct named_runs {
    struct topic_runs runs;
    const char **names;
};

/* Without the topics that have been deleted. */
static struct named_runs name_runs(const struct partition_set *set, const struct groups *groups,
                                   struct arena *arena) {
    struct topic_runs all = set_by_topic(set, arena);
    struct named_runs named = {{all.items}, ARENA_ARRAY(arena, const char *, all.count)};
    for (int32_t i = 0; i < all.count; i++) {
        const struct topic_state *topic =
            image_find_topic_by_id(&groups->now.image, all.items[i].topic_id);
        if (!topic)
            continue;
        named.names[named.runs.count] = arena_text(arena, topic->name);
        named.runs.items[named.runs.count++] = all.items[i];
    }
    return named;
}

static struct consumer_group_describe_response_assignment
consumer_assignment(const struct partition_set *set, const struct groups *groups,
                    struct arena *arena) {
    struct named_runs named = name_runs(set, groups, arena);
    struct consumer_group_describe_response_topic *topics =
        consumer_group_describe_response_topic_new(arena, named.runs.count);
    RUNS_TO_TOPICS(named.runs, topics);
    for (int32_t i = 0; i < named.runs.count; i++)
        topics[i].topic_name = named.names[i];
    return (struct consumer_group_describe_response_assignment){topics, named.runs.count};
}

bool groups_describe_consumer(const struct groups *groups,
                              struct consumer_group_describe_response_group *out,
                              struct arena *arena, struct err *err) {
    const struct modern_group *modern = modern_find(groups, CONSUMER_GROUP, out->group_id, err);
    if (!modern)
        return false;
    out->group_state = modern_state_name(modern);
    out->group_epoch = modern->epoch;
    out->assignment_epoch = modern->assignment_epoch;
    out->assignor_name = target_assignor(modern)->name;
    out->members =
        consumer_group_describe_response_member_new(arena, (int32_t)modern_member_count(modern));
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        if (arena->size_bytes > GROUPS_MAX_ANSWER_BYTES)
            break;
        const member_profile *profile = &member->profile;
        out->members[out->member_count++] = (struct consumer_group_describe_response_member){
            .member_id = arena_text(arena, member->id),
            .instance_id = arena_text(arena, profile->instance_id),
            .rack_id = arena_text(arena, profile->rack_id),
            .member_epoch = member->progress.epoch,
            .client_id = arena_text(arena, profile->client_id),
            .client_host = arena_text(arena, profile->client_host),
            .subscribed_topic_names = name_list_copy(member->topics, arena),
            .subscribed_topic_name_count = member->topics->count,
            .subscribed_topic_regex = arena_text(arena, profile->subscribed_topic_regex),
            .assignment = consumer_assignment(member->progress.assigned, groups, arena),
            .target_assignment = consumer_assignment(member->target, groups, arena),
            .member_type = member_is_classic(member) ? CLASSIC_MEMBER_TYPE : CONSUMER_MEMBER_TYPE,
        };
    }
    return true;
}

static struct share_group_describe_response_assignment
share_assignment(const struct partition_set *set, const struct groups *groups,
                 struct arena *arena) {
    struct named_runs named = name_runs(set, groups, arena);
    struct share_group_describe_response_topic *topics =
        share_group_describe_response_topic_new(arena, named.runs.count);
    RUNS_TO_TOPICS(named.runs, topics);
    for (int32_t i = 0; i < named.runs.count; i++)
        topics[i].topic_name = named.names[i];
    return (struct share_group_describe_response_assignment){topics, named.runs.count};
}

bool groups_describe_share(const struct groups *groups,
                           struct share_group_describe_response_group *out, struct arena *arena,
                           struct err *err) {
    const struct modern_group *modern = modern_find(groups, SHARE_GROUP, out->group_id, err);
    if (!modern)
        return false;
    out->group_state = modern_state_name(modern);
    out->group_epoch = modern->epoch;
    out->assignment_epoch = modern->assignment_epoch;
    out->assignor_name = target_assignor(modern)->name;
    out->members =
        share_group_describe_response_member_new(arena, (int32_t)modern_member_count(modern));
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        if (arena->size_bytes > GROUPS_MAX_ANSWER_BYTES)
            break;
        out->members[out->member_count++] = (struct share_group_describe_response_member){
            .member_id = arena_text(arena, member->id),
            .rack_id = arena_text(arena, member->profile.rack_id),
            .member_epoch = member->progress.epoch,
            .client_id = arena_text(arena, member->profile.client_id),
            .client_host = arena_text(arena, member->profile.client_host),
            .subscribed_topic_names = name_list_copy(member->topics, arena),
            .subscribed_topic_name_count = member->topics->count,
            .assignment = share_assignment(member->progress.assigned, groups, arena),
        };
    }
    return true;
}
