/* What nodes ask of the controller. */
#include "schema/broker_calls.h"

#include "api/handlers.h"
#include "controller/brokers.h"
#include "controller/features.h"
#include "controller/replicas.h"
#include "server/controller_call.h"

static bool is_from_a_node(const struct controller_call *call, struct err *err) {
    return controller_call_authorize(call, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, err);
}

static bool is_from_broker(const struct controller_call *call, int32_t broker_id,
                           int64_t broker_epoch, struct err *err) {
    return is_from_a_node(call, err) &&
           controller_identify_broker(call->controller, broker_id, broker_epoch, err);
}

struct register_broker_response *decide_register_broker(struct controller_call *call,
                                                        const struct register_broker_request *in) {
    struct register_broker_response *out = register_broker_response_new(&call->arena);
    struct err err;
    /* A namesake elsewhere can claim a journal in the operator's etcd, and proves nothing by it. */
    bool owns_id =
        !call->is_forwarded && call->controller->config->metadata_etcd_endpoints.count == 0;
    if (!is_from_a_node(call, &err) ||
        !controller_register_broker(call->controller, in, owns_id, &call->step, &out->broker_epoch,
                                    &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(&call->arena, err.message);
    }
    controller_call_settle(call, true);
    return out;
}

struct broker_heartbeat_response *
decide_broker_heartbeat(struct controller_call *call, const struct broker_heartbeat_request *in) {
    struct broker_heartbeat_response *out = broker_heartbeat_response_new(&call->arena);
    struct err err;
    if (!is_from_a_node(call, &err) ||
        !controller_heartbeat(call->controller, in, &call->step, &out->is_fenced, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(&call->arena, err.message);
    }
    controller_call_settle(call, true);
    return out;
}

struct register_controller_response *
decide_register_controller(struct controller_call *call,
                           const struct register_controller_request *in) {
    struct register_controller_response *out = register_controller_response_new(&call->arena);
    struct err err;
    if (!is_from_a_node(call, &err) ||
        !controller_register_voter(call->controller, in, &call->step, &err)) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(&call->arena, err.message);
    }
    controller_call_settle(call, true);
    return out;
}

struct allocate_producer_ids_response *
decide_allocate_producer_ids(struct controller_call *call,
                             const struct allocate_producer_ids_request *in) {
    (void)in;
    struct allocate_producer_ids_response *out = allocate_producer_ids_response_new(&call->arena);
    struct err err;
    if (!is_from_a_node(call, &err)) {
        out->error_code = (int16_t)err.code;
        return out;
    }
    out->first_id = controller_allocate_producer_ids(call->controller, &call->step);
    out->count = PRODUCER_ID_BLOCK_SIZE;
    controller_call_settle(call, true);
    return out;
}

struct alter_isr_response *decide_alter_isr(struct controller_call *call,
                                            const struct alter_isr_request *in) {
    struct alter_isr_response *out = alter_isr_response_new(&call->arena);
    struct err err;
    if (!is_from_broker(call, in->broker_id, in->broker_epoch, &err)) {
        out->error_code = (int16_t)err.code;
        return out;
    }
    out->partition_errors = ARENA_ARRAY(&call->arena, int16_t, in->partition_count);
    out->partition_error_count = in->partition_count;
    for (int32_t i = 0; i < in->partition_count; i++) {
        if (!controller_alter_isr(call->controller, in->broker_id, &in->partitions[i], &call->step,
                                  &err))
            out->partition_errors[i] = (int16_t)err.code;
        controller_call_settle(call, true);
    }
    return out;
}

struct report_replicas_response *decide_report_replicas(struct controller_call *call,
                                                        const struct report_replicas_request *in) {
    struct report_replicas_response *out = report_replicas_response_new(&call->arena);
    struct err err;
    if (!is_from_broker(call, in->broker_id, in->broker_epoch, &err)) {
        out->error_code = (int16_t)err.code;
        return out;
    }
    for (int32_t i = 0; i < in->replica_count; i++) {
        if (!controller_report_replica(call->controller, in->broker_id, &in->replicas[i],
                                       &call->step, &err))
            out->error_code = (int16_t)err.code;
        controller_call_settle(call, true);
    }
    return out;
}
