#include "schema/broker_calls.h"

#include "api/handlers.h"
#include "controller/brokers.h"
#include "server/controller_call.h"

struct register_broker_response *decide_register_broker(struct controller_call *call,
                                                        const struct register_broker_request *in) {
    struct register_broker_response *out = register_broker_response_new(&call->arena);
    struct err err;
    if (!controller_call_authorize(call, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err)) {
        out->error_code = (int16_t)err.code;
        return out;
    }
    struct broker_record record = {
        .broker_id = in->broker_id,
        .rack = in->rack,
        .endpoints = broker_record_endpoint_new(&call->arena, in->endpoint_count),
        .endpoint_count = in->endpoint_count,
        .directories = in->directories,
        .directory_count = in->directory_count,
    };
    for (int32_t i = 0; i < in->endpoint_count; i++)
        record.endpoints[i] = (struct broker_record_endpoint){
            in->endpoints[i].listener, in->endpoints[i].host, in->endpoints[i].port,
            in->endpoints[i].security_protocol};
    out->broker_epoch = controller_register_broker(call->controller, &record, &call->step);
    controller_call_settle(call, true);
    return out;
}

struct broker_heartbeat_response *
decide_broker_heartbeat(struct controller_call *call, const struct broker_heartbeat_request *in) {
    struct broker_heartbeat_response *out = broker_heartbeat_response_new(&call->arena);
    struct err err;
    if (!controller_call_authorize(call, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err) ||
        (in->is_ready && !image_broker_is_active(&call->controller->image, in->broker_id) &&
         !controller_unfence_broker(call->controller, in->broker_id, in->broker_epoch, &call->step,
                                    &err)))
        out->error_code = (int16_t)err.code;
    controller_call_settle(call, true);
    return out;
}

struct register_controller_response *
decide_register_controller(struct controller_call *call,
                           const struct register_controller_request *in) {
    (void)in;
    return register_controller_response_new(&call->arena);
}

struct allocate_producer_ids_response *
decide_allocate_producer_ids(struct controller_call *call,
                             const struct allocate_producer_ids_request *in) {
    (void)in;
    struct allocate_producer_ids_response *out = allocate_producer_ids_response_new(&call->arena);
    struct err err;
    if (!controller_call_authorize(call, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err)) {
        out->error_code = (int16_t)err.code;
        return out;
    }
    out->first_id = controller_allocate_producer_ids(call->controller, &call->step);
    out->count = PRODUCER_ID_BLOCK_SIZE;
    controller_call_settle(call, true);
    return out;
}
