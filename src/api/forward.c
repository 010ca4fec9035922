#include "api/handlers.h"
#include "schema/quorum_calls.h"
#include "server/control/control.h"
#include "server/controller_call.h"

struct envelope {
    struct controller_call call;
    struct request *req;
};

static void refuse(struct request *req, enum kafka_code code, const char *message) {
    struct forward_response *out = forward_response_new(req->arena);
    out->error_code = (int16_t)code;
    out->error_message = message;
    request_reply(req, out);
}

static void decided(struct controller_call *call) {
    struct request *req = CONTAINER_OF(call, struct envelope, call)->req;
    struct buffer body = {0};
    message_encode(call->api->response_type, call->response, call->version, &body, NULL);
    arena_free(&call->arena);
    if (call->refusal != NO_ERROR)
        refuse(req, call->refusal, "this node is not the active controller");
    else
        request_reply(req, &(struct forward_response){.sequence = call->sequence,
                                                      .body = buffer_bytes(&body)});
    buffer_free(&body);
}

static bool open_envelope(struct request *req, const struct forward_request *in,
                          struct controller_call *call, struct err *err) {
    const struct api_table *apis = req->shard->broker->apis;
    const struct api *api =
        in->api_key >= 0 && in->api_key < API_KEY_LIMIT ? apis->by_key[in->api_key] : NULL;
    if (!api || !api->decide || !version_in(api->versions, in->api_version))
        return fail(err, UNSUPPORTED_VERSION, "this controller does not decide v%d of API key %d",
                    in->api_version, in->api_key);
    struct reader reader = reader_of(in->body);
    void *body = arena_alloc(req->arena, api->request_type->layout->size);
    *call = (struct controller_call){
        .api = api,
        .version = in->api_version,
        .in = body,
        .principal = {in->principal_name, in->principal_host},
        .client_id = in->client_id,
        .timeout_ms = MAX(MIN(in->timeout_ms, request_view(req)->config->request_timeout_ms), 1),
        .is_forwarded = true,
        .loop = req->shard->loop,
        .done = decided,
    };
    return message_decode(api->request_type, &reader, in->api_version, req->arena, body, err);
}

void handle_forward(struct request *req, const struct forward_request *in) {
    struct broker *broker = req->shard->broker;
    struct envelope *envelope = ARENA_NEW(req->arena, struct envelope);
    envelope->req = req;
    struct err err;
    if (request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err) &&
        control_check_cluster(broker->control, in->cluster_id, &err) &&
        open_envelope(req, in, &envelope->call, &err))
        controller_ask(broker, &envelope->call);
    else
        refuse(req, err.code, err.message);
}
