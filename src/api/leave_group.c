#include "api/handlers.h"
#include "server/group_service.h"

enum { FIRST_VERSION_WITH_MANY_MEMBERS = 3 };

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    const struct leave_group_request *in = inquiry->in;
    struct leave_group_response *out = inquiry->out;
    groups_leave(step->groups, in->group_id, in->members, in->member_count, out->members,
                 step->decision);
    if (inquiry->req->version < FIRST_VERSION_WITH_MANY_MEMBERS)
        out->error_code = out->members[0].error_code;
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    struct leave_group_response *out = inquiry->out;
    out->error_code = (int16_t)code;
    out->member_count = 0;
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

static const struct leave_group_request *as_list_of_one(const struct leave_group_request *in,
                                                        struct arena *arena) {
    struct leave_group_request *list = arena_copy(arena, in, sizeof(*in));
    list->members = leave_group_request_member_new(arena, 1);
    list->members[0].member_id = in->member_id;
    list->member_count = 1;
    return list;
}

void handle_leave_group(struct request *req, const struct leave_group_request *in) {
    struct leave_group_response *out = leave_group_response_new(req->arena);
    out->error_code = (int16_t)request_check_group(req, ACL_READ, in->group_id);
    if (out->error_code != NO_ERROR) {
        request_reply(req, out);
        return;
    }
    if (req->version < FIRST_VERSION_WITH_MANY_MEMBERS)
        in = as_list_of_one(in, req->arena);
    out->member_count = in->member_count;
    out->members = leave_group_response_member_new(req->arena, in->member_count);
    for (int32_t i = 0; i < in->member_count; i++) {
        out->members[i].member_id = in->members[i].member_id;
        out->members[i].group_instance_id = in->members[i].group_instance_id;
    }
    inquire(req, &kind, in->group_id, in, out);
}
