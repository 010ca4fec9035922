#include "group/streams/answer.h"

#include "group/streams/streams.h"

enum { FIRST_VERSION_WITH_MISSING_TAGS = 1 };

void answer_tasks(const struct modern_member *member, const struct streams_heartbeat *beat) {
    struct topic_runs runs = set_by_topic(member->progress.assigned, beat->arena);
    ROLES_TO_MESSAGE(streams_group_heartbeat_response_task_ids, beat->out, runs,
                     member->group->streams->topology, beat->arena);
}

static struct streams_group_heartbeat_response_status *
add_status(const struct streams_heartbeat *beat, enum streams_status code, const char *detail) {
    struct streams_group_heartbeat_response_status *status =
        &beat->out->status[beat->out->status_count++];
    *status = (struct streams_group_heartbeat_response_status){(int8_t)code, detail};
    return status;
}

static void note_missing_tags(const struct modern_member *member,
                              const struct streams_heartbeat *beat) {
    struct text_list wanted = member->group->streams->rack_aware_tags;
    const char *names[MAX_RACK_AWARE_TAGS];
    struct text_list missing = {names};
    for (size_t i = 0; i < wanted.count; i++)
        if (!traits_find_tag(member->profile.traits, wanted.items[i]))
            names[missing.count++] = wanted.items[i];
    if (missing.count > 0)
        add_status(beat, MISSING_CLIENT_TAGS,
                   arena_printf(beat->arena,
                                "Standbys are spread by tags that this member lacks: %s. Set each "
                                "as client.tag.KEY.",
                                text_list_join(missing, beat->arena)));
}

void answer_statuses(const struct modern_member *member, struct streams_heartbeat *beat,
                     const struct decision *decision) {
    const struct modern_group *modern = member->group;
    const struct streams_group *streams = modern->streams;
    const struct task_layout *layout = streams->layout;
    beat->out->status =
        streams_group_heartbeat_response_status_new(beat->arena, MISSING_CLIENT_TAGS + 1);
    if (member->profile.traits->topology_epoch < streams->topology->value.epoch)
        add_status(
            beat, STALE_TOPOLOGY,
            arena_printf(beat->arena,
                         "The member's topology epoch %d is behind the group's, which is %d.",
                         member->profile.traits->topology_epoch, streams->topology->value.epoch));
    if (decision->now_ms < streams->first_assignment_at_ms)
        add_status(beat, ASSIGNMENT_DELAYED,
                   "The first assignment waits for streams.initial.rebalance.delay.ms.");
    else if (modern->assignment_epoch < modern->epoch && modern->errand_id == 0)
        add_status(beat, ASSIGNMENT_DELAYED,
                   "The next assignment waits for streams.assignment.interval.ms.");
    if (layout->status != STREAMS_READY) {
        beat->missing.detail = &add_status(beat, layout->status, layout->detail)->status_detail;
        beat->missing.topics = layout->missing_topics;
        beat->missing.count = layout->missing_topic_count;
    }
    if (streams->shutdown_requester)
        add_status(beat, SHUTDOWN_APPLICATION,
                   arena_printf(beat->arena,
                                "Member %s met a fatal error and asked the whole application to "
                                "shut down.",
                                streams->shutdown_requester));
    if (beat->version >= FIRST_VERSION_WITH_MISSING_TAGS)
        note_missing_tags(member, beat);
}

/* A source may have fewer partitions than its subtopology has tasks. */
static struct streams_group_heartbeat_response_topic *
partitions_read(const struct task_layout *layout, struct topic_runs runs, int32_t *count,
                struct arena *arena) {
    const struct topology *topology = layout->topology;
    int32_t room = 0;
    for (int32_t r = 0; r < runs.count; r++)
        room += topology->subtopologies[task_subtopology(runs.items[r].topic_id)].input_count;
    struct streams_group_heartbeat_response_topic *topics =
        streams_group_heartbeat_response_topic_new(arena, room);
    for (const struct topic_run *run = runs.items; run < runs.items + runs.count; run++) {
        const struct subtopology *part = &topology->subtopologies[task_subtopology(run->topic_id)];
        for (int32_t i = 0; i < part->input_count; i++) {
            int32_t length = 0;
            while (length < run->count &&
                   run->indexes[length] < layout->partition_counts[part->inputs[i]])
                length++;
            if (length > 0)
                topics[(*count)++] = (struct streams_group_heartbeat_response_topic){
                    arena_text(arena, topology->names->names[part->inputs[i]]), run->indexes,
                    length};
        }
    }
    return topics;
}

void answer_endpoints(const struct modern_group *modern, const struct streams_heartbeat *beat) {
    const struct streams_group *streams = modern->streams;
    struct streams_group_heartbeat_response *out = beat->out;
    struct arena *arena = beat->arena;
    out->endpoint_information_epoch = streams->endpoint_epoch;
    bool is_new_here = beat->in->member_epoch == JOIN_EPOCH && streams->endpoint_epoch != 0;
    if (beat->in->endpoint_information_epoch == streams->endpoint_epoch && !is_new_here)
        return;
    out->partitions_by_user_endpoint =
        streams_group_heartbeat_response_host_new(arena, (int32_t)modern_member_count(modern));
    out->partitions_by_user_endpoint_count = 0;
    TABLE_EACH(&modern->members, struct modern_member, member, entry) {
        const struct streams_traits *traits = member->profile.traits;
        if (!traits->endpoint || arena->size_bytes > GROUPS_MAX_ANSWER_BYTES)
            continue;
        struct streams_group_heartbeat_response_host *host =
            &out->partitions_by_user_endpoint[out->partitions_by_user_endpoint_count++];
        host->user_endpoint.host = arena_text(arena, traits->endpoint->host);
        host->user_endpoint.port = traits->endpoint->port;
        struct topic_runs runs = set_by_topic(member->progress.assigned, arena);
        host->active_partitions = partitions_read(streams->layout, tasks_in_role(runs, ACTIVE_TASK),
                                                  &host->active_partition_count, arena);
        host->standby_partitions =
            partitions_read(streams->layout, tasks_in_role(runs, STANDBY_TASK),
                            &host->standby_partition_count, arena);
    }
}
