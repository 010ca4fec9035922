#include "api/group_answers.h"
#include "api/handlers.h"

static bool decide(void *context, const struct group_step *step, struct err *err) {
    struct share_heartbeat *beat = context;
    beat->arena = &step->call->arena;
    return groups_share_heartbeat(step->groups, beat, step->decision, err);
}

static const struct heartbeat_kind kind = {ANSWER_SHAPE(share_group_heartbeat_response), decide};

void handle_share_group_heartbeat(struct request *req,
                                  const struct share_group_heartbeat_request *in) {
    struct share_group_heartbeat_response *out = share_group_heartbeat_response_new(req->arena);
    struct err err;
    if (!request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err) ||
        !request_authorize_topics(req, in->subscribed_topic_names, in->subscribed_topic_name_count,
                                  &err)) {
        heartbeat_refuse(req, &kind, out, &err);
        return;
    }
    struct share_heartbeat *beat = ARENA_NEW(req->arena, struct share_heartbeat);
    *beat = (struct share_heartbeat){in, out, .client_id = req->client_id,
                                     .client_host = request_client_host(req)};
    heartbeat_send(req, &kind, in->group_id, beat, out);
}
