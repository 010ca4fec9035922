#include "schema/describe_log_dirs.h"

#include "api/handlers.h"
#include "server/data_folders.h"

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
    const struct view *view = request_view(req);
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

static bool is_listed(const struct choice *choice, int32_t index, int folder_index) {
    const struct partition *partition = choice->topic->partitions[index];
    return partition && partition_folder_index(partition) == folder_index &&
           (!choice->is_chosen || choice->is_chosen[index]);
}

static void list_topic(struct arena *arena, const struct choice *choice, int folder_index,
                       struct describe_log_dirs_response_result *result) {
    const struct hosted_topic *topic = choice->topic;
    int32_t count = 0;
    for (int32_t i = 0; i < topic->partition_count; i++)
        count += is_listed(choice, i, folder_index);
    if (count == 0)
        return;
    struct describe_log_dirs_response_partition *next =
        describe_log_dirs_response_partition_new(arena, count);
    result->topics[result->topic_count++] =
        (struct describe_log_dirs_response_topic){topic->state->name, next, count};
    for (int32_t i = 0; i < topic->partition_count; i++)
        if (is_listed(choice, i, folder_index))
            *next++ = (struct describe_log_dirs_response_partition){
                .partition_index = i, .partition_size = partition_size_bytes(topic->partitions[i])};
}

static void measure_disks(void *response) {
    struct describe_log_dirs_response *out = response;
    for (int32_t i = 0; i < out->result_count; i++) {
        struct describe_log_dirs_response_result *result = &out->results[i];
        struct statvfs disk;
        if (statvfs(result->log_dir, &disk) == 0) {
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
        out->results[i].topics = describe_log_dirs_response_topic_new(req->arena, choice_count);
        for (int32_t j = 0; j < choice_count; j++)
            list_topic(req->arena, &choices[j], i, &out->results[i]);
    }
    request_add_blocking_part(req, measure_disks, out);
    request_reply_when_done(req, out);
}
