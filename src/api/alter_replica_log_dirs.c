#include "schema/alter_replica_log_dirs.h"

#include "api/handlers.h"
#include "metadata/topic_name.h"
#include "server/hosting.h"

#include <stdio.h>

struct alteration {
    const struct alter_replica_log_dirs_request *in;
    struct alter_replica_log_dirs_response *out;
    const struct view *view;
    struct hosting *hosting;
    enum kafka_code refusal;
};

/* Kafka's reassignment tool asks before the replica has arrived, so that it is made in the right
 * folder, and goes on asking until it is there. */
static enum kafka_code alter(const struct alteration *alteration, int folder_index,
                             const char *topic_name, int32_t index) {
    struct hosting *hosting = alteration->hosting;
    struct err err;
    if (alteration->refusal != NO_ERROR)
        return alteration->refusal;
    if (folder_index < 0)
        return LOG_DIR_NOT_FOUND;
    if (partition_folders_data(hosting->folders)->items[folder_index].has_failed)
        return KAFKA_STORAGE_ERROR;
    if (partition_folders_data(hosting->folders)->items[folder_index].is_cordoned)
        return INVALID_REPLICA_ASSIGNMENT;
    if (!topic_name_check(topic_name, &err) || index < 0 ||
        snprintf(NULL, 0, "%s-%d", topic_name, index) >= (int)sizeof(struct partition_folder_name))
        return UNKNOWN_TOPIC_OR_PARTITION;
    struct partition *partition =
        hosted_topic_partition(view_find_topic(alteration->view, topic_name), index, &err);
    partition_folders_prefer(hosting->folders, partition_folder_name(topic_name, index).text,
                             partition ? -1 : folder_index);
    if (!partition)
        return err.code == NOT_LEADER_OR_FOLLOWER ? REPLICA_NOT_AVAILABLE : err.code;
    if (partition_is_offline(partition))
        return KAFKA_STORAGE_ERROR;
    return folder_moves_request(hosting->moves, partition, folder_index, &err) ? NO_ERROR
                                                                               : err.code;
}

static void alter_all(void *context) {
    const struct alteration *alteration = context;
    const struct data_folders *folders = partition_folders_data(alteration->hosting->folders);
    struct alter_replica_log_dirs_response_result *result = alteration->out->results;
    for (int32_t i = 0; i < alteration->in->dir_count; i++) {
        const struct alter_replica_log_dirs_request_dir *dir = &alteration->in->dirs[i];
        int folder_index = data_folders_find_path(folders, dir->path);
        for (int32_t j = 0; j < dir->topic_count; j++, result++)
            for (int32_t k = 0; k < result->partition_count; k++) {
                int32_t index = dir->topics[j].partitions[k];
                result->partitions[k] = (struct alter_replica_log_dirs_response_partition){
                    index, (int16_t)alter(alteration, folder_index, result->topic_name, index)};
            }
    }
}

void handle_alter_replica_log_dirs(struct request *req,
                                   const struct alter_replica_log_dirs_request *in) {
    struct alter_replica_log_dirs_response *out = alter_replica_log_dirs_response_new(req->arena);
    int32_t topic_count = 0;
    for (int32_t i = 0; i < in->dir_count; i++)
        topic_count += in->dirs[i].topic_count;
    out->results = alter_replica_log_dirs_response_result_new(req->arena, topic_count);
    for (int32_t i = 0; i < in->dir_count; i++)
        for (int32_t j = 0; j < in->dirs[i].topic_count; j++) {
            const struct alter_replica_log_dirs_request_topic *topic = &in->dirs[i].topics[j];
            out->results[out->result_count++] = (struct alter_replica_log_dirs_response_result){
                topic->name,
                alter_replica_log_dirs_response_partition_new(req->arena, topic->partition_count),
                topic->partition_count};
        }
    struct alteration *alteration = ARENA_NEW(req->arena, struct alteration);
    *alteration = (struct alteration){in, out, request_hold_view(req), req->shard->broker->hosting};
    struct err err;
    if (!request_authorize(req, ACL_ALTER, CLUSTER_RESOURCE, &err))
        alteration->refusal = err.code;
    request_add_blocking_part(req, alter_all, alteration);
    request_reply_when_done(req, out);
}
