#include "api/handlers.h"
#include "server/group_service.h"

enum { FIRST_VERSION_WITH_TOPIC_IDS = 10 };

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    groups_commit_offsets(step->groups, step->image, inquiry->in, inquiry->req->version,
                          inquiry->out, step->decision);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    struct offset_commit_response *out = inquiry->out;
    for (int32_t t = 0; t < out->topic_count; t++)
        for (int32_t p = 0; p < out->topics[t].partition_count; p++)
            if (out->topics[t].partitions[p].error_code == NO_ERROR)
                out->topics[t].partitions[p].error_code = (int16_t)code;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

/* Whether a topic named in full exists is left to the coordinator, which alone can tell if it has
 * dropped that topic's offsets already. */
static enum kafka_code check_topic(const struct request *req,
                                   const struct offset_commit_request_topic *wanted) {
    const char *name = wanted->name;
    if (req->version >= FIRST_VERSION_WITH_TOPIC_IDS) {
        const struct topic_state *topic =
            image_find_topic_by_id(&request_view(req)->image, wanted->topic_id);
        if (!topic)
            return UNKNOWN_TOPIC_ID;
        name = topic->name;
    }
    struct err err;
    return request_authorize(req, ACL_READ, TOPIC_RESOURCE(name), &err) ? NO_ERROR : err.code;
}

void handle_offset_commit(struct request *req, const struct offset_commit_request *in) {
    struct err err;
    bool is_allowed = request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err);
    bool has_work = false;
    struct offset_commit_response *out = offset_commit_response_new(req->arena);
    out->topic_count = in->topic_count;
    out->topics = offset_commit_response_topic_new(req->arena, in->topic_count);
    for (int32_t t = 0; t < in->topic_count; t++) {
        const struct offset_commit_request_topic *wanted = &in->topics[t];
        struct offset_commit_response_topic *topic = &out->topics[t];
        enum kafka_code code = is_allowed ? check_topic(req, wanted) : err.code;
        has_work |= code == NO_ERROR;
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
    if (has_work)
        inquire(req, &kind, in->group_id, in, out);
    else
        request_reply(req, out);
}
