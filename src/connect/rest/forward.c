/* Passes a request on. As in Kafka, the parameter `forward` keeps one from going round in circles:
 * without it a request may take two more hops, with true one, and with false none. */
#include "client/deadline.h"
#include "connect/rest/call.h"
#include "net/http_call.h"

enum { REBALANCE_PATIENCE_MS = 20000, CATCH_UP_PATIENCE_MS = 3000 };

bool call_await_group(struct rest_call *call, int64_t config_position, struct standing *standing) {
    int64_t deadline_ms = MIN(call->patience.deadline_ms, deadline_in(REBALANCE_PATIENCE_MS));
    return seat_await(call->subjects->seat, config_position, deadline_ms, &call->arena, standing) ||
           refuse(call, 409,
                  "Cannot complete request momentarily due to no known leader URL, likely "
                  "because a rebalance was underway.");
}

/* So that the caller can read back here what it has just changed there. */
static void catch_up(struct rest_call *call) {
    struct patience patience = {deadline_in(CATCH_UP_PATIENCE_MS), call->patience.is_cancelled};
    struct err err;
    (void)!config_store_catch_up(call->services->configs, patience, &err);
}

/* One that could end its header's line is not passed on. */
static const char *login_of(const struct http_request *request) {
    const char *header = properties_get(&request->headers, "authorization");
    return header && !strpbrk(header, "\r\n") ? header : NULL;
}

void call_forward(struct rest_call *call, struct worker_address worker, bool may_forward_again) {
    if (call_has_parameter(call, "forward", "false")) {
        reply_error(
            call, 409,
            "Cannot complete request because of a conflicting operation (e.g. worker rebalance)");
        return;
    }
    const char *target = call->request->target;
    may_forward_again = may_forward_again && !call_has_parameter(call, "forward", NULL);
    struct http_call outgoing = {
        .method = call->request->method,
        .url = arena_printf(&call->arena, "%s://%s%s%cforward=%s", rest_scheme(worker.is_https),
                            worker.id, target, strchr(target, '?') ? '&' : '?',
                            may_forward_again ? "true" : "false"),
        .body = call->request->body,
        .authorization = login_of(call->request),
        .timeout_ms = call->patience.deadline_ms - clock_now_ms(),
        .is_cancelled = call->patience.is_cancelled,
    };
    struct http_response *response = call->response;
    struct err err;
    if ((worker.is_https && !(outgoing.tls = guard_tls_to_workers(call->rest, &err))) ||
        !http_call(&outgoing, response, &err)) {
        reply_error(
            call, 500,
            "IO Error trying to forward REST request to the worker at %s: %s. If it has just "
            "stopped, a rebalance will follow; if not, check its `listeners` and "
            "rest.advertised.host.name%s.",
            worker.id, err.message, worker.is_https ? ", and both workers' certificates" : "");
        return;
    }
    if (response->status == 401) {
        properties_set(&response->headers, "WWW-Authenticate", BASIC_AUTH_CHALLENGE);
        reply_error(
            call, 401,
            "The worker at %s, to which this request was passed, does not accept its login. "
            "The workers of a group need the same users.",
            worker.id);
        return;
    }
    if (response->body.size > 0)
        properties_set(&response->headers, "Content-Type", "application/json");
    json_t *created = response->status == 201 ? json_of_bytes(buffer_bytes(&response->body)) : NULL;
    const char *name = json_string_value(json_object_get(created, "name"));
    if (name)
        reply_locate(call, name);
    json_decref(created);
    if (response->status < 300)
        catch_up(call);
}
