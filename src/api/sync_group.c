#include "api/handlers.h"
#include "server/group_service.h"

enum { FIRST_VERSION_WITH_PROTOCOL = 5 };

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    groups_sync(step->groups, (struct sync_call){step->call, inquiry->in, inquiry->out},
                step->decision);
}

/* Clients do not expect to hear of loading here. The members of a loaded group have to rejoin. */
static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    struct sync_group_response *out = inquiry->out;
    *out = sync_group_response_defaults;
    out->error_code =
        (int16_t)(code == COORDINATOR_LOAD_IN_PROGRESS ? REBALANCE_IN_PROGRESS : code);
}

static const struct inquiry_kind kind = {.decide = decide, .may_wait = true, .refuse = refuse};

void handle_sync_group(struct request *req, const struct sync_group_request *in) {
    struct sync_group_response *out = sync_group_response_new(req->arena);
    if (req->version >= FIRST_VERSION_WITH_PROTOCOL && (!in->protocol_type || !in->protocol_name))
        out->error_code = INCONSISTENT_GROUP_PROTOCOL;
    else
        out->error_code = (int16_t)request_check_group(req, ACL_READ, in->group_id);
    if (out->error_code != NO_ERROR)
        request_reply(req, out);
    else
        inquire(req, &kind, in->group_id, in, out);
}
