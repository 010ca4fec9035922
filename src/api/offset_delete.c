#include "api/handlers.h"
#include "server/group_service.h"

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    struct offset_delete_response *out = inquiry->out;
    out->error_code = (int16_t)code;
    out->topic_count = 0;
}

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    const struct offset_delete_request *in = inquiry->in;
    enum kafka_code code =
        groups_delete_offsets(step->groups, in->group_id, inquiry->out, step->decision);
    if (code != NO_ERROR)
        refuse(inquiry, item, code);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

static void prepare_topic(struct request *req, const struct offset_delete_request_topic *wanted,
                          struct offset_delete_response_topic *out) {
    struct err err;
    bool is_allowed = request_authorize(req, ACL_READ, TOPIC_RESOURCE(wanted->name), &err);
    const struct topic_state *topic = image_find_topic(&request_view(req)->image, wanted->name);
    out->name = wanted->name;
    out->partition_count = wanted->partition_count;
    out->partitions = offset_delete_response_partition_new(req->arena, wanted->partition_count);
    for (int32_t i = 0; i < wanted->partition_count; i++) {
        int32_t index = wanted->partitions[i].partition_index;
        out->partitions[i].partition_index = index;
        if (!is_allowed)
            out->partitions[i].error_code = (int16_t)err.code;
        else if (!topic || !topic_find_partition(topic, index))
            out->partitions[i].error_code = UNKNOWN_TOPIC_OR_PARTITION;
    }
}

void handle_offset_delete(struct request *req, const struct offset_delete_request *in) {
    struct offset_delete_response *out = offset_delete_response_new(req->arena);
    out->error_code = (int16_t)request_check_group(req, ACL_DELETE, in->group_id);
    if (out->error_code != NO_ERROR) {
        request_reply(req, out);
        return;
    }
    out->topic_count = in->topic_count;
    out->topics = offset_delete_response_topic_new(req->arena, in->topic_count);
    for (int32_t i = 0; i < in->topic_count; i++)
        prepare_topic(req, &in->topics[i], &out->topics[i]);
    inquire(req, &kind, in->group_id, in, out);
}
