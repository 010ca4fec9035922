#include "schema/delete_records.h"

#include "api/handlers.h"
#include "api/topic_lookup.h"

struct deletion {
    struct partition *partition;
    int64_t offset;
    struct delete_records_response_partition *out;
    struct deletion *next;
};

static void delete_all(void *first) {
    for (const struct deletion *deletion = first; deletion; deletion = deletion->next) {
        struct err err;
        int64_t start_offset;
        if (partition_delete_records(deletion->partition, deletion->offset, &start_offset, &err))
            deletion->out->low_watermark = start_offset;
        else
            deletion->out->error_code = (int16_t)err.code;
    }
}

static struct partition *find_deletable(struct request *req, const char *name, int32_t index,
                                        struct err *err) {
    const struct hosted_topic *topic =
        request_find_topic(req, ACL_DELETE, name, (struct uuid){{0}}, err);
    struct partition *partition = topic ? hosted_topic_partition(topic, index, err) : NULL;
    if (partition && topic->is_internal)
        fail(err, INVALID_TOPIC_EXCEPTION, "the records of an internal topic cannot be deleted");
    else if (partition && topic->config.cleanup_policy == CLEANUP_COMPACT)
        fail(err, POLICY_VIOLATION, "the topic's cleanup.policy does not allow deletion");
    else
        return partition;
    return NULL;
}

void handle_delete_records(struct request *req, const struct delete_records_request *in) {
    struct delete_records_response *out = delete_records_response_new(req->arena);
    out->topics = delete_records_response_topic_new(req->arena, in->topic_count);
    out->topic_count = in->topic_count;
    struct deletion *first = NULL, **last = &first;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct delete_records_request_topic *topic = &in->topics[i];
        out->topics[i] = (struct delete_records_response_topic){
            topic->name, delete_records_response_partition_new(req->arena, topic->partition_count),
            topic->partition_count};
        for (int32_t j = 0; j < topic->partition_count; j++) {
            struct delete_records_response_partition *result = &out->topics[i].partitions[j];
            result->partition_index = topic->partitions[j].partition_index;
            result->low_watermark = -1;
            struct err err;
            struct partition *partition =
                find_deletable(req, topic->name, result->partition_index, &err);
            if (!partition) {
                result->error_code = (int16_t)err.code;
                continue;
            }
            *last = ARENA_NEW(req->arena, struct deletion);
            **last = (struct deletion){partition, topic->partitions[j].offset, result};
            last = &(*last)->next;
        }
    }
    if (first)
        request_add_blocking_part(req, delete_all, first);
    request_reply_when_done(req, out);
}
