#include "api/committing.h"

/* Whether a topic named in full exists is left to the coordinator, which alone can tell if it has
 * dropped that topic's offsets already. */
static enum kafka_code check_topic(const struct request *req,
                                   const struct offset_commit_request_topic *wanted, bool has_id) {
    const char *name = wanted->name;
    if (has_id) {
        const struct topic_state *topic =
            image_find_topic_by_id(&request_view(req)->image, wanted->topic_id);
        if (!topic)
            return UNKNOWN_TOPIC_ID;
        name = topic->name;
    }
    struct err err;
    return request_authorize(req, ACL_READ, TOPIC_RESOURCE(name), &err) ? NO_ERROR : err.code;
}

struct offset_commit_response *commit_response_for(struct request *req,
                                                   const struct offset_commit_request *in,
                                                   bool has_topic_ids, enum kafka_code refusal,
                                                   bool *has_work) {
    struct err err;
    if (refusal == NO_ERROR &&
        !request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err))
        refusal = err.code;
    *has_work = false;
    struct offset_commit_response *out = offset_commit_response_new(req->arena);
    out->topic_count = in->topic_count;
    out->topics = offset_commit_response_topic_new(req->arena, in->topic_count);
    for (int32_t t = 0; t < in->topic_count; t++) {
        const struct offset_commit_request_topic *wanted = &in->topics[t];
        struct offset_commit_response_topic *topic = &out->topics[t];
        enum kafka_code code =
            refusal != NO_ERROR ? refusal : check_topic(req, wanted, has_topic_ids);
        *has_work |= code == NO_ERROR;
        topic->name = wanted->name;
        topic->topic_id = wanted->topic_id;
        topic->partition_count = wanted->partition_count;
        topic->partitions =
            offset_commit_response_partition_new(req->arena, wanted->partition_count);
        for (int32_t p = 0; p < wanted->partition_count; p++) {
            topic->partitions[p].partition_index = wanted->partitions[p].partition_index;
            topic->partitions[p].error_code = (int16_t)code;
        }
    }
    return out;
}

void commit_response_refuse(struct offset_commit_response *out, enum kafka_code code) {
    for (int32_t t = 0; t < out->topic_count; t++)
        for (int32_t p = 0; p < out->topics[t].partition_count; p++)
            if (out->topics[t].partitions[p].error_code == NO_ERROR)
                out->topics[t].partitions[p].error_code = (int16_t)code;
}
