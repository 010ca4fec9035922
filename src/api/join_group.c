#include "api/handlers.h"
#include "server/group_service.h"

/* The request, with what the coordinator cannot allocate for itself. */
struct join {
    const struct join_group_request *in;
    const char *client_host;
};

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    const struct join *join = inquiry->in;
    struct join_call call = {
        .call = step->call,
        .in = join->in,
        .out = inquiry->out,
        .version = inquiry->req->version,
        .client_id = inquiry->req->client_id,
        .client_host = join->client_host,
    };
    groups_join(step->groups, call, step->decision);
}

static void set_error(struct join_group_response *out, enum kafka_code code) {
    *out = join_group_response_defaults;
    out->error_code = (int16_t)code;
    out->protocol_name = NULL;
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    set_error(inquiry->out, code);
}

static const struct inquiry_kind kind = {.decide = decide, .may_wait = true, .refuse = refuse};

void handle_join_group(struct request *req, const struct join_group_request *in) {
    struct join_group_response *out = join_group_response_new(req->arena);
    enum kafka_code code = request_check_group(req, ACL_READ, in->group_id);
    if (code != NO_ERROR) {
        set_error(out, code);
        out->member_id = in->member_id;
        request_reply(req, out);
        return;
    }
    struct join *join = ARENA_NEW(req->arena, struct join);
    join->in = in;
    join->client_host = request_client_host(req);
    inquire(req, &kind, in->group_id, join, out);
}
