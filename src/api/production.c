#include "api/production.h"

#include "api/leader_hint.h"
#include "server/commit_wait.h"
#include "server/peer.h"
#include "server/turnaways.h"

enum {
    FIRST_VERSION_WITH_LEADER_HINTS = 10,
    /* Beyond this a reply leaves out explanations, as it has a code for each failure anyway. */
    MAX_EXPLAINED_FAILURES = 1000,
};

struct pending_write {
    struct commit_wait wait;
    struct request *req;
    struct produce_response *out;
    struct uuid topic_id;
    struct produce_response_partition *result;
    int32_t timeout_ms;
    struct pending_write *next;
};

static void set_failure(struct produce_response_partition *result, enum kafka_code code) {
    result->error_code = (int16_t)code;
    result->base_offset = result->log_append_time_ms = -1;
}

void production_fail(struct production *production, const struct err *err,
                     const struct record_errors *errors,
                     struct produce_response_partition *result) {
    struct arena *arena = production->req->arena;
    set_failure(result, err->code);
    if (production->failure_count++ == 0)
        production->first_failure = *err;
    if (production->failure_count > MAX_EXPLAINED_FAILURES)
        return;
    result->error_message = arena_text(arena, err->message);
    result->record_error_count = errors ? errors->count : 0;
    result->record_errors = produce_response_record_error_new(arena, result->record_error_count);
    for (int32_t i = 0; i < result->record_error_count; i++)
        result->record_errors[i] = (struct produce_response_record_error){
            errors->items[i].batch_index, arena_text(arena, errors->items[i].message)};
}

/* The reply may outlast the view, and the brokers that it had. */
static void hint_at_leader(struct request *req, struct uuid topic_id,
                           struct produce_response_partition *result,
                           struct produce_response *out) {
    struct leader_hint hint;
    if (req->version < FIRST_VERSION_WITH_LEADER_HINTS ||
        !request_find_leader_hint(req, (enum kafka_code)result->error_code, topic_id, result->index,
                                  &hint))
        return;
    result->current_leader.leader_id = hint.leader_id;
    result->current_leader.leader_epoch = hint.leader_epoch;
    int32_t count = out->node_endpoint_count;
    for (int32_t i = 0; i < count; i++)
        if (out->node_endpoints[i].node_id == hint.leader_id)
            return;
    struct produce_response_node_endpoint *endpoints =
        produce_response_node_endpoint_new(req->arena, count + 1);
    for (int32_t i = 0; i < count; i++)
        endpoints[i] = out->node_endpoints[i];
    endpoints[count] =
        (struct produce_response_node_endpoint){hint.leader_id, arena_text(req->arena, hint.host),
                                                hint.port, arena_text(req->arena, hint.rack)};
    out->node_endpoints = endpoints;
    out->node_endpoint_count++;
}

void production_refuse(struct production *production, struct uuid topic_id, struct err *err,
                       const struct record_errors *errors,
                       struct produce_response_partition *result) {
    turnaways_review(peer_turnaways(production->req->peer), topic_id, result->index, err);
    production_fail(production, err, errors, result);
    hint_at_leader(production->req, topic_id, result, production->out);
}

static void write_committed(struct commit_wait *wait, const struct err *failure) {
    struct pending_write *write = CONTAINER_OF(wait, struct pending_write, wait);
    if (failure) {
        set_failure(write->result, failure->code);
        hint_at_leader(write->req, write->topic_id, write->result, write->out);
    }
    request_finish_part(write->req);
}

/* Without a limit, each retry of a client that gives up on a stalled disk would leave a connection.
 */
static void hurry(void *context, bool may_hear) {
    for (struct pending_write *write = context; write; write = write->next)
        commit_wait_limit(&write->wait, may_hear ? write->timeout_ms : 0);
}

static void await_commit(struct production *production, struct uuid topic_id,
                         struct partition *partition, struct replica_write written,
                         struct produce_response_partition *result) {
    struct request *req = production->req;
    struct pending_write *write = ARENA_NEW(req->arena, struct pending_write);
    *write = (struct pending_write){
        .wait = {.partition = partition, .write = written, .done = write_committed},
        .req = req,
        .out = production->out,
        .topic_id = topic_id,
        .result = result,
        .timeout_ms = production->in->timeout_ms,
        .next = req->hurry_context,
    };
    req->hurry = hurry;
    req->hurry_context = write;
    request_add_part(req);
    /* With acks=1 it is only this broker's disk that is awaited, to which no timeout applies. */
    commit_wait_start(&write->wait, req->shard->loop,
                      production->in->acks == 1 ? INT64_MAX : production->in->timeout_ms);
}

void production_accept(struct production *production, struct uuid topic_id,
                       struct partition *partition, const struct partition_appended *appended,
                       struct produce_response_partition *result) {
    turnaways_review(peer_turnaways(production->req->peer), topic_id, result->index, NULL);
    result->base_offset = appended->base_offset;
    result->log_append_time_ms = appended->log_append_time_ms;
    result->log_start_offset = appended->log_start_offset;
    if (!appended->is_acknowledged && production->in->acks != 0)
        await_commit(production, topic_id, partition, appended->write, result);
}

void production_finish(const struct production *production) {
    struct request *req = production->req;
    if (production->in->acks != 0)
        request_reply_when_done(req, production->out);
    else if (production->failure_count == 0)
        request_end_silently(req);
    else /* The only way to tell such a client, which then refreshes its metadata. */
        request_close_connection(req, "a Produce with acks=0 failed: %s",
                                 production->first_failure.message);
}
