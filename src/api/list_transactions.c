#include "api/handlers.h"
#include "group/modern/matcher.h"
#include "group/modern/patterns.h"
#include "server/txn/service.h"

struct listing {
    struct request *req;
    const char *pattern;
    struct txn_filter filter;
    struct list_transactions_response *out;
    struct part *parts;
    int32_t part_count, unfinished_count;
};

/* What one partition of __transaction_state has. */
struct part {
    struct listing *listing;
    struct operation operation;
    struct list_transactions_response out;
};

static void decide(struct operation *operation, void *txns, const struct image *image,
                   struct decision *decision) {
    (void)image;
    struct part *part = CONTAINER_OF(operation, struct part, operation);
    txns_list(txns, &part->listing->filter, decision->wall_ms, &part->out, &operation->call.arena);
}

static void apply_pattern(void *context) {
    const struct listing *listing = context;
    struct list_transactions_response *out = listing->out;
    struct err err;
    struct matcher *matcher = pattern_check(listing->pattern, &err)
                                  ? matcher_new(listing->pattern, err.message, sizeof(err.message))
                                  : NULL;
    int32_t kept = 0;
    for (int32_t i = 0; matcher && i < out->transaction_state_count; i++)
        if (matcher_accepts(matcher, out->transaction_states[i].transactional_id))
            out->transaction_states[kept++] = out->transaction_states[i];
    out->transaction_state_count = kept;
    out->error_code = matcher ? NO_ERROR : INVALID_REGULAR_EXPRESSION;
    matcher_free(matcher);
}

/* A partition that another broker leads has none here. */
static void gather(const struct listing *listing) {
    struct request *req = listing->req;
    struct list_transactions_response *out = listing->out;
    int32_t total = 0;
    for (int32_t i = 0; i < listing->part_count; i++) {
        enum kafka_code failure = listing->parts[i].operation.failure;
        if (failure != NO_ERROR && failure != NOT_COORDINATOR) {
            out->error_code = (int16_t)failure;
            return;
        }
        total += listing->parts[i].out.transaction_state_count;
    }
    out->transaction_states = list_transactions_response_state_new(req->arena, total);
    for (const struct part *part = listing->parts; part < listing->parts + listing->part_count;
         part++) {
        for (int32_t i = 0;
             part->operation.failure == NO_ERROR && i < part->out.transaction_state_count; i++) {
            const struct list_transactions_response_state *state = &part->out.transaction_states[i];
            if (request_is_allowed(req, ACL_DESCRIBE,
                                   TRANSACTIONAL_ID_RESOURCE(state->transactional_id)))
                out->transaction_states[out->transaction_state_count++] = *state;
        }
    }
}

static void finish_part(struct listing *listing) {
    if (--listing->unfinished_count > 0)
        return;
    gather(listing);
    if (listing->out->error_code == NO_ERROR && listing->pattern && listing->pattern[0])
        request_add_blocking_part(listing->req, apply_pattern, listing);
    request_reply_when_done(listing->req, listing->out);
}

static void listed(struct operation *operation) {
    struct listing *listing = CONTAINER_OF(operation, struct part, operation)->listing;
    arena_adopt(listing->req->arena, &operation->call.arena);
    finish_part(listing);
}

void handle_list_transactions(struct request *req, const struct list_transactions_request *in) {
    const struct topic_state *topic =
        image_find_topic(&request_view(req)->image, TRANSACTIONS_TOPIC);
    int32_t count = topic ? topic_partition_count(topic) : 0;
    struct list_transactions_response *out = list_transactions_response_new(req->arena);
    struct listing *listing = ARENA_NEW(req->arena, struct listing);
    *listing = (struct listing){
        .req = req,
        .pattern = in->transactional_id_pattern,
        .filter = txn_filter_of(in, out, req->arena),
        .out = out,
        .parts = ARENA_ARRAY(req->arena, struct part, count),
        .part_count = count,
        .unfinished_count = count + 1, /* One for this function, as a part may be back at once. */
    };
    for (int32_t i = 0; i < count; i++) {
        listing->parts[i] = (struct part){listing, {i, decide, .done = listed}};
        txn_submit_to(req->shard, &listing->parts[i].operation);
    }
    finish_part(listing);
}
