#include "schema/unregister_broker.h"

#include "api/handlers.h"
#include "controller/brokers.h"
#include "server/controller_call.h"

struct unregister_broker_response *
decide_unregister_broker(struct controller_call *call, const struct unregister_broker_request *in) {
    struct unregister_broker_response *out = unregister_broker_response_new(&call->arena);
    out->error_message = NULL;
    struct err err;
    if (!controller_call_authorize(call, ACL_ALTER, CLUSTER_RESOURCE, &err) ||
        !controller_unregister_broker(call->controller, in->broker_id, &call->step, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(&call->arena, err.message);
    }
    controller_call_settle(call, true);
    return out;
}
