#include "api/handlers.h"
#include "server/txn/service.h"

/* The ids are asked about one after another, so that the reply's size is known at each step. */
struct describing {
    struct request *req;
    struct describe_transactions_response *out;
    int32_t next;
    struct operation operation;
    struct task task;
};

static void go_on(struct task *task);

static void decide(struct operation *operation, void *txns, const struct image *image,
                   struct decision *decision) {
    (void)image;
    (void)decision;
    struct describing *describing = CONTAINER_OF(operation, struct describing, operation);
    txns_describe(txns, &describing->out->transaction_states[describing->next],
                  &operation->call.arena);
}

static void refuse(struct describe_transactions_response_state *state, enum kafka_code code) {
    const char *transactional_id = state->transactional_id;
    *state = describe_transactions_response_state_defaults;
    state->transactional_id = transactional_id;
    state->error_code = (int16_t)code;
}

/* Into the request's arena, but for those that the client may not know of. */
static void copy_topics(struct request *req, struct describe_transactions_response_state *state) {
    const struct describe_transactions_response_topic *topics = state->topics;
    int32_t count = state->topic_count;
    state->topics = describe_transactions_response_topic_new(req->arena, count);
    state->topic_count = 0;
    for (int32_t i = 0; i < count; i++)
        if (request_is_allowed(req, ACL_DESCRIBE, TOPIC_RESOURCE(topics[i].topic)))
            state->topics[state->topic_count++] = (struct describe_transactions_response_topic){
                arena_text(req->arena, topics[i].topic),
                arena_copy(req->arena, topics[i].partitions,
                           (size_t)topics[i].partition_count * sizeof(int32_t)),
                topics[i].partition_count};
}

static void described(struct operation *operation) {
    struct describing *describing = CONTAINER_OF(operation, struct describing, operation);
    struct describe_transactions_response_state *state =
        &describing->out->transaction_states[describing->next++];
    if (operation->failure != NO_ERROR)
        refuse(state, operation->failure);
    else
        copy_topics(describing->req, state);
    arena_free(&operation->call.arena);
    loop_post(describing->req->shard->loop, &describing->task, go_on);
}

static void go_on(struct task *task) {
    struct describing *describing = CONTAINER_OF(task, struct describing, task);
    struct request *req = describing->req;
    struct describe_transactions_response *out = describing->out;
    if (request_end_if_too_large(req))
        return;
    for (; describing->next < out->transaction_state_count; describing->next++) {
        struct describe_transactions_response_state *state =
            &out->transaction_states[describing->next];
        struct err err;
        if (!request_authorize(req, ACL_DESCRIBE,
                               TRANSACTIONAL_ID_RESOURCE(state->transactional_id), &err)) {
            refuse(state, err.code);
        } else if (!state->transactional_id[0]) {
            refuse(state, INVALID_REQUEST);
        } else {
            describing->operation = (struct operation){.decide = decide, .done = described};
            txn_submit(req->shard, state->transactional_id, &describing->operation);
            return;
        }
    }
    request_reply(req, out);
}

void handle_describe_transactions(struct request *req,
                                  const struct describe_transactions_request *in) {
    struct describe_transactions_response *out = describe_transactions_response_new(req->arena);
    out->transaction_state_count = in->transactional_id_count;
    out->transaction_states =
        describe_transactions_response_state_new(req->arena, in->transactional_id_count);
    for (int32_t i = 0; i < in->transactional_id_count; i++)
        out->transaction_states[i].transactional_id = in->transactional_ids[i];
    struct describing *describing = ARENA_NEW(req->arena, struct describing);
    *describing = (struct describing){req, out};
    go_on(&describing->task);
}
