#include "api/handlers.h"
#include "server/group_service.h"

static void set_error(const struct inquiry *inquiry, int32_t item, enum kafka_code code,
                      const char *message) {
    struct consumer_group_describe_response *out = inquiry->out;
    const char *group_id = out->groups[item].group_id;
    out->groups[item] = consumer_group_describe_response_group_defaults;
    out->groups[item].group_id = group_id;
    out->groups[item].error_code = (int16_t)code;
    out->groups[item].error_message = message;
}

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    struct consumer_group_describe_response *out = inquiry->out;
    struct err err;
    if (!groups_describe_consumer(step->groups, &out->groups[item], &step->call->arena, &err))
        set_error(inquiry, item, err.code, arena_text(&step->call->arena, err.message));
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    set_error(inquiry, item, code, NULL);
}

static bool may_see(const struct request *req,
                    const struct consumer_group_describe_response_assignment *assignment) {
    struct err err;
    for (int32_t i = 0; i < assignment->topic_partition_count; i++)
        if (!request_authorize(req, ACL_DESCRIBE,
                               TOPIC_RESOURCE(assignment->topic_partitions[i].topic_name), &err))
            return false;
    return true;
}

static const void *finish(const struct inquiry *inquiry) {
    const struct consumer_group_describe_request *in = inquiry->in;
    struct consumer_group_describe_response *out = inquiry->out;
    const struct request *req = inquiry->req;
    for (int32_t i = 0; i < out->group_count; i++) {
        struct consumer_group_describe_response_group *group = &out->groups[i];
        for (int32_t m = 0; m < group->member_count; m++)
            if (!may_see(req, &group->members[m].assignment) ||
                !may_see(req, &group->members[m].target_assignment))
                set_error(inquiry, i, TOPIC_AUTHORIZATION_FAILED,
                          "the group reads a topic that this client may not describe");
        if (in->include_authorized_operations && group->error_code == NO_ERROR)
            group->authorized_operations =
                request_authorized_operations(req, GROUP_RESOURCE(group->group_id));
    }
    return out;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .finish = finish};

void handle_consumer_group_describe(struct request *req,
                                    const struct consumer_group_describe_request *in) {
    struct consumer_group_describe_response *out = consumer_group_describe_response_new(req->arena);
    out->group_count = in->group_id_count;
    out->groups = consumer_group_describe_response_group_new(req->arena, in->group_id_count);
    struct inquiry *inquiry = inquiry_new(req, &kind, in, out);
    for (int32_t i = 0; i < in->group_id_count; i++) {
        out->groups[i].group_id = in->group_ids[i];
        enum kafka_code code = request_check_group(req, ACL_DESCRIBE, in->group_ids[i]);
        if (code == NO_ERROR)
            inquiry_add_group(inquiry, in->group_ids[i], i);
        else
            refuse(inquiry, i, code);
    }
    inquiry_send(inquiry);
}
