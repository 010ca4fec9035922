/* StreamsGroupHeartbeat: joining, staying and leaving, all in one request. */
#include "base/text.h"
#include "group/modern/epoch.h"
#include "group/modern/membership.h"
#include "group/modern/records.h"
#include "group/streams/answer.h"
#include "group/streams/reconcile.h"
#include "group/streams/streams.h"

static bool check_join(const struct streams_group_heartbeat_request *in, struct err *err) {
    if (in->rebalance_timeout_ms == -1)
        return fail(err, INVALID_REQUEST, "RebalanceTimeoutMs must be provided in first request.");
    if (in->active_task_count != 0 || in->standby_task_count != 0 || in->warmup_task_count != 0)
        return fail(err, INVALID_REQUEST,
                    "ActiveTasks, StandbyTasks and WarmupTasks must be empty when (re-)joining.");
    return in->topology || fail(err, INVALID_REQUEST, "Topology must be given when (re-)joining.");
}

static bool check_request(const struct streams_group_heartbeat_request *in, struct err *err) {
    if (!check_not_blank(in->member_id, "MemberId", err) ||
        !check_not_blank(in->group_id, "GroupId", err) ||
        !check_not_blank(in->instance_id, "InstanceId", err) ||
        !check_not_blank(in->rack_id, "RackId", err) ||
        !check_epoch_range(in->member_epoch, in->instance_id, err) ||
        (in->member_epoch == JOIN_EPOCH && !check_join(in, err)))
        return false;
    bool is_stated = in->active_task_count >= 0;
    if (is_stated != (in->standby_task_count >= 0) || is_stated != (in->warmup_task_count >= 0))
        return fail(err, INVALID_REQUEST, "If one kind of tasks is given, all three must be.");
    if (in->member_epoch != JOIN_EPOCH && in->topology)
        return fail(err, INVALID_REQUEST, "Topology can only be provided when (re-)joining.");
    if (in->client_tag_count > MAX_CLIENT_TAGS)
        return fail(err, INVALID_REQUEST, "There are %d ClientTags, but the limit is %d.",
                    in->client_tag_count, MAX_CLIENT_TAGS);
    int32_t offset_count = MAX(in->task_offset_count, in->task_end_offset_count);
    return offset_count <= MAX_TASKS ||
           fail(err, INVALID_REQUEST, "There are offsets of %d tasks, but the limit is %d.",
                offset_count, MAX_TASKS);
}

/* A member with an earlier epoch is let in, and told that its topology is stale. */
static bool check_topology(const struct topology *own, const struct topology *offered,
                           struct err *err) {
    return offered->value.epoch < own->value.epoch || bytes_equal(own->encoded, offered->encoded) ||
           fail(err, INVALID_REQUEST,
                "Topology updates are not supported yet. This topology differs from the group's: "
                "use a new application.id, or stop the application and delete its group.");
}

static struct modern_group *find_or_create(struct groups *groups,
                                           const struct streams_heartbeat *beat,
                                           struct decision *decision, struct err *err) {
    const char *group_id = beat->in->group_id;
    struct group *group = groups_find(groups, group_id);
    if (group && (group->modern || !group_is_empty(group))) {
        struct modern_group *modern = modern_find(groups, STREAMS_GROUP, group_id, err);
        if (!modern || modern->streams->topology)
            return modern && check_topology(modern->streams->topology, beat->topology, err) ? modern
                                                                                            : NULL;
    }
    /* It goes first, so that a topology which is too large leaves nothing behind. */
    emit_topology((struct recorder){decision, STREAMS_GROUP, group_id}, beat->topology);
    return groups_try_settle(groups, group_id, decision, err)
               ? modern_create(groups, STREAMS_GROUP, group_id, decision)
               : NULL;
}

static struct modern_group *find(struct groups *groups, const char *group_id, struct err *err) {
    struct modern_group *modern = modern_find(groups, STREAMS_GROUP, group_id, err);
    if (!modern || modern->streams->topology)
        return modern;
    fail(err, UNKNOWN_MEMBER_ID, "the group has no topology; the member must join again");
    return NULL;
}

static bool read_owned(const struct topology *topology, const struct streams_heartbeat *beat,
                       struct ownership *owned, struct err *err) {
    const struct streams_group_heartbeat_request *in = beat->in;
    const struct streams_group_heartbeat_request_task_ids *lists[] = {
        in->active_tasks, in->standby_tasks, in->warmup_tasks};
    const int32_t counts[] = {in->active_task_count, in->standby_task_count, in->warmup_task_count};
    set_builder builder = {0};
    for (enum task_role role = 0; role < TASK_ROLE_COUNT; role++) {
        for (int32_t i = 0; i < counts[role]; i++) {
            const struct streams_group_heartbeat_request_task_ids *tasks = &lists[role][i];
            int32_t subtopology = topology_find_subtopology(topology, tasks->subtopology_id);
            if (subtopology == NOT_FOUND) {
                ARRAY_FREE(&builder);
                return fail(err, INVALID_REQUEST,
                            "Subtopology %.200s does not exist in the topology.",
                            tasks->subtopology_id);
            }
            set_builder_add(&builder, task_key(role, subtopology, 0).topic_id, tasks->partitions,
                            tasks->partition_count, 0);
        }
    }
    *owned = (struct ownership){in->active_task_count >= 0,
                                set_builder_finish_in(&builder, beat->arena)};
    return true;
}

/* A member may still have a task of a topic that has come back smaller. */
static bool check_owned(const struct modern_member *member, struct ownership owned,
                        struct err *err) {
    const struct streams_group *streams = member->group->streams;
    SET_EACH(streams_can_run(streams) ? owned.partitions : NULL, item) {
        int32_t subtopology = task_subtopology(item->key.topic_id);
        int32_t count = streams->layout->task_counts[subtopology];
        if ((item->key.index < 0 || item->key.index >= count) &&
            !set_find(member->progress.assigned, item->key) &&
            !set_find(member->progress.revoking, item->key))
            return fail(err, INVALID_REQUEST, "Subtopology %.200s has %d tasks, so no task %d.",
                        subtopology_id(streams->topology, subtopology), count, item->key.index);
    }
    return true;
}

/* What the request leaves out stays as it was, except that a joiner states its endpoint. */
static const struct streams_traits *traits_after(const struct modern_member *member,
                                                 const struct streams_heartbeat *beat) {
    const struct streams_group_heartbeat_request *in = beat->in;
    struct streams_traits traits =
        member ? *member->profile.traits : (struct streams_traits){.process_id = ""};
    if (in->topology) {
        traits.topology_epoch = in->topology->epoch;
        traits.endpoint = NULL;
    }
    if (in->process_id)
        traits.process_id = in->process_id;
    if (in->user_endpoint) {
        traits.endpoint = streams_group_member_metadata_value_endpoint_new(beat->arena, 1);
        traits.endpoint->host = in->user_endpoint->host;
        traits.endpoint->port = in->user_endpoint->port;
    }
    if (in->client_tag_count >= 0) {
        traits.tags = ARENA_ARRAY(beat->arena, client_tag, in->client_tag_count);
        traits.tag_count = in->client_tag_count;
        COPY_PAIRS(traits.tags, in->client_tags, in->client_tag_count);
        traits_sort_tags(&traits);
    }
    return arena_copy(beat->arena, &traits, sizeof(traits));
}

static struct modern_member *enrol(struct modern_group *modern, const struct modern_member *member,
                                   const struct streams_heartbeat *beat, struct decision *decision,
                                   struct err *err) {
    const struct streams_group_heartbeat_request *in = beat->in;
    member_profile profile =
        member ? member->profile : (member_profile){.subscribed_topic_regex = ""};
    profile.client_id = beat->client_id;
    profile.client_host = beat->client_host;
    profile.traits = traits_after(member, beat);
    if (in->instance_id)
        profile.instance_id = in->instance_id;
    if (in->rack_id)
        profile.rack_id = in->rack_id;
    if (in->rebalance_timeout_ms != -1)
        profile.rebalance_timeout_ms = in->rebalance_timeout_ms;
    if (modern_member_count(modern) == 0) {
        text_replace(&modern->streams->shutdown_requester, NULL);
        if (modern->streams->first_assignment_at_ms <= decision->now_ms)
            modern->streams->first_assignment_at_ms =
                decision->now_ms + modern_config(modern).streams_initial_rebalance_delay_ms;
    }
    return modern_enrol(modern, in->member_id, &profile, decision, err);
}

static void note_offsets(const struct task_offsets **offsets, const struct topology *topology,
                         const struct streams_group_heartbeat_request_task_offset *in,
                         int32_t count) {
    if (count < 0)
        return;
    shared_unref(*offsets);
    *offsets = task_offsets_new(topology, in, count);
}

static void note_shutdown(struct streams_group *streams,
                          const struct streams_group_heartbeat_request *in,
                          struct decision *decision) {
    if (!in->shutdown_application || streams->shutdown_requester)
        return;
    streams->shutdown_requester = text_copy(in->member_id);
    group_note(in->group_id, decision, "%s asks the application to shut down", in->member_id);
}

static bool carry_on(struct modern_member *member, struct streams_heartbeat *beat,
                     struct ownership owned, struct decision *decision, struct err *err) {
    const struct streams_group_heartbeat_request *in = beat->in;
    struct modern_group *modern = member->group;
    const struct topology *topology = modern->streams->topology;
    note_offsets(&member->task_offsets, topology, in->task_offsets, in->task_offset_count);
    note_offsets(&member->task_end_offsets, topology, in->task_end_offsets,
                 in->task_end_offset_count);
    modern_advance(modern, decision);
    const struct partition_set *before = member->progress.assigned;
    if (before)
        arena_hold(beat->arena, shared_ref(before));
    if (!check_owned(member, owned, err) ||
        !streams_reconcile(member, owned, in->process_id != NULL, decision, err))
        return false;
    modern_renew_session(member, decision);
    note_shutdown(modern->streams, in, decision);

    arena_hold(beat->arena, shared_ref(modern->streams->layout));
    const struct partition_set *assigned = member->progress.assigned;
    /* After a lost answer a member states its tasks, and is found to be behind. */
    if (in->member_epoch == JOIN_EPOCH || (before != assigned && !set_equal(before, assigned)) ||
        (owned.is_stated && !set_equal(owned.partitions, assigned)))
        answer_tasks(member, beat);
    answer_statuses(member, beat, decision);
    answer_endpoints(modern, beat);
    struct group_config config = modern_config(modern);
    beat->out->member_epoch = member->progress.epoch;
    beat->out->heartbeat_interval_ms = modern_heartbeat_interval_ms(modern);
    beat->out->task_offset_interval_ms = config.streams_task_offset_interval_ms;
    beat->out->acceptable_recovery_lag = config.streams_acceptable_recovery_lag;
    return true;
}

bool groups_streams_heartbeat(struct groups *groups, struct streams_heartbeat *beat,
                              struct decision *decision, struct err *err) {
    const struct streams_group_heartbeat_request *in = beat->in;
    if (!check_request(in, err))
        return false;
    struct modern_group *modern = in->member_epoch == JOIN_EPOCH
                                      ? find_or_create(groups, beat, decision, err)
                                      : find(groups, in->group_id, err);
    if (!modern)
        return false;
    struct claim claim = {in->member_id, in->instance_id, in->member_epoch};
    beat->out->member_id = in->member_id;
    if (in->member_epoch < JOIN_EPOCH) {
        note_shutdown(modern->streams, in, decision);
        beat->out->member_epoch = in->member_epoch;
        return modern_leave(modern, claim, decision, err);
    }
    struct ownership owned;
    struct modern_member *member;
    if (!read_owned(modern->streams->topology, beat, &owned, err) ||
        !modern_admit(modern, claim, owned, &member, decision, err))
        return false;
    member = enrol(modern, member, beat, decision, err);
    return member && carry_on(member, beat, owned, decision, err);
}
