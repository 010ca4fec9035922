#include "schema/describe_cluster.h"

#include "api/handlers.h"
#include "server/control/voter_links.h"

enum endpoint_type { ENDPOINT_BROKER = 1, ENDPOINT_CONTROLLER = 2 };

static bool check_endpoint_type(const struct request *req, int wanted, struct err *err) {
    bool is_controller = req->listener->is_controller;
    bool knows_codes = req->version >= 1;
    if (wanted != ENDPOINT_BROKER && wanted != ENDPOINT_CONTROLLER)
        return fail(err, knows_codes ? UNSUPPORTED_ENDPOINT_TYPE : INVALID_REQUEST,
                    "the endpoint type is %d but must be 1 (brokers) or 2 (controllers)", wanted);
    if (is_controller != (wanted == ENDPOINT_CONTROLLER))
        return fail(err, knows_codes ? MISMATCHED_ENDPOINT_TYPE : INVALID_REQUEST,
                    "the request is for a %s, but the listener %s is a %s's",
                    is_controller ? "broker" : "controller", req->listener->name,
                    is_controller ? "controller" : "broker");
    return true;
}

static void list_brokers(struct request *req, const struct describe_cluster_request *in,
                         struct describe_cluster_response *out) {
    const struct image *image = &request_view(req)->image;
    out->controller_id = req->shard->broker->node_id; /* Any broker takes admin requests. */
    out->brokers = describe_cluster_response_broker_new(req->arena, (int32_t)image->brokers.count);
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        const struct endpoint *endpoint = broker_find_endpoint(broker, req->listener->name);
        if (endpoint && (!broker->is_fenced || in->include_fenced_brokers))
            out->brokers[out->broker_count++] = (struct describe_cluster_response_broker){
                broker->id, endpoint->host, endpoint->port, broker->rack, broker->is_fenced};
    }
}

/* On the control loop, like all that reaches a controller's listener. */
static void list_controllers(struct request *req, struct describe_cluster_response *out) {
    const struct control *control = req->shard->broker->control;
    struct voter_ids voters = voter_links_ids(control->links);
    out->brokers = describe_cluster_response_broker_new(req->arena, voters.count);
    for (int32_t i = 0; i < voters.count; i++) {
        const struct controller_state *state = tree_find(&request_view(req)->image.controllers,
                                                         controller_compare_id, &voters.items[i]);
        if (!state)
            continue;
        out->brokers[out->broker_count++] = (struct describe_cluster_response_broker){
            state->id, state->endpoint.host, state->endpoint.port};
        if (state->id == control_active_id(control))
            out->controller_id = state->id;
    }
}

static void describe(struct request *req, const struct describe_cluster_request *in,
                     struct describe_cluster_response *out) {
    out->endpoint_type = in->endpoint_type;
    out->cluster_id = request_view(req)->image.cluster_id;
    if (req->listener->is_controller)
        list_controllers(req, out);
    else
        list_brokers(req, in, out);
    if (in->include_cluster_authorized_operations)
        out->cluster_authorized_operations = request_authorized_operations(req, CLUSTER_RESOURCE);
}

void handle_describe_cluster(struct request *req, const struct describe_cluster_request *in) {
    struct describe_cluster_response *out = describe_cluster_response_new(req->arena);
    struct err err;
    if (check_endpoint_type(req, in->endpoint_type, &err) &&
        (!req->listener->is_controller ||
         request_authorize(req, ACL_ALTER, CLUSTER_RESOURCE, &err))) {
        describe(req, in, out);
    } else {
        out->error_code = (int16_t)err.code;
        out->error_message = err.message;
    }
    request_reply(req, out);
}
