#include "api/handlers.h"
#include "server/group_service.h"

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    struct heartbeat_response *out = inquiry->out;
    out->error_code = (int16_t)groups_heartbeat(step->groups, inquiry->in, step->decision);
}

/* Sessions start afresh once loading is done, so until then the member may as well carry on. */
static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    struct heartbeat_response *out = inquiry->out;
    out->error_code = (int16_t)(code == COORDINATOR_LOAD_IN_PROGRESS ? NO_ERROR : code);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

void handle_heartbeat(struct request *req, const struct heartbeat_request *in) {
    struct heartbeat_response *out = heartbeat_response_new(req->arena);
    out->error_code = (int16_t)request_check_group(req, ACL_READ, in->group_id);
    if (out->error_code != NO_ERROR)
        request_reply(req, out);
    else
        inquire(req, &kind, in->group_id, in, out);
}
