#include "server/txn/enlisting.h"

#include "base/text.h"
#include "server/broker_links.h"

enum { LANE_COUNT = 8, CALL_TIMEOUT_MS = 10 * 1000 };

static void attempt(struct enlisting *enlisting);

static void set_codes(struct enlisting *enlisting, enum kafka_code code) {
    for (int32_t i = 0; i < enlisting->what.partition_count; i++)
        enlisting->what.codes[i] = code;
}

/* The last two mean that the coordinator's broker has not heard of a new topic yet. */
static bool is_unanswered(enum kafka_code code) {
    return code == NOT_COORDINATOR || code == COORDINATOR_LOAD_IN_PROGRESS ||
           code == COORDINATOR_NOT_AVAILABLE || code == UNKNOWN_TOPIC_OR_PARTITION ||
           code == OPERATION_NOT_ATTEMPTED;
}

static void resume(struct txn_pause *pause) {
    attempt(CONTAINER_OF(pause, struct enlisting, pause));
}

static void end_attempt(struct enlisting *enlisting) {
    struct shard *shard = enlisting->shard;
    if (!enlisting->stays_here && is_unanswered(enlisting->what.codes[0])) {
        int64_t pause_ms = shard->view->config->add_partitions_retry_backoff_ms;
        if (!txn_is_stopped(shard) &&
            loop_now_ms(shard->loop) + pause_ms < enlisting->deadline_ms) {
            txn_pause(shard, &enlisting->pause, pause_ms, resume);
            return;
        }
        set_codes(enlisting, COORDINATOR_NOT_AVAILABLE);
    }
    enlisting->done(enlisting);
}

static void decide(struct operation *operation, void *txns, const struct image *image,
                   struct decision *decision) {
    txns_enlist(txns, image, &CONTAINER_OF(operation, struct enlisting, operation)->what, decision);
}

static void decided(struct operation *operation) {
    struct enlisting *enlisting = CONTAINER_OF(operation, struct enlisting, operation);
    if (operation->failure != NO_ERROR)
        set_codes(enlisting, operation->failure);
    end_attempt(enlisting);
}

/* The reply lists them as the request did. */
static void take_reply(struct enlisting *enlisting) {
    const struct add_partitions_to_txn_response *out = &enlisting->out;
    const struct txn_enlistment *what = &enlisting->what;
    if (out->error_code != NO_ERROR || out->results_by_transaction_count != 1)
        return;
    int32_t next = 0;
    for (int32_t t = 0; t < out->results_by_transaction->topic_result_count; t++) {
        const struct add_partitions_to_txn_response_topic *topic =
            &out->results_by_transaction->topic_results[t];
        for (int32_t p = 0; p < topic->results_by_partition_count && next < what->partition_count;
             p++, next++) {
            struct add_partitions_to_txn_response_partition result = topic->results_by_partition[p];
            if (text_equal(topic->name, what->partitions[next].topic) &&
                result.partition_index == what->partitions[next].index)
                what->codes[next] = (enum kafka_code)result.partition_error_code;
        }
    }
}

static void exchanged(struct exchange *exchange) {
    struct enlisting *enlisting = CONTAINER_OF(exchange, struct enlisting, exchange);
    if (!exchange->has_failed)
        take_reply(enlisting);
    end_attempt(enlisting);
}

static struct add_partitions_to_txn_request request_for(const struct txn_enlistment *what,
                                                        struct arena *arena) {
    struct add_partitions_to_txn_request_transaction *txn =
        add_partitions_to_txn_request_transaction_new(arena, 1);
    *txn = (struct add_partitions_to_txn_request_transaction){
        what->transactional_id, what->producer.id, what->producer.epoch, what->only_verifies,
        add_partitions_to_txn_request_topic_new(arena, what->partition_count)};
    for (int32_t i = 0, length; i < what->partition_count; i += length) {
        const struct txn_partition *first = &what->partitions[i];
        length = txn_partitions_of_topic(first, what->partition_count - i);
        txn->topics[txn->topic_count++] = (struct add_partitions_to_txn_request_topic){
            first->topic, txn_partitions_indexes(first, length, arena), length};
    }
    return (struct add_partitions_to_txn_request){.transactions = txn, .transaction_count = 1};
}

static void ask_here(struct enlisting *enlisting) {
    enlisting->operation = (struct operation){.decide = decide, .may_wait = true, .done = decided};
    enlisting->what.call = &enlisting->operation.call;
    txn_submit(enlisting->shard, enlisting->what.transactional_id, &enlisting->operation);
}

static void attempt(struct enlisting *enlisting) {
    struct shard *shard = enlisting->shard;
    struct coordinator_place place;
    if (!coordinator_locate(&shard->view->image, TRANSACTIONS_TOPIC,
                            enlisting->what.transactional_id, &place))
        place = (struct coordinator_place){0, NO_BROKER};
    if (place.leader == shard->broker->node_id) {
        ask_here(enlisting);
        return;
    }
    set_codes(enlisting, COORDINATOR_NOT_AVAILABLE);
    struct lane lane = {LANE_ENLISTING, place.partition_index % LANE_COUNT};
    struct outbound *outbound = broker_links_reach(shard->links, place.leader, lane);
    if (!outbound) {
        end_attempt(enlisting);
        return;
    }
    if (!enlisting->in.transactions)
        enlisting->in = request_for(&enlisting->what, enlisting->arena);
    enlisting->exchange = (struct exchange){
        EXCHANGE(add_partitions_to_txn, 5, 5, &enlisting->in, &enlisting->out),
        .arena = enlisting->arena, .timeout_ms = CALL_TIMEOUT_MS, .done = exchanged};
    outbound_send(outbound, &enlisting->exchange);
}

static void prepare(struct shard *shard, struct enlisting *enlisting) {
    struct txn_enlistment *what = &enlisting->what;
    what->codes = ARENA_ARRAY(enlisting->arena, enum kafka_code, what->partition_count);
    what->patience_ms = shard->view->config->add_partitions_retry_backoff_max_ms;
    enlisting->shard = shard;
    enlisting->deadline_ms = loop_now_ms(shard->loop) + what->patience_ms;
}

void enlisting_start_here(struct shard *shard, struct enlisting *enlisting) {
    prepare(shard, enlisting);
    enlisting->stays_here = true;
    ask_here(enlisting);
}

void enlisting_start(struct shard *shard, struct enlisting *enlisting) {
    ASSERT(enlisting->what.partition_count > 0);
    prepare(shard, enlisting);
    attempt(enlisting);
}

bool enlisting_is_needed(const struct broker_config *config, int16_t protocol) {
    return protocol >= TXN_PROTOCOL_2 || config->transaction_partition_verification_enable;
}

enum kafka_code enlisting_code_for_writer(enum kafka_code code, bool knows_abortable) {
    if (code == PRODUCER_FENCED)
        return INVALID_PRODUCER_EPOCH;
    return code == TRANSACTION_ABORTABLE && !knows_abortable ? INVALID_TXN_STATE : code;
}
