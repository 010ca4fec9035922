#include "group/streams/records.h"

#include "group/streams/streams.h"

/* A streams member's states are numbered from 1. */
enum { STATE_SHIFT = 1 };

typedef struct streams_group_current_member_assignment_value_task_ids held_tasks;

struct streams_group_metadata_value streams_epoch_value(const struct streams_group *streams,
                                                        int32_t epoch, uint64_t fingerprint,
                                                        struct arena *arena) {
    struct streams_group_metadata_value value = streams_group_metadata_value_defaults;
    value.epoch = epoch;
    value.metadata_hash = (int64_t)fingerprint;
    if (!streams)
        return value;
    if (streams_can_run(streams))
        value.validated_topology_epoch = streams->topology->value.epoch;
    const struct streams_group_metadata_value_config configs[] = {
        {"num.standby.replicas", arena_printf(arena, "%d", streams->standby_count)},
        {"rack.aware.assignment.tags", text_list_join(streams->rack_aware_tags, arena)},
    };
    value.last_assignment_configs = arena_copy(arena, configs, sizeof(configs));
    value.last_assignment_config_count = streams->rack_aware_tags.count > 0 ? 2 : 1;
    return value;
}

struct streams_group_member_metadata_value streams_profile_value(const member_profile *profile) {
    return (struct streams_group_member_metadata_value){
        .instance_id = profile->instance_id,
        .rack_id = profile->rack_id,
        .client_id = profile->client_id,
        .client_host = profile->client_host,
        .rebalance_timeout_ms = profile->rebalance_timeout_ms,
        .topology_epoch = profile->traits->topology_epoch,
        .process_id = profile->traits->process_id,
        .user_endpoint = profile->traits->endpoint,
        .client_tags = profile->traits->tags,
        .client_tag_count = profile->traits->tag_count,
    };
}

void streams_replay_profile(struct modern_member *member,
                            const struct streams_group_member_metadata_value *value) {
    struct streams_traits traits = {value->topology_epoch, value->process_id, value->user_endpoint,
                                    value->client_tags, value->client_tag_count};
    modern_set_profile(member, &(member_profile){
                                   .instance_id = value->instance_id,
                                   .rack_id = value->rack_id,
                                   .client_id = value->client_id,
                                   .client_host = value->client_host,
                                   .rebalance_timeout_ms = value->rebalance_timeout_ms,
                                   .traits = &traits,
                               });
}

struct streams_group_target_assignment_member_value
streams_target_value(const struct streams_group *streams, const struct partition_set *target,
                     struct arena *arena) {
    struct topic_runs runs = set_by_topic(target, arena);
    struct streams_group_target_assignment_member_value value;
    ROLES_TO_MESSAGE(streams_group_target_assignment_member_value_task_ids, &value, runs,
                     streams->topology, arena);
    return value;
}

static struct uuid role_id(const struct streams_group *streams, enum task_role role,
                           const char *subtopology_id, bool *is_known) {
    int32_t subtopology = streams->topology
                              ? topology_find_subtopology(streams->topology, subtopology_id)
                              : NOT_FOUND;
    *is_known = subtopology != NOT_FOUND;
    return task_key(role, subtopology, 0).topic_id;
}

const struct partition_set *
streams_target_of(const struct streams_group *streams,
                  const struct streams_group_target_assignment_member_value *value) {
    const struct streams_group_target_assignment_member_value_task_ids *lists[] = {
        value->active_tasks, value->standby_tasks};
    const int32_t counts[] = {value->active_task_count, value->standby_task_count};
    set_builder builder = {0};
    for (enum task_role role = 0; role < COUNT_OF(lists); role++) {
        for (int32_t i = 0; i < counts[role]; i++) {
            bool is_known;
            struct uuid id = role_id(streams, role, lists[role][i].subtopology_id, &is_known);
            if (is_known)
                set_builder_add(&builder, id, lists[role][i].partitions,
                                lists[role][i].partition_count, 0);
        }
    }
    return set_builder_finish(&builder);
}

static held_tasks *held_tasks_of(const struct streams_group *streams, struct topic_runs runs,
                                 enum task_role role, int32_t *count, struct arena *arena) {
    runs = tasks_in_role(runs, role);
    held_tasks *tasks =
        streams_group_current_member_assignment_value_task_ids_new(arena, runs.count);
    for (int32_t i = 0; i < runs.count; i++) {
        const struct topic_run *run = &runs.items[i];
        tasks[i] = (held_tasks){subtopology_id(streams->topology, task_subtopology(run->topic_id)),
                                run->indexes, run->count, role == ACTIVE_TASK ? run->epochs : NULL,
                                role == ACTIVE_TASK ? run->count : -1};
    }
    *count = runs.count;
    return tasks;
}

struct streams_group_current_member_assignment_value
streams_progress_value(const struct streams_group *streams, const struct progress *progress,
                       struct arena *arena) {
    struct topic_runs kept = set_by_topic(progress->assigned, arena);
    struct topic_runs going = set_by_topic(progress->revoking, arena);
    struct streams_group_current_member_assignment_value value = {
        progress->epoch, progress->previous_epoch, (int8_t)(progress->state + STATE_SHIFT)};
    value.active_tasks = held_tasks_of(streams, kept, ACTIVE_TASK, &value.active_task_count, arena);
    value.standby_tasks =
        held_tasks_of(streams, kept, STANDBY_TASK, &value.standby_task_count, arena);
    value.active_tasks_pending_revocation = held_tasks_of(
        streams, going, ACTIVE_TASK, &value.active_tasks_pending_revocation_count, arena);
    value.standby_tasks_pending_revocation = held_tasks_of(
        streams, going, STANDBY_TASK, &value.standby_tasks_pending_revocation_count, arena);
    return value;
}

static void add_held(set_builder *builder, const struct streams_group *streams, enum task_role role,
                     const held_tasks *tasks, int32_t count, int32_t member_epoch) {
    for (; count-- > 0; tasks++) {
        bool is_known;
        struct uuid id = role_id(streams, role, tasks->subtopology_id, &is_known);
        for (int32_t i = 0; is_known && i < tasks->partition_count; i++)
            set_builder_add(builder, id, &tasks->partitions[i], 1,
                            i < tasks->assignment_epoch_count ? tasks->assignment_epochs[i]
                                                              : member_epoch);
    }
}

struct progress
streams_progress_of(const struct streams_group *streams,
                    const struct streams_group_current_member_assignment_value *value) {
    int32_t epoch = value->member_epoch;
    set_builder kept = {0}, going = {0};
    add_held(&kept, streams, ACTIVE_TASK, value->active_tasks, value->active_task_count, epoch);
    add_held(&kept, streams, STANDBY_TASK, value->standby_tasks, value->standby_task_count, epoch);
    add_held(&going, streams, ACTIVE_TASK, value->active_tasks_pending_revocation,
             value->active_tasks_pending_revocation_count, epoch);
    add_held(&going, streams, STANDBY_TASK, value->standby_tasks_pending_revocation,
             value->standby_tasks_pending_revocation_count, epoch);
    return (struct progress){epoch, value->previous_member_epoch,
                             member_state_of(value->state - STATE_SHIFT), set_builder_finish(&kept),
                             set_builder_finish(&going)};
}
