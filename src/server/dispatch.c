#include "server/dispatch.h"

#include "protocol/frame.h"
#include "schema/api_versions.h"
#include "schema/sasl_authenticate.h"
#include "server/controller_call.h"
#include "server/peer.h"
#include "server/security/login.h"

/* About the most that an element of a request takes, once it is decoded and answered. */
enum { BYTES_PER_ELEMENT = 256 };

bool api_is_served_on(const struct api *api, const struct listener_config *listener) {
    return api && (api->listeners & (listener->is_controller ? ON_CONTROLLER : ON_BROKER));
}

struct forwarded {
    struct controller_call call;
    struct request *req;
    void (*done)(struct request *req, void *response, void *context);
    void *context;
};

static void controller_answered(struct controller_call *call) {
    struct forwarded *forwarded = CONTAINER_OF(call, struct forwarded, call);
    arena_adopt(forwarded->req->arena, &call->arena);
    forwarded->done(forwarded->req, call->response, forwarded->context);
}

void request_ask_controller(struct request *req, struct principal principal, const struct api *api,
                            int version, const void *in, int64_t timeout_ms,
                            void (*done)(struct request *req, void *response, void *context),
                            void *context) {
    struct forwarded *forwarded = ARENA_NEW(req->arena, struct forwarded);
    *forwarded = (struct forwarded){
        .call = {.api = api,
                 .in = in,
                 .version = version,
                 .principal = principal,
                 .client_id = req->client_id,
                 .timeout_ms = timeout_ms,
                 .visibility =
                     req->listener->is_controller ? VISIBLE_TO_CONTROL_LOOP : VISIBLE_TO_SHARDS,
                 .loop = req->shard->loop,
                 .done = controller_answered},
        .req = req,
        .done = done,
        .context = context,
    };
    controller_ask(req->shard->broker, &forwarded->call);
}

static void relay_response(struct request *req, void *response, void *context) {
    (void)context;
    request_reply(req, response);
}

void request_relay(struct request *req, const void *in) {
    request_ask_controller(req, req->principal, req->api, req->version, in,
                           request_view(req)->config->request_timeout_ms, relay_response, NULL);
}

/* The one request whose version may be unknown: the answer, in the oldest form, says what is not.
 */
static void refuse_api_versions(struct request *req) {
    struct api_versions_response *out = api_versions_response_new(req->arena);
    out->error_code = UNSUPPORTED_VERSION;
    out->api_keys = &(struct api_versions_response_api_key){
        API_KEY_API_VERSIONS, req->api->versions.min, req->api->versions.max};
    out->api_key_count = 1;
    req->version = 0;
    request_reply(req, out);
}

static bool identify(struct request *req, struct login *login, struct bytes frame,
                     struct err *err) {
    struct reader reader = reader_of(frame);
    int key = read_i16(&reader);
    req->version = read_i16(&reader);
    req->correlation_id = read_i32(&reader);
    if (reader.failed)
        return fail(err, INVALID_REQUEST, "a frame of %zu bytes is too short for a request",
                    frame.size);
    const struct api *api =
        key >= 0 && key < API_KEY_LIMIT ? req->shard->broker->apis->by_key[key] : NULL;
    if (!api_is_served_on(api, req->listener))
        return fail(err, INVALID_REQUEST, "API key %d is not served on the listener %s", key,
                    req->listener->name);
    req->api = api;
    counter_add(&req->shard->requests[key], 1);
    if (login && !login_admit(login, req, err))
        return false;
    return version_in(api->versions, req->version) ||
           fail(err, UNSUPPORTED_VERSION, "%s has version %d but only %d to %d are served",
                api->name, req->version, api->versions.min, api->versions.max);
}

static void *decode(struct request *req, struct bytes frame, struct err *err) {
    const struct message_type *type = req->api->request_type;
    struct reader reader = reader_of(req->api->streams ? frame : arena_bytes(req->arena, frame));
    struct request_header header;
    void *in = arena_alloc(req->arena, type->layout->size);
    if (!frame_decode_request_header(type, &reader, req->version, req->arena, &header, err) ||
        !message_decode_within(type, &reader, req->version,
                               req->shard->broker->memory_cap->limit_bytes / BYTES_PER_ELEMENT,
                               req->arena, in, err))
        return NULL;
    req->client_id = header.client_id ? header.client_id : "";
    return in;
}

static void dispatch_bare(struct request *req, struct bytes frame) {
    req->api = req->shard->broker->apis->by_key[API_KEY_SASL_AUTHENTICATE];
    req->version = BARE_VERSION;
    req->client_id = "";
    req->api->handle(req, &(struct sasl_authenticate_request){frame});
}

void dispatch(struct request *req, struct bytes frame) {
    struct login *login = peer_login(req->peer);
    if (login && login_is_bare(login)) {
        dispatch_bare(req, frame);
        return;
    }
    struct err err;
    const void *in = identify(req, login, frame, &err) ? decode(req, frame, &err) : NULL;
    if (in && req->api->handle)
        req->api->handle(req, in);
    else if (in)
        (req->api->screen ? req->api->screen : request_relay)(req, in);
    else if (err.code == UNSUPPORTED_VERSION && req->api->request_type->key == API_KEY_API_VERSIONS)
        refuse_api_versions(req);
    else
        request_close_connection(req, "%s", err.message);
}
