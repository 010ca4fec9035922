/* Up to version 3 a producer asks, for its one transaction. From version 4 on a broker does, for
 * those that write to its partitions. */
#include "api/handlers.h"
#include "api/txn_turn.h"
#include "server/txn/enlisting.h"

enum { FIRST_VERSION_WITH_FENCED = 2, FIRST_VERSION_FOR_BROKERS = 4 };
enum { MAX_TRANSACTIONS = 10000 };

struct addition {
    struct request *req;
    struct add_partitions_to_txn_response_partition *results; /* Of all its topics, end to end. */
    struct enlisting enlisting;
};

static void added(struct enlisting *enlisting) {
    struct addition *addition = CONTAINER_OF(enlisting, struct addition, enlisting);
    for (int32_t i = 0; i < enlisting->what.partition_count; i++)
        addition->results[i].partition_error_code = txn_code_for_version(
            enlisting->what.codes[i], addition->req->version, FIRST_VERSION_WITH_FENCED);
    request_finish_part(addition->req);
}

static enum kafka_code check_transaction(const struct request *req, const char *transactional_id) {
    if (req->version < FIRST_VERSION_FOR_BROKERS)
        return request_check_transactional_id(req, transactional_id);
    return transactional_id[0] ? NO_ERROR : INVALID_REQUEST;
}

static bool may_write(const struct request *req, const char *topic) {
    struct err err;
    return req->version >= FIRST_VERSION_FOR_BROKERS ||
           (!topic_name_is_internal(topic) &&
            request_authorize(req, ACL_WRITE, TOPIC_RESOURCE(topic), &err));
}

static struct add_partitions_to_txn_response_topic *
add(struct request *req, const struct add_partitions_to_txn_request_transaction *in) {
    int32_t count = 0;
    for (int32_t t = 0; t < in->topic_count; t++)
        count += in->topics[t].partition_count;
    struct txn_partition *partitions = ARENA_ARRAY(req->arena, struct txn_partition, count);
    struct add_partitions_to_txn_response_partition *results =
        add_partitions_to_txn_response_partition_new(req->arena, count);
    struct add_partitions_to_txn_response_topic *topics =
        add_partitions_to_txn_response_topic_new(req->arena, in->topic_count);

    enum kafka_code refusal = check_transaction(req, in->transactional_id);
    bool is_allowed = refusal == NO_ERROR;
    for (int32_t t = 0, next = 0; t < in->topic_count; t++) {
        const struct add_partitions_to_txn_request_topic *topic = &in->topics[t];
        topics[t] = (struct add_partitions_to_txn_response_topic){topic->name, &results[next],
                                                                  topic->partition_count};
        enum kafka_code code = refusal != NO_ERROR           ? refusal
                               : may_write(req, topic->name) ? OPERATION_NOT_ATTEMPTED
                                                             : TOPIC_AUTHORIZATION_FAILED;
        is_allowed &= code == OPERATION_NOT_ATTEMPTED;
        for (int32_t p = 0; p < topic->partition_count; p++, next++) {
            partitions[next] = (struct txn_partition){topic->name, topic->partitions[p]};
            results[next] = (struct add_partitions_to_txn_response_partition){topic->partitions[p],
                                                                              (int16_t)code};
        }
    }
    if (!is_allowed)
        return topics;

    struct addition *addition = ARENA_NEW(req->arena, struct addition);
    *addition = (struct addition){req, results, {.arena = req->arena, .done = added}};
    addition->enlisting.what = (struct txn_enlistment){
        .transactional_id = in->transactional_id,
        .producer = {in->producer_id, in->producer_epoch},
        .protocol = req->version >= FIRST_VERSION_FOR_BROKERS ? TXN_PROTOCOL_2 : TXN_PROTOCOL_OLD,
        .only_verifies = in->verify_only,
        .partitions = partitions,
        .partition_count = count,
    };
    request_add_part(req);
    enlisting_start_here(req->shard, &addition->enlisting);
    return topics;
}

void handle_add_partitions_to_txn(struct request *req,
                                  const struct add_partitions_to_txn_request *in) {
    struct add_partitions_to_txn_response *out = add_partitions_to_txn_response_new(req->arena);
    struct err err;
    if (req->version < FIRST_VERSION_FOR_BROKERS) {
        out->results_by_topic_v3_and_below_count = in->v3_and_below_topic_count;
        out->results_by_topic_v3_and_below =
            add(req, &(struct add_partitions_to_txn_request_transaction){
                         in->v3_and_below_transactional_id, in->v3_and_below_producer_id,
                         in->v3_and_below_producer_epoch, false, in->v3_and_below_topics,
                         in->v3_and_below_topic_count});
    } else if (!request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err)) {
        out->error_code = (int16_t)err.code;
    } else if (in->transaction_count > MAX_TRANSACTIONS) {
        out->error_code = INVALID_REQUEST;
    } else {
        req->is_exempt = true;
        out->results_by_transaction_count = in->transaction_count;
        out->results_by_transaction =
            add_partitions_to_txn_response_transaction_new(req->arena, in->transaction_count);
        for (int32_t i = 0; i < in->transaction_count; i++)
            out->results_by_transaction[i] = (struct add_partitions_to_txn_response_transaction){
                in->transactions[i].transactional_id, add(req, &in->transactions[i]),
                in->transactions[i].topic_count};
    }
    request_reply_when_done(req, out);
}
