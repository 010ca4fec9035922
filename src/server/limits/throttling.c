#include "server/limits/throttling.h"

#include "base/text.h"
#include "server/control/control.h"
#include "server/peer.h"

/* A request_percentage of 1 is this much of a loop's time in each second. */
#define PERCENT_US 10000.0

static struct allowance allowance_of(const struct request *req, enum quota_kind kind) {
    return image_find_allowance(&request_view(req)->image, kind,
                                quota_entity_of_client(req->principal.name, req->client_id));
}

static int32_t charge(const struct request *req, enum quota_kind kind, double amount) {
    struct allowance allowance = allowance_of(req, kind);
    return meters_charge(req->shard->broker->meters, request_view(req)->config, kind, &allowance,
                         amount, loop_now_ms(req->shard->loop));
}

bool request_charge(struct request *req, enum quota_kind kind, int64_t size_bytes) {
    int32_t owed_ms = shard_has_quotas(req->shard) ? charge(req, kind, (double)size_bytes) : 0;
    request_throttle(req, owed_ms);
    return owed_ms > 0;
}

int32_t request_limit_fetch(const struct request *req, int32_t max_bytes) {
    double rate = shard_has_quotas(req->shard) ? allowance_of(req, QUOTA_FETCH).rate : 0;
    double burst_bytes = rate * quota_burst_seconds(request_view(req)->config, QUOTA_FETCH);
    return rate > 0 && burst_bytes < max_bytes ? (int32_t)burst_bytes : max_bytes;
}

void request_settle_quotas(struct request *req, int64_t work_us) {
    const struct message_type *type = req->response ? req->api->response_type : NULL;
    /* It is above 0 only if the controller has set it. */
    const int32_t *told_ms = type ? message_throttle_time(type, req->response) : NULL;
    if (!told_ms || req->is_exempt || !req->client_id)
        return;
    /* As in Kafka, a pause of the whole process costs a client no more than one window. */
    int64_t longest_ms = request_view(req)->config->quota_window_seconds * SECOND_MS;
    int32_t owed_ms = charge(req, QUOTA_REQUEST, (double)work_us / PERCENT_US);
    request_throttle(req, MAX((int32_t)MIN(owed_ms, longest_ms), *told_ms));
    if (req->throttle_ms == 0)
        return;
    req->response = arena_copy(req->arena, req->response, type->layout->size);
    *(int32_t *)message_throttle_time(type, req->response) = req->throttle_ms;
}

bool controller_call_charge(const struct controller_call *call, int32_t partition_count,
                            bool may_be_refused, int32_t *throttle_time_ms, struct err *err) {
    const struct controller *controller = call->controller;
    if (call->is_rehearsal || text_equal(call->principal.name, NODE_PRINCIPAL_NAME))
        return true;
    struct allowance allowance = image_find_allowance(
        &controller->image, QUOTA_MUTATION,
        quota_entity_of_client(call->principal.name, call->client_id ? call->client_id : ""));
    struct meters *meters = call->control->broker->meters;
    int64_t now_ms = call->step.now_ms;
    int32_t owed_ms =
        meters_charge(meters, controller->config, QUOTA_MUTATION, &allowance, 0, now_ms);
    if (may_be_refused && owed_ms > 0) {
        *throttle_time_ms = owed_ms;
        return fail(err, THROTTLING_QUOTA_EXCEEDED,
                    "the client is over its controller_mutation_rate of %g partitions a second; "
                    "try again in %d ms",
                    allowance.rate, owed_ms);
    }
    owed_ms = meters_charge(meters, controller->config, QUOTA_MUTATION, &allowance, partition_count,
                            now_ms);
    if (!may_be_refused)
        *throttle_time_ms = owed_ms;
    return true;
}
