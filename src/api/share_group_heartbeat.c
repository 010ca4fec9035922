#include "api/handlers.h"
#include "server/group_service.h"

static void set_error(struct share_group_heartbeat_response *out, enum kafka_code code,
                      const char *message) {
    *out = share_group_heartbeat_response_defaults;
    out->error_code = (int16_t)code;
    out->error_message = message;
}

static void decide(const struct inquiry *inquiry, int32_t item, const struct group_step *step) {
    (void)item;
    struct share_heartbeat beat = *(const struct share_heartbeat *)inquiry->in;
    beat.arena = &step->call->arena;
    struct err err;
    if (!groups_share_heartbeat(step->groups, &beat, step->decision, &err))
        set_error(beat.out, err.code, arena_text(beat.arena, err.message));
}

static void refuse(const struct inquiry *inquiry, int32_t item, enum kafka_code code) {
    (void)item;
    set_error(inquiry->out, code, NULL);
}

static const struct inquiry_kind kind = {.decide = decide, .refuse = refuse};

void handle_share_group_heartbeat(struct request *req,
                                  const struct share_group_heartbeat_request *in) {
    struct share_group_heartbeat_response *out = share_group_heartbeat_response_new(req->arena);
    struct err err;
    if (!request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), &err) ||
        !request_authorize_topics(req, in->subscribed_topic_names, in->subscribed_topic_name_count,
                                  &err)) {
        set_error(out, err.code, err.message);
        request_reply(req, out);
        return;
    }
    struct share_heartbeat *beat = ARENA_NEW(req->arena, struct share_heartbeat);
    *beat = (struct share_heartbeat){in, out, .client_id = req->client_id,
                                     .client_host = request_client_host(req)};
    inquire(req, &kind, in->group_id, beat, out);
}
