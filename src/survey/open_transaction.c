#include "survey/open_transaction.h"

#include "admin/operation.h"
#include "schema/describe_producers.h"
#include "schema/describe_transactions.h"
#include "schema/list_transactions.h"

static bool check_producers(const void *reply, struct err *err) {
    const struct describe_producers_response *response = reply;
    return operation_check_result_count(response->topic_count, err) &&
           operation_check_result_count(response->topics->partition_count, err) &&
           client_check_code(response->topics->partitions->error_code,
                             response->topics->partitions->error_message, err);
}

static bool find_producer(struct operation *operation, const struct extent *extent,
                          struct open_transaction *found) {
    struct describe_producers_request_topic topic = {extent->id.topic,
                                                     &(int32_t){extent->id.partition}, 1};
    struct describe_producers_request request = {&topic, 1};
    struct describe_producers_response response;
    struct operation_request sent = {{EXCHANGE(describe_producers, 0, 0, &request, &response)},
                                     extent->leader,
                                     .is_repeatable = true,
                                     .check = check_producers};
    if (!operation_run(operation, &sent))
        return false;
    const struct describe_producers_response_partition *partition = response.topics->partitions;
    for (int32_t i = 0; i < partition->active_producer_count; i++) {
        int64_t first_offset = partition->active_producers[i].current_txn_start_offset;
        if (first_offset >= 0 && first_offset < found->first_offset) {
            found->producer_id = partition->active_producers[i].producer_id;
            found->first_offset = first_offset;
        }
    }
    return true;
}

static bool ask(struct operation *operation, int32_t broker_id, struct exchange exchange) {
    exchange.arena = &operation->arena;
    return client_call(operation->client, broker_id, &exchange, operation->retry.deadline_ms,
                       &operation->err);
}

/* The broker that lists a transaction is its coordinator. */
static void ask_for_name(struct operation *operation, int32_t broker_id, struct arena *arena,
                         struct open_transaction *found) {
    struct list_transactions_request listing = list_transactions_request_defaults;
    listing.producer_id_filters = &found->producer_id;
    listing.producer_id_filter_count = 1;
    struct list_transactions_response listed;
    if (!ask(operation, broker_id,
             (struct exchange){EXCHANGE(list_transactions, 0, 2, &listing, &listed)}) ||
        listed.transaction_state_count == 0)
        return;
    found->id = arena_text(arena, listed.transaction_states->transactional_id);
    struct describe_transactions_request request = {&found->id, 1};
    struct describe_transactions_response response;
    if (ask(operation, broker_id,
            (struct exchange){EXCHANGE(describe_transactions, 0, 0, &request, &response)}) &&
        response.transaction_state_count == 1 &&
        response.transaction_states->error_code == NO_ERROR) {
        found->start_wall_ms = response.transaction_states->transaction_start_time_ms;
        found->timeout_ms = response.transaction_states->transaction_timeout_ms;
    }
}

bool open_transaction_find(struct survey *survey, const klamm_cluster *cluster,
                           const struct extent *extent, struct open_transaction *found) {
    *found = (struct open_transaction){-1, INT64_MAX, NULL, -1, -1};
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, survey->admin, survey_options(survey, 0)) &&
              find_producer(&operation, extent, found);
    const klamm_broker *broker;
    for (size_t i = 0; ok && found->producer_id >= 0 && !found->id &&
                       (broker = klamm_cluster_broker_at(cluster, i));
         i++)
        if (!(klamm_broker_flags(broker) & KLAMM_BROKER_FENCED))
            ask_for_name(&operation, klamm_broker_id(broker), survey->arena, found);
    return survey_check(survey, operation_end(&operation, ok));
}
