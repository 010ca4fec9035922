#include "survey/placement_view.h"

#include "config/setting.h"

void placement_view_free(struct placement_view *view) {
    cluster_health_free(&view->health);
    klamm_reassignment_list_free(view->reassignments);
    arena_free(&view->arena);
    *view = (struct placement_view){0};
}

static int compare_to_topic(const void *name, const void *topic) {
    return strcmp(name, ((const struct layout_topic *)topic)->name);
}

int32_t placement_view_find_topic(const struct placement_view *view, const char *name) {
    const struct layout *layout = &view->layout;
    const struct layout_topic *topic = bsearch(name, layout->topics, (size_t)layout->topic_count,
                                               sizeof(*topic), compare_to_topic);
    return topic ? (int32_t)(topic - layout->topics) : -1;
}

int32_t placement_view_find_partition(const struct placement_view *view, const char *topic,
                                      int32_t index) {
    int32_t place = placement_view_find_topic(view, topic);
    return place >= 0 && index >= 0 &&
                   (uint32_t)index <
                       klamm_topic_partition_count(view->health.topics.items[place].topic)
               ? view->first_partitions[place] + index
               : -1;
}

static bool read_leader_racks(struct placement_view *view, struct survey *survey,
                              struct layout_topic *topics, size_t count) {
    const char **names = ARENA_ARRAY(&view->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = topics[i].name;
    const char **values = survey_topics_setting(survey, names, count, "leader.preferred.racks");
    for (size_t i = 0; values && i < count; i++) {
        struct text_list racks = text_list_split(values[i], &view->arena);
        topics[i].leader_racks = racks.items;
        topics[i].leader_rack_count = racks.count;
    }
    return values || survey_tolerate(survey, "the topics' leader.preferred.racks");
}

static bool read_topics(struct placement_view *view, struct survey *survey) {
    struct layout *layout = &view->layout;
    size_t count = view->health.topics.count;
    struct layout_topic *topics = ARENA_ARRAY(&view->arena, struct layout_topic, count);
    view->first_partitions = ARENA_ARRAY(&view->arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        topics[i].name = klamm_topic_name(view->health.topics.items[i].topic);
        view->first_partitions[i] = layout->partition_count;
        layout->partition_count +=
            (int32_t)klamm_topic_partition_count(view->health.topics.items[i].topic);
    }
    layout->topics = topics;
    layout->topic_count = (int32_t)count;
    return view->health.lacks_minimums || read_leader_racks(view, survey, topics, count);
}

static void list_partitions(struct placement_view *view) {
    struct layout *layout = &view->layout;
    layout->partitions = view->partitions =
        ARENA_ARRAY(&view->arena, struct layout_partition, layout->partition_count);
    view->viewed = ARENA_ARRAY(&view->arena, struct viewed_partition, layout->partition_count);
    for (int32_t i = 0, next = 0; i < layout->topic_count; i++) {
        const klamm_topic *topic = view->health.topics.items[i].topic;
        for (uint32_t j = 0; j < klamm_topic_partition_count(topic); j++, next++) {
            const klamm_partition *state = view->viewed[next].state =
                klamm_topic_partition_at(topic, j);
            int32_t count = (int32_t)klamm_partition_replica_count(state);
            view->partitions[next] =
                (struct layout_partition){i,
                                          klamm_partition_index(state),
                                          {klamm_partition_replicas(state), count},
                                          count,
                                          klamm_partition_leader(state) < 0 || count == 0};
        }
    }
    for (size_t i = 0; i < klamm_reassignment_list_count(view->reassignments); i++) {
        const klamm_reassignment *move = klamm_reassignment_list_get(view->reassignments, i);
        int32_t place = placement_view_find_partition(view, klamm_reassignment_topic(move),
                                                      klamm_reassignment_partition(move));
        if (place < 0)
            continue;
        view->viewed[place].reassignment = move;
        view->partitions[place].replicas = (struct replica_list){
            klamm_reassignment_to(move), (int32_t)klamm_reassignment_to_count(move)};
        view->partitions[place].is_held = true;
    }
}

static int compare_brokers(const void *a, const void *b) {
    return COMPARE(((const struct layout_broker *)a)->id, ((const struct layout_broker *)b)->id);
}

/* With those that are no longer registered, but still have replicas. */
static void list_brokers(struct placement_view *view) {
    const klamm_cluster *cluster = view->health.cluster;
    ARRAY(struct layout_broker) found = {0};
    for (uint32_t i = 0; i < klamm_cluster_broker_count(cluster); i++) {
        const klamm_broker *broker = klamm_cluster_broker_at(cluster, i);
        ARRAY_PUSH(&found, (struct layout_broker){
                               klamm_broker_id(broker), klamm_broker_rack(broker),
                               klamm_broker_flags(broker) & KLAMM_BROKER_FENCED ? BROKER_HELD
                                                                                : BROKER_OPEN});
    }
    for (int32_t i = 0; i < view->layout.partition_count; i++) {
        struct replica_list replicas = view->partitions[i].replicas;
        for (int32_t j = 0; j < replicas.count; j++)
            if (cluster_health_find_broker(&view->health, replicas.ids[j]) < 0)
                ARRAY_PUSH(&found,
                           (struct layout_broker){replicas.ids[j], NULL, BROKER_HELD, true});
    }
    ARRAY_SORT(&found, compare_brokers);
    view->layout.brokers = view->brokers =
        ARENA_ARRAY(&view->arena, struct layout_broker, found.count);
    for (size_t i = 0; i < found.count; i++)
        if (i == 0 || found.items[i].id != found.items[i - 1].id)
            view->brokers[view->layout.broker_count++] = found.items[i];
    ARRAY_FREE(&found);
}

static bool read_folders(struct placement_view *view, struct survey *survey, int32_t place) {
    klamm_folder_list *folders;
    int32_t id = view->brokers[place].id;
    if (!survey_check(survey, klamm_admin_describe_folders(survey->admin, id,
                                                           survey_options(survey, 0), &folders))) {
        err_add_context(survey->err, "cannot read the folders of broker %d", id);
        return survey_tolerate(survey, "the bytes on brokers");
    }
    bool has_cordon = false, has_room = false;
    view->broker_bytes[place] = 0;
    for (size_t i = 0; i < klamm_folder_list_count(folders); i++) {
        const klamm_folder *folder = klamm_folder_list_get(folders, i);
        has_cordon |= (klamm_folder_flags(folder) & KLAMM_FOLDER_CORDONED) != 0;
        has_room |= !(klamm_folder_flags(folder) & (KLAMM_FOLDER_CORDONED | KLAMM_FOLDER_FAILED));
        for (uint32_t j = 0; j < klamm_folder_replica_count(folder); j++) {
            const klamm_stored_replica *replica = klamm_folder_replica_at(folder, j);
            int32_t partition = placement_view_find_partition(
                view, klamm_stored_replica_topic(replica), klamm_stored_replica_partition(replica));
            view->broker_bytes[place] =
                add_saturating(view->broker_bytes[place], klamm_stored_replica_size_bytes(replica));
            if (partition >= 0)
                view->viewed[partition].size_bytes = MAX(view->viewed[partition].size_bytes,
                                                         klamm_stored_replica_size_bytes(replica));
        }
    }
    if (has_cordon && !has_room)
        view->brokers[place].role = BROKER_DRAINED;
    klamm_folder_list_free(folders);
    return true;
}

static bool read_reassignments(struct placement_view *view, struct survey *survey) {
    return klamm_cluster_quorum_problem(view->health.cluster) ||
           survey_check(survey,
                        klamm_admin_list_reassignments(survey->admin, survey_options(survey, 0),
                                                       &view->reassignments)) ||
           survey_tolerate(survey, "the moves that are under way");
}

bool placement_view_survey(struct placement_view *view, struct survey *survey) {
    if (!cluster_health_survey(&view->health, survey) || !read_topics(view, survey) ||
        !read_reassignments(view, survey))
        return false;
    list_partitions(view);
    list_brokers(view);
    view->broker_bytes = ARENA_ARRAY(&view->arena, int64_t, view->layout.broker_count);
    for (int32_t i = 0; i < view->layout.broker_count; i++) {
        view->broker_bytes[i] = -1;
        if (view->brokers[i].role == BROKER_OPEN && !read_folders(view, survey, i))
            return false;
    }
    return true;
}

static bool has_unknown_broker(const struct layout *layout,
                               const struct layout_partition *partition) {
    for (int32_t i = 0; i < partition->replicas.count; i++) {
        const struct layout_broker *broker =
            &layout->brokers[layout_find_broker(layout, partition->replicas.ids[i])];
        if (broker->is_unknown && broker->role != BROKER_DRAINED)
            return true;
    }
    return false;
}

void placement_view_hold_strays(struct placement_view *view) {
    for (int32_t i = 0; i < view->layout.partition_count; i++)
        view->partitions[i].is_held |= has_unknown_broker(&view->layout, &view->partitions[i]);
}

int64_t placement_view_plan_bytes(const struct placement_view *view, const struct plan *plan) {
    int64_t size_bytes = 0;
    for (int32_t i = 0; i < plan->step_count; i++)
        for (int32_t j = 0; j < plan->steps[i].move_count; j++)
            size_bytes =
                add_saturating(size_bytes, view->viewed[plan->steps[i].partition].size_bytes);
    return size_bytes;
}
