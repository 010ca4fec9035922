#include "schema/describe_log_dirs.h"

#include "api/handlers.h"
#include "server/hosting.h"

#include <sys/statvfs.h>

/* Which of a topic's partitions to describe. */
struct choice {
    const struct hosted_topic *topic;
    bool *is_chosen; /* NULL for all. */
};

static int compare_choices(const void *a, const void *b) {
    return strcmp(((const struct choice *)a)->topic->state->name,
                  ((const struct choice *)b)->topic->state->name);
}

static int compare_requested(const void *a, const void *b) {
    return strcmp(((const struct describe_log_dirs_request_topic *)a)->topic,
                  ((const struct describe_log_dirs_request_topic *)b)->topic);
}

/* One choice for each topic, however often the request names it, in the order of their names. */
static struct choice *choose(struct request *req, const struct describe_log_dirs_request *in,
                             int32_t *count) {
    const struct view *view = request_hold_view(req);
    struct choice *choices = ARENA_ARRAY(req->arena, struct choice, view->topics.count);
    *count = 0;
    if (in->topic_count < 0) {
        TREE_EACH(&view->topics, struct hosted_topic, topic) {
            choices[(*count)++].topic = topic;
        }
        array_sort(choices, (size_t)*count, sizeof(*choices), compare_choices);
        return choices;
    }
    array_sort(in->topics, (size_t)in->topic_count, sizeof(*in->topics), compare_requested);
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct describe_log_dirs_request_topic *requested = &in->topics[i];
        const struct hosted_topic *topic = view_find_topic(view, requested->topic);
        if (!topic)
            continue;
        if (*count == 0 || choices[*count - 1].topic != topic)
            choices[(*count)++] =
                (struct choice){topic, ARENA_ARRAY(req->arena, bool, topic->partition_count)};
        for (int32_t j = 0; j < requested->partition_count; j++)
            if (requested->partitions[j] >= 0 && requested->partitions[j] < topic->partition_count)
                choices[*count - 1].is_chosen[requested->partitions[j]] = true;
    }
    return choices;
}

/* Whether the folder has the partition, or the copy that a move is making of it. */
static bool describe(const struct request *req, struct partition *partition, int folder_index,
                     struct describe_log_dirs_response_partition *out) {
    if (partition_folder_index(partition) == folder_index) {
        out->partition_size = partition_size_bytes(partition);
        return true;
    }
    struct move_progress progress =
        folder_moves_progress(req->shard->broker->hosting->moves, partition);
    out->partition_size = progress.size_bytes;
    out->offset_lag = progress.offset_lag;
    out->is_future_key = true;
    return progress.folder_index == folder_index;
}

static void list_topic(const struct request *req, const struct choice *choice, int folder_index,
                       struct describe_log_dirs_response_result *result) {
    const struct hosted_topic *topic = choice->topic;
    ARRAY(struct describe_log_dirs_response_partition) found = {0};
    for (int32_t i = 0; i < topic->partition_count; i++) {
        struct describe_log_dirs_response_partition next = {.partition_index = i};
        if (topic->partitions[i] && (!choice->is_chosen || choice->is_chosen[i]) &&
            describe(req, topic->partitions[i], folder_index, &next))
            ARRAY_PUSH(&found, next);
    }
    if (found.count > 0)
        result->topics[result->topic_count++] = (struct describe_log_dirs_response_topic){
            topic->state->name,
            arena_copy(req->arena, found.items, found.count * sizeof(*found.items)),
            (int32_t)found.count};
    ARRAY_FREE(&found);
}

static void measure_disks(void *response) {
    struct describe_log_dirs_response *out = response;
    for (int32_t i = 0; i < out->result_count; i++) {
        struct describe_log_dirs_response_result *result = &out->results[i];
        struct statvfs disk;
        if (result->error_code == NO_ERROR && statvfs(result->log_dir, &disk) == 0) {
            result->total_bytes = (int64_t)(disk.f_blocks * disk.f_frsize);
            result->usable_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
        } else {
            result->error_code = KAFKA_STORAGE_ERROR;
        }
    }
}

void handle_describe_log_dirs(struct request *req, const struct describe_log_dirs_request *in) {
    struct describe_log_dirs_response *out = describe_log_dirs_response_new(req->arena);
    struct err err;
    if (!request_authorize(req, ACL_DESCRIBE, CLUSTER_RESOURCE, &err)) {
        out->error_code = (int16_t)err.code;
        request_reply(req, out);
        return;
    }
    const struct data_folders *folders = req->shard->broker->folders;
    int32_t choice_count;
    const struct choice *choices = choose(req, in, &choice_count);
    out->results = describe_log_dirs_response_result_new(req->arena, folders->log_dir_count);
    out->result_count = folders->log_dir_count;
    for (int i = 0; i < folders->log_dir_count; i++) {
        out->results[i].log_dir = folders->items[i].path;
        out->results[i].is_cordoned = folders->items[i].is_cordoned;
        if (folders->items[i].has_failed) {
            out->results[i].error_code = KAFKA_STORAGE_ERROR;
            continue;
        }
        out->results[i].topics = describe_log_dirs_response_topic_new(req->arena, choice_count);
        for (int32_t j = 0; j < choice_count; j++)
            list_topic(req, &choices[j], i, &out->results[i]);
    }
    request_add_blocking_part(req, measure_disks, out);
    request_reply_when_done(req, out);
}
