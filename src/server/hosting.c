#include "server/hosting.h"

#include "os/pool.h"

/* A partition that is new to this process. Opening is left until the rest of a change is done, as a
 * deleted topic may have to vacate the folder first, and is then done side by side. */
struct opening {
    struct partition *partition;
    const struct hosted_topic *topic;
    const struct partition_state *state;
};

struct advance {
    struct hosting *hosting;
    const struct view *before;
    struct view *after;
    struct hosted_topic *topic; /* The one in hand. */
    ARRAY(struct opening) openings;
};

static struct log_config log_config_of(const struct view *view, const struct hosted_topic *topic) {
    const struct topic_config *config = &topic->config;
    return (struct log_config){
        .segment_bytes = config->segment_bytes,
        .segment_index_bytes = config->segment_index_bytes,
        .index_interval_bytes = config->index_interval_bytes,
        .deletes = config->cleanup_policy & CLEANUP_DELETE,
        .compacts = config->cleanup_policy & CLEANUP_COMPACT,
        .segment_ms = config->segment_ms,
        .segment_jitter_ms = config->segment_jitter_ms,
        .retention_ms = config->retention_ms,
        .retention_bytes = config->retention_bytes,
        .flush_messages = config->flush_messages,
        .flush_ms = config->flush_ms,
        .delete_retention_ms = config->delete_retention_ms,
        .min_compaction_lag_ms = config->min_compaction_lag_ms,
        .max_compaction_lag_ms = config->max_compaction_lag_ms,
        .min_cleanable_dirty_ratio = config->min_cleanable_dirty_ratio,
        .producer_id_expiration_ms = view->config->producer_id_expiration_ms,
    };
}

static void partition_changed(void *context, const struct partition_state *state) {
    struct advance *advance = context;
    struct hosted_topic *topic = advance->topic;
    struct partition **slot = &topic->partitions[state->index];
    if (*slot) {
        partition_set_state(*slot, advance->after, topic, state);
    } else if (brokers_include(state->replicas, state->replica_count,
                               advance->after->config->node_id)) {
        struct partition_folder_name name = partition_folder_name(topic->state->name, state->index);
        int folder_index = partition_folders_place(advance->hosting->folders, name.text);
        *slot = partition_new(advance->hosting->services, name.text, folder_index);
        ARRAY_PUSH(&advance->openings, (struct opening){*slot, topic, state});
    }
}

static void host_topic(struct advance *advance, const struct topic_state *state) {
    struct view *view = advance->after;
    const struct hosted_topic *old = view_find_topic_by_id(advance->before, state->id);
    struct hosted_topic *topic = advance->topic = hosted_topic_new(state, view->config);
    struct log_config log_config = log_config_of(view, topic);
    bool has_new_settings = old && (view->config != advance->before->config ||
                                    !properties_equal(&old->state->settings, &state->settings));
    for (int32_t i = 0; old && i < old->partition_count; i++) {
        topic->partitions[i] = shared_ref(old->partitions[i]);
        if (topic->partitions[i] && has_new_settings) {
            partition_set_config(topic->partitions[i], &log_config);
            partition_set_state(topic->partitions[i], view, topic, topic_find_partition(state, i));
        }
    }
    topic_diff_partitions(old ? old->state : NULL, state, partition_changed, advance);
    tree_put_take(&view->topics, hosted_topic_compare_id, &state->id, topic);
}

static void remove_topic(struct advance *advance, const struct topic_state *state) {
    const struct hosted_topic *topic = view_find_topic_by_id(advance->before, state->id);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct partition *partition = topic->partitions[i];
        if (!partition)
            continue;
        partition_retire(partition);
        partition_folders_discard(advance->hosting->folders, partition_folder_index(partition),
                                  partition_name(partition));
    }
    tree_remove(&advance->after->topics, hosted_topic_compare_id, &state->id);
}

static void topic_changed(void *context, const struct topic_state *before,
                          const struct topic_state *after) {
    struct advance *advance = context;
    if (!after)
        remove_topic(advance, before);
    else if (advance->after->config == advance->before->config) /* Else all are done below. */
        host_topic(advance, after);
}

static void open_partition(void *context, size_t index) {
    const struct advance *advance = context;
    const struct opening *opening = &advance->openings.items[index];
    struct partition *partition = opening->partition;
    struct log_config config = log_config_of(advance->after, opening->topic);
    char *path = partition_folders_path(
        advance->hosting->folders, partition_folder_index(partition), partition_name(partition));
    partition_open(partition, path, opening->topic->state->id, &config);
    partition_set_state(partition, advance->after, opening->topic, opening->state);
    free(path);
}

const struct view *hosting_advance(struct hosting *hosting, const struct view *before,
                                   const struct image *image) {
    bool has_new_config = !tree_is_same(&before->image.broker_settings, &image->broker_settings);
    const struct broker_config *config =
        has_new_config ? image_broker_config(image, before->config) : shared_ref(before->config);
    struct view *view = view_new(config);
    shared_unref(config);
    view->image = image_copy(image);
    view->topics = tree_copy(&before->topics);

    struct advance advance = {.hosting = hosting, .before = before, .after = view};
    image_diff_topics(&before->image, image, topic_changed, &advance);
    if (has_new_config)
        TREE_EACH(&image->topics, struct topic_state, topic) {
            host_topic(&advance, topic);
        }
    partition_folders_empty_trash(hosting->folders);
    parallel_each(advance.openings.count, hosting->recovery_threads, open_partition, &advance);
    ARRAY_FREE(&advance.openings);
    return view;
}
