#include "api/handlers.h"
#include "server/group_service.h"

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    struct describe_groups_response *out = inquiry->out;
    groups_describe(step->groups, inquiry->req->version, &out->groups[item], &step->call->arena);
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    const struct describe_groups_request *in = inquiry->in;
    struct describe_groups_response *out = inquiry->out;
    out->groups[item] = describe_groups_response_group_defaults;
    out->groups[item].group_id = in->groups[item];
    out->groups[item].error_code = (int16_t)code;
}

static const void *finish(const struct inquiry *inquiry) {
    const struct describe_groups_request *in = inquiry->in;
    struct describe_groups_response *out = inquiry->out;
    for (int32_t i = 0; in->include_authorized_operations && i < out->group_count; i++)
        if (out->groups[i].error_code == NO_ERROR)
            out->groups[i].authorized_operations =
                request_authorized_operations(inquiry->req, GROUP_RESOURCE(in->groups[i]));
    return out;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse, .finish = finish};

void handle_describe_groups(struct request *req, const struct describe_groups_request *in) {
    struct describe_groups_response *out = describe_groups_response_new(req->arena);
    out->group_count = in->group_count;
    out->groups = describe_groups_response_group_new(req->arena, in->group_count);
    struct inquiry *inquiry = inquiry_new(req, &kind, in, out);
    for (int32_t i = 0; i < in->group_count; i++) {
        struct err err;
        out->groups[i].group_id = in->groups[i];
        if (request_authorize(req, ACL_DESCRIBE, GROUP_RESOURCE(in->groups[i]), &err))
            inquiry_add_group(inquiry, in->groups[i], i);
        else
            refuse(inquiry, i, err.code);
    }
    inquiry_send(inquiry);
}
