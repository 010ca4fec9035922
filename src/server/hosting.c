#include "server/hosting.h"

#include "base/logger.h"
#include "config/tiering.h"
#include "metadata/replica_condition.h"
#include "os/file.h"
#include "os/pool.h"

#include <errno.h>

/* A partition that is new to this process. Opening is left until the rest of a change is done, as a
 * deleted topic may have to vacate the folder first, and is then done side by side. */
struct opening {
    struct hosted_topic *topic;
    const struct partition_state *state;
    bool is_new; /* To the disks too, so any data folder will do. */
    bool is_retry;
    enum kafka_code result;
    bool lacked_room;
};

struct advance {
    struct hosting *hosting;
    struct data_folders *data;
    const struct view *before;
    struct view *after;
    struct hosted_topic *topic; /* The one in hand. */
    ARRAY(struct opening) openings;
    ARRAY(struct concern) candidates;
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
        .tiering = !config->remote_storage_enable    ? NOT_TIERED
                   : config->remote_log_copy_disable ? TIERED_WITHOUT_COPYING
                                                     : TIERED,
        .local_retention_ms = topic_local_retention_ms(config),
        .local_retention_bytes = topic_local_retention_bytes(config),
    };
}

static struct data_folder *folder_of(const struct advance *advance,
                                     const struct partition *partition) {
    return &advance->data->items[partition_folder_index(partition)];
}

static bool is_listed_offline(const struct advance *advance, const struct partition_state *state) {
    return brokers_include(state->offline, state->offline_count, advance->data->node_id);
}

static void consider(struct advance *advance, const struct hosted_topic *topic, int32_t index) {
    ARRAY_PUSH(&advance->candidates, (struct concern){topic->state->id, index});
}

static int find_chosen_folder(const struct advance *advance, const struct partition_state *state) {
    for (int32_t i = 0; i < state->folder_choice_count; i++)
        if (state->folder_choices[i].broker_id == advance->data->node_id)
            return data_folders_find_id(advance->data, state->folder_choices[i].directory_id);
    return -1;
}

/* Fills the partition's slot, which is empty. A folder index of -1 leaves the choice open. */
static void add_partition(struct advance *advance, struct hosted_topic *topic,
                          const struct partition_state *state, int folder_index) {
    struct partition_folder_name name = partition_folder_name(topic->state->name, state->index);
    struct opening opening = {topic, state};
    if (folder_index < 0)
        folder_index = partition_folders_place(advance->hosting->folders, name.text,
                                               find_chosen_folder(advance, state), &opening.is_new);
    topic->partitions[state->index] =
        partition_new(advance->hosting->services, name.text, folder_index);
    ARRAY_PUSH(&advance->openings, opening);
}

/* For one that has been retired or withdrawn. */
static void discard(struct advance *advance, struct partition *partition) {
    folder_moves_cancel(advance->hosting->moves, partition);
    partition_folders_discard(advance->hosting->folders, partition_folder_index(partition),
                              partition_name(partition));
}

static void partition_changed(void *context, const struct partition_state *state) {
    struct advance *advance = context;
    struct hosted_topic *topic = advance->topic;
    struct partition *partition = topic->partitions[state->index];
    bool is_replica =
        brokers_include(state->replicas, state->replica_count, advance->data->node_id);
    if (partition)
        partition_set_state(partition, advance->after, topic, state);
    if (is_replica && (state->awaits_log_ends || is_listed_offline(advance, state)))
        consider(advance, topic, state->index);
    if (is_replica && !partition) {
        add_partition(advance, topic, state, -1);
    } else if (partition && !is_replica) {
        LOG_INFO("%s has been reassigned, so its replica here is removed",
                 partition_name(partition));
        partition_withdraw(partition);
        discard(advance, partition);
        topic->partitions[state->index] = NULL;
        shared_unref(partition);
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
        discard(advance, partition);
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

/* Opening */

static void open_partition(void *context, size_t index) {
    const struct advance *advance = context;
    struct opening *opening = &advance->openings.items[index];
    struct partition *partition = opening->topic->partitions[opening->state->index];
    opening->result = KAFKA_STORAGE_ERROR;
    if (folder_of(advance, partition)->has_failed)
        return;
    struct log_config config = log_config_of(advance->after, opening->topic);
    char *path = partition_folders_path(
        advance->hosting->folders, partition_folder_index(partition), partition_name(partition));
    opening->result = partition_open(partition, path, opening->topic->state->id, &config);
    opening->lacked_room =
        opening->result == KAFKA_STORAGE_ERROR && errno_is_shortage(errno) && errno != EFBIG;
    if (opening->is_new && opening->state->leader_epoch > 0)
        partition_note_missing(partition);
    partition_set_state(partition, advance->after, opening->topic, opening->state);
    if (opening->result == KAFKA_STORAGE_ERROR)
        folder_of(advance, partition)->is_suspect = true;
    free(path);
}

/* A new partition that found its data folder failed is left in `openings`, for another. */
static void open_partitions(struct advance *advance) {
    size_t count = advance->openings.count;
    parallel_each(count, advance->hosting->recovery_threads, open_partition, advance);
    for (size_t i = 0; i < count; i++) {
        struct opening opening = advance->openings.items[i];
        if (opening.result == NO_ERROR)
            continue;
        struct partition *partition = opening.topic->partitions[opening.state->index];
        struct data_folder *folder = folder_of(advance, partition);
        if (folder->is_suspect)
            data_folder_check(advance->data, folder);
        if (opening.lacked_room)
            folder->has_room = false;
        if (!opening.is_retry) /* Else the next try would come at once. */
            advance->hosting->has_met_fault = true;
        if (opening.is_new && folder->has_failed) {
            shared_unref(partition);
            add_partition(advance, opening.topic, opening.state, -1);
        } else {
            ARRAY_PUSH(&advance->candidates,
                       (struct concern){opening.topic->state->id, opening.state->index,
                                        opening.result == CORRUPT_MESSAGE, opening.lacked_room,
                                        opening.is_new});
        }
    }
    if (count > 0)
        ARRAY_REMOVE(&advance->openings, 0, count);
}

static void open_all(struct advance *advance) {
    partition_folders_empty_trash(advance->hosting->folders);
    while (advance->openings.count > 0)
        open_partitions(advance);
}

/* Replicas that are not well */

static void note_fault(void *context, struct partition *partition) {
    struct hosting *hosting = context;
    partition_folders_data(hosting->folders)->items[partition_folder_index(partition)].is_suspect =
        true;
    hosting->has_met_fault = true;
}

static void sweep(struct advance *advance) {
    TREE_EACH(&advance->after->topics, struct hosted_topic, topic) {
        for (int32_t i = 0; i < topic->partition_count; i++) {
            struct partition *partition = topic->partitions[i];
            if (!partition)
                continue;
            if (folder_of(advance, partition)->has_failed && partition_log(partition))
                partition_take_offline(partition);
            struct partition_condition condition = partition_get_condition(partition);
            if (condition.is_offline || condition.is_damaged || condition.is_unwritable)
                consider(advance, topic, i);
        }
    }
}

static int compare_concerns(const void *first, const void *second) {
    const struct concern *a = first, *b = second;
    int order = memcmp(&a->topic_id, &b->topic_id, sizeof(a->topic_id));
    return order != 0 ? order : COMPARE(a->index, b->index);
}

/* Leaves each once, and only those that are still hosted. */
static void tidy_candidates(struct advance *advance) {
    ARRAY_SORT(&advance->candidates, compare_concerns);
    struct concern *items = advance->candidates.items;
    size_t count = 0;
    for (size_t i = 0; i < advance->candidates.count; i++) {
        const struct hosted_topic *topic = view_find_topic_by_id(advance->after, items[i].topic_id);
        if (count > 0 && compare_concerns(&items[count - 1], &items[i]) == 0) {
            items[count - 1].is_unreadable |= items[i].is_unreadable;
            items[count - 1].awaits_room |= items[i].awaits_room;
            items[count - 1].is_new |= items[i].is_new;
        } else if (topic && topic->partitions[items[i].index]) {
            items[count++] = items[i];
        }
    }
    advance->candidates.count = count;
}

/* For one that has been withdrawn. Returns the opening of the one that takes its place. */
static struct opening *open_again(struct advance *advance, const struct concern *concern) {
    const struct hosted_topic *topic = view_find_topic_by_id(advance->after, concern->topic_id);
    if (topic == view_find_topic_by_id(advance->before, concern->topic_id))
        host_topic(advance, topic->state);
    /* It is this advance's own by now, and nobody else has seen it. */
    struct hosted_topic *own =
        (struct hosted_topic *)view_find_topic_by_id(advance->after, concern->topic_id);
    struct partition *partition = own->partitions[concern->index];
    int folder_index = partition_folder_index(partition);
    shared_unref(partition);
    add_partition(advance, own, topic_find_partition(own->state, concern->index), folder_index);
    return &advance->openings.items[advance->openings.count - 1];
}

/* Only once the metadata has it offline, so that its return is a change which all will hear of. */
static void retry_if_room(struct advance *advance, struct concern *concern) {
    const struct hosted_topic *topic = view_find_topic_by_id(advance->after, concern->topic_id);
    struct partition *partition = topic->partitions[concern->index];
    const struct data_folder *folder = folder_of(advance, partition);
    if (!concern->awaits_room || !folder->has_room || folder->has_failed ||
        !is_listed_offline(advance, topic_find_partition(topic->state, concern->index)))
        return;
    partition_withdraw(partition);
    struct opening *opening = open_again(advance, concern);
    opening->is_retry = true;
    opening->is_new = concern->is_new;
    concern->awaits_room = concern->is_new = false;
}

/* Only once the metadata shows that another replica leads without it, and so has all that it had.
 */
static void replace_if_damaged(struct advance *advance, struct concern *concern) {
    const struct hosted_topic *topic = view_find_topic_by_id(advance->after, concern->topic_id);
    const struct partition_state *state = topic_find_partition(topic->state, concern->index);
    struct partition *partition = topic->partitions[concern->index];
    if (!is_listed_offline(advance, state) || state->leader == NO_BROKER ||
        state->leader == advance->data->node_id || folder_of(advance, partition)->has_failed ||
        !(concern->is_unreadable || partition_get_condition(partition).is_damaged))
        return;
    partition_withdraw(partition);
    if (advance->hosting->moves)
        folder_moves_cancel(advance->hosting->moves, partition);
    concern->is_unreadable = false;
    if (!partition_folders_set_damaged_aside(advance->hosting->folders,
                                             partition_folder_index(partition),
                                             partition_name(partition))) {
        partition_take_offline(partition);
        return;
    }
    open_again(advance, concern);
}

/* Returns false if the controller knows all that there is to say. */
static bool choose_report(const struct advance *advance, const struct partition_state *state,
                          struct partition_condition condition, enum replica_condition *report) {
    int32_t id = advance->data->node_id;
    if (is_listed_offline(advance, state)) {
        *report = REPLICA_MENDED;
        return !condition.is_offline && !condition.is_damaged;
    }
    const struct log_end *known = partition_find_log_end(state, id);
    if (condition.is_offline)
        *report = REPLICA_OFFLINE;
    else if (condition.is_damaged &&
             state->isr_count > brokers_include(state->isr, state->isr_count, id))
        *report = REPLICA_DAMAGED;
    else if (condition.is_unwritable && state->isr_count > 1 &&
             brokers_include(state->isr, state->isr_count, id))
        *report = REPLICA_UNWRITABLE;
    else if (state->awaits_log_ends && !(known && known->last_epoch == condition.last_epoch &&
                                         known->end_offset == condition.end_offset))
        *report = REPLICA_LOG_END;
    else
        return false;
    return true;
}

static void assess(struct advance *advance, struct concern concern) {
    struct view *view = advance->after;
    const struct hosted_topic *topic = view_find_topic_by_id(view, concern.topic_id);
    const struct partition_state *state = topic_find_partition(topic->state, concern.index);
    struct partition_condition condition =
        partition_get_condition(topic->partitions[concern.index]);
    struct data_folder *folder = folder_of(advance, topic->partitions[concern.index]);
    if (concern.awaits_room && !folder->has_failed)
        folder->is_suspect = advance->hosting->awaits_room = true; /* So that it is tried. */
    enum replica_condition report;
    bool has_report = choose_report(advance, state, condition, &report);
    if (has_report)
        ARRAY_PUSH(&view->reports,
                   (struct report_replicas_request_replica){.topic_id = concern.topic_id,
                                                            .partition_index = concern.index,
                                                            .condition = (int8_t)report,
                                                            .last_epoch = condition.last_epoch,
                                                            .end_offset = condition.end_offset});
    if (has_report || condition.is_offline || condition.is_damaged)
        ARRAY_PUSH(&view->concerns, concern);
}

static void attend_to_concerns(struct advance *advance) {
    for (size_t i = 0; i < advance->before->concerns.count; i++)
        ARRAY_PUSH(&advance->candidates, advance->before->concerns.items[i]);
    if (atomic_exchange(&advance->hosting->wants_sweep, false))
        sweep(advance);
    tidy_candidates(advance);
    for (size_t i = 0; i < advance->candidates.count; i++) {
        replace_if_damaged(advance, &advance->candidates.items[i]);
        retry_if_room(advance, &advance->candidates.items[i]);
    }
    open_all(advance);
    tidy_candidates(advance);
    advance->hosting->awaits_room = false;
    for (size_t i = 0; i < advance->candidates.count; i++)
        assess(advance, advance->candidates.items[i]);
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

    struct data_folders *data = partition_folders_data(hosting->folders);
    for (int i = 0; i < data->log_dir_count; i++)
        data->items[i].is_cordoned =
            cordons_include(view->config->cordoned_log_dirs, view->config->log_dirs.items[i]);

    bool is_first = before->image.sequence == 0;
    if (is_first) {
        hosting->services->on_fault = note_fault;
        hosting->services->fault_context = hosting;
        partition_folders_tidy(hosting->folders, image);
    } else {
        folder_moves_set_rate(hosting->moves,
                              view->config->replica_alter_log_dirs_io_max_bytes_per_second);
    }
    struct advance advance = {hosting, data, before, view};
    image_diff_topics(&before->image, image, topic_changed, &advance);
    if (has_new_config)
        TREE_EACH(&image->topics, struct topic_state, topic) {
            host_topic(&advance, topic);
        }
    if (is_first)
        partition_folders_end_survey(hosting->folders);
    open_all(&advance);
    attend_to_concerns(&advance);
    ARRAY_FREE(&advance.openings);
    ARRAY_FREE(&advance.candidates);
    return view;
}
