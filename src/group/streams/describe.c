/* StreamsGroupDescribe. */
#include "group/assignors/sticky.h"
#include "group/modern/membership.h"
#include "group/streams/streams.h"

/* With the partitions that they were given, once the topology can run. */
static struct streams_group_describe_response_topic_info *
describe_topics(const struct task_layout *layout, const stored_topic *from, int32_t count,
                struct arena *arena) {
    struct streams_group_describe_response_topic_info *topics =
        streams_group_describe_response_topic_info_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        int32_t config_count = from[i].topic_config_count;
        topics[i] = (struct streams_group_describe_response_topic_info){
            from[i].name,
            layout->status == STREAMS_READY
                ? layout->partition_counts[topology_find_topic(layout->topology, from[i].name)]
                : from[i].partitions,
            from[i].replication_factor,
            streams_group_describe_response_config_new(arena, config_count), config_count};
        COPY_PAIRS(topics[i].topic_configs, from[i].topic_configs, config_count);
    }
    return topics;
}

static struct streams_group_describe_response_topology *
describe_topology(const struct task_layout *layout, struct arena *arena) {
    struct streams_group_topology_value *value =
        ARENA_NEW(arena, struct streams_group_topology_value);
    struct reader reader = reader_of(layout->topology->encoded);
    struct err err;
    bool is_copied = streams_group_topology_value_decode(&reader, 0, arena, value, &err);
    ASSERT(is_copied);
    struct streams_group_describe_response_topology *out =
        streams_group_describe_response_topology_new(arena, 1);
    out->epoch = value->epoch;
    out->subtopology_count = value->subtopology_count;
    out->subtopologies =
        streams_group_describe_response_subtopology_new(arena, value->subtopology_count);
    for (int32_t s = 0; s < value->subtopology_count; s++) {
        const stored_subtopology *part = &value->subtopologies[s];
        out->subtopologies[s] = (struct streams_group_describe_response_subtopology){
            .subtopology_id = part->subtopology_id,
            .source_topics = part->source_topics,
            .source_topic_count = part->source_topic_count,
            .repartition_sink_topics = part->repartition_sink_topics,
            .repartition_sink_topic_count = part->repartition_sink_topic_count,
            .state_changelog_topics = describe_topics(layout, part->state_changelog_topics,
                                                      part->state_changelog_topic_count, arena),
            .state_changelog_topic_count = part->state_changelog_topic_count,
            .repartition_source_topics =
                describe_topics(layout, part->repartition_source_topics,
                                part->repartition_source_topic_count, arena),
            .repartition_source_topic_count = part->repartition_source_topic_count,
        };
    }
    return out;
}

static struct streams_group_describe_response_assignment
describe_tasks(const struct topology *topology, const struct partition_set *set,
               struct arena *arena) {
    struct topic_runs runs = set_by_topic(set, arena);
    struct streams_group_describe_response_assignment out;
    ROLES_TO_MESSAGE(streams_group_describe_response_task_ids, &out, runs, topology, arena);
    return out;
}

static struct streams_group_describe_response_task_offset *
describe_offsets(const struct topology *topology, const struct task_offsets *offsets,
                 int32_t *count, struct arena *arena) {
    *count = offsets ? offsets->count : 0;
    struct streams_group_describe_response_task_offset *out =
        streams_group_describe_response_task_offset_new(arena, *count);
    for (int32_t i = 0; offsets && i < offsets->count; i++)
        out[i] = (struct streams_group_describe_response_task_offset){
            arena_text(arena, subtopology_id(topology, offsets->items[i].subtopology)),
            offsets->items[i].partition, offsets->items[i].offset};
    return out;
}

static void describe_member(const struct modern_member *member,
                            struct streams_group_describe_response_member *out,
                            struct arena *arena) {
    const struct topology *topology = member->group->streams->topology;
    const struct streams_traits *traits = traits_copy(member->profile.traits, arena);
    out->member_id = arena_text(arena, member->id);
    out->member_epoch = member->progress.epoch;
    out->instance_id = arena_text(arena, member->profile.instance_id);
    out->rack_id = arena_text(arena, member->profile.rack_id);
    out->client_id = arena_text(arena, member->profile.client_id);
    out->client_host = arena_text(arena, member->profile.client_host);
    out->topology_epoch = traits->topology_epoch;
    out->process_id = traits->process_id;
    if (traits->endpoint) {
        out->user_endpoint = streams_group_describe_response_endpoint_new(arena, 1);
        out->user_endpoint->host = traits->endpoint->host;
        out->user_endpoint->port = traits->endpoint->port;
    }
    out->client_tags = streams_group_describe_response_tag_new(arena, traits->tag_count);
    out->client_tag_count = traits->tag_count;
    COPY_PAIRS(out->client_tags, traits->tags, traits->tag_count);
    out->task_offsets =
        describe_offsets(topology, member->task_offsets, &out->task_offset_count, arena);
    out->task_end_offsets =
        describe_offsets(topology, member->task_end_offsets, &out->task_end_offset_count, arena);
    out->assignment = describe_tasks(topology, member->progress.assigned, arena);
    out->target_assignment = describe_tasks(topology, member->target, arena);
}

bool groups_describe_streams(const struct groups *groups,
                             struct streams_group_describe_response_group *out, struct arena *arena,
                             struct err *err) {
    const struct modern_group *modern = modern_find(groups, STREAMS_GROUP, out->group_id, err);
    if (!modern)
        return false;
    out->group_state = modern_state_name(modern);
    out->group_epoch = modern->epoch;
    out->assignment_epoch = modern->assignment_epoch;
    out->assignor_name = STICKY_ASSIGNOR;
    if (modern->streams->topology) {
        /* The group's own is only as fresh as its last heartbeat. */
        const struct task_layout *layout =
            task_layout_new(modern->streams->topology, &groups->now.image);
        out->topology = describe_topology(layout, arena);
        shared_unref(layout);
    }
    out->members =
        streams_group_describe_response_member_new(arena, (int32_t)modern_member_count(modern));
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        if (arena->size_bytes <= GROUPS_MAX_ANSWER_BYTES)
            describe_member(member, &out->members[out->member_count++], arena);
    }
    return true;
}
