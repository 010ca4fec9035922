#include "group/streams/streams.h"

#include "group/group.h"
#include "group/modern/fingerprint.h"

struct streams_group *streams_new(void) {
    struct streams_group *streams = NEW(struct streams_group);
    streams->validated_topology_epoch = NOT_VALIDATED;
    return streams;
}

void streams_free(struct modern_group *modern) {
    streams_set_topology_take(modern, NULL);
    arena_free(&modern->streams->arena);
    free(modern->streams->shutdown_requester);
    free(modern->streams);
}

void streams_set_topology_take(struct modern_group *modern, const struct topology *topology) {
    struct streams_group *streams = modern->streams;
    TABLE_EACH(&modern->members, struct modern_member, member, entry)
        modern_remove_member(member);
    if (streams->topics)
        subscriptions_release_list(&modern->subscriptions, streams->topics);
    shared_unref(streams->layout);
    shared_unref(streams->topology);
    modern->errand_id = 0;
    streams->layout = NULL;
    streams->topology = topology;
    streams->topics = topology
                          ? subscriptions_use_list(&modern->subscriptions, topology->names->names,
                                                   topology->names->count)
                          : NULL;
}

void streams_note_change(const struct modern_member *member) {
    struct streams_group *streams = member->group->streams;
    if (member->profile.traits->endpoint)
        streams->endpoint_epoch = streams->endpoint_epoch % INT32_MAX + 1;
}

static void refresh_settings(struct modern_group *modern) {
    struct streams_group *streams = modern->streams;
    const struct surroundings *now = &modern->group->set->now;
    arena_free(&streams->arena);
    streams->standby_count = modern_config(modern).streams_num_standby_replicas;
    streams->rack_aware_tags = group_rack_aware_tags(
        now->config, image_find_group_settings(&now->image, modern->group->id), &streams->arena);
    modern->settings_fingerprint =
        fingerprint_add((uint64_t)streams->standby_count,
                        bytes_of_text(text_list_join(streams->rack_aware_tags, &streams->arena)));
}

void streams_refresh(struct modern_group *modern) {
    struct streams_group *streams = modern->streams;
    const struct surroundings *now = &modern->group->set->now;
    if (streams->image_version != now->image_version)
        refresh_settings(modern);
    streams->image_version = now->image_version;
    if (!streams->topology ||
        (streams->layout && streams->layout_fingerprint == modern->subscriptions.fingerprint))
        return;
    shared_unref(streams->layout);
    streams->layout = task_layout_new(streams->topology, &now->image);
    streams->layout_fingerprint = modern->subscriptions.fingerprint;
    if (streams->endpoint_epoch != 0)
        streams->endpoint_epoch = streams->endpoint_epoch % INT32_MAX + 1;
}

bool streams_sibling_holds(const struct modern_member *member, struct partition_key key) {
    int32_t count = modern_holder_count(member->group, task_in_process(key, member->process));
    for (enum task_role role = 0; count > 0 && role < TASK_ROLE_COUNT; role++)
        count -= (set_find(member->progress.assigned, task_as(key, role)) != NULL) +
                 (set_find(member->progress.revoking, task_as(key, role)) != NULL);
    return count > 0;
}

const struct topic_reader *streams_readers(const struct streams_group *streams, const char *topic) {
    int32_t number = streams->topology ? topology_find_topic(streams->topology, topic) : NOT_FOUND;
    return number == NOT_FOUND ? NULL : streams->topology->topics[number].readers;
}
