/* The sender's calls to the transaction coordinator, in both versions of KIP-890.
 *
 * In the first, the producer adds each partition before it writes there, and keeps its epoch. So a
 * request that is delayed could take effect in a later transaction (KAFKA-17754). This producer
 * therefore takes a new epoch whenever one may still be on its way: after an abort, and after an
 * EndTxn that went unanswered. In the second, brokers add the partitions and every EndTxn gives a
 * new epoch. The cluster's transaction.version chooses, each time an epoch is asked for. */
#include "base/text.h"
#include "client/deadline.h"
#include "client/sender.h"
#include "schema/add_partitions_to_txn.h"
#include "schema/api_versions.h"
#include "schema/end_txn.h"
#include "schema/init_producer_id.h"

/* The last transaction's markers take about a round trip, so retry.backoff.ms would be too long. */
enum { FIRST_BUSY_PAUSE_MS = 1, MAX_BUSY_DOUBLINGS = 7 };

#define EACH_QUEUE(sender, queue)                                                                  \
    TABLE_EACH(&(sender)->producer->topics, struct producer_topic, owner, entry)                   \
        for (struct batch_queue **queue = owner->queues.items;                                     \
             queue && queue < owner->queues.items + owner->queues.count; queue++)

bool sender_may_write(struct sender *sender, const struct batch_queue *queue) {
    struct coordination *coordination = &sender->coordination;
    if (!sender->config->transactional_id)
        return true;
    bool is_added = coordination->brokers_add_partitions || queue->is_in_transaction;
    coordination->has_partitions_to_add |= !is_added;
    return is_added && !coordination->needs_new_epoch;
}

/* Failures */

static struct err explained(const struct sender *sender, const struct err *why) {
    struct err err = *why;
    if (err.code == INVALID_TRANSACTION_TIMEOUT)
        err_set(&err, err.code,
                "%s; transaction.timeout.ms is %d, expected at most the broker's "
                "transaction.max.timeout.ms",
                why->message, sender->config->transaction_timeout_ms);
    else if (err.code == PRODUCER_FENCED || err.code == INVALID_PRODUCER_EPOCH)
        err_set(&err, err.code,
                "%s; another producer has taken transactional.id '%.100s', or the transaction has "
                "outlasted transaction.timeout.ms, %d ms",
                why->message, sender->config->transactional_id,
                sender->config->transaction_timeout_ms);
    else if (err.code == INVALID_TXN_STATE)
        err_set(&err, err.code, "%s; it may have outlasted transaction.timeout.ms, %d ms",
                why->message, sender->config->transaction_timeout_ms);
    else if (err.code == COORDINATOR_NOT_AVAILABLE)
        err_set(&err, err.code, "%s; check the broker's transaction.state.log.replication.factor",
                why->message);
    return err;
}

static void doom(struct sender *sender, const struct err *why) {
    struct transaction *transaction = &sender->producer->transaction;
    if (!transaction->is_doomed)
        transaction->doom = *why;
    transaction->is_doomed = true;
}

static bool is_fatal(enum kafka_code code) {
    return code == PRODUCER_FENCED || code == INVALID_PRODUCER_ID_MAPPING ||
           code == TRANSACTIONAL_ID_AUTHORIZATION_FAILED || code == CLUSTER_AUTHORIZATION_FAILED ||
           code == UNSUPPORTED_VERSION;
}

void sender_fail(struct sender *sender, const struct err *why) {
    if (!sender->config->transactional_id) {
        sender_stop(sender, why);
        return;
    }
    struct err err = explained(sender, why);
    (is_fatal(err.code) ? sender_stop : doom)(sender, &err);
}

/* Epochs */

static bool call(struct sender *sender, struct exchange *exchange, struct err *err) {
    mutex_unlock(&sender->producer->mutex);
    bool ok = group_route_call(&sender->coordination.route, exchange, INT64_MAX, err);
    mutex_lock(&sender->producer->mutex);
    return ok;
}

static bool check_code(struct sender *sender, int code, struct err *err) {
    return group_route_check(&sender->coordination.route, code, err);
}

static void take_epoch(struct sender *sender, int64_t producer_id, int16_t epoch) {
    sender->producer_id = producer_id;
    sender->producer_epoch = epoch;
    EACH_QUEUE(sender, queue) {
        (*queue)->next_sequence = 0;
        (*queue)->may_pipeline = false;
    }
}

static bool choose_protocol(struct sender *sender, struct arena *arena, struct err *err) {
    struct api_versions_request request = api_versions_request_defaults;
    struct api_versions_response response;
    request.client_software_name = "klamm";
    request.client_software_version = KLAMM_VERSION;
    struct exchange exchange = {EXCHANGE(api_versions, 0, 4, &request, &response), .arena = arena};
    if (!call(sender, &exchange, err) || !check_code(sender, response.error_code, err))
        return false;
    sender->coordination.brokers_add_partitions = false;
    for (int32_t i = 0; i < response.finalized_feature_count; i++) {
        if (text_equal(response.finalized_features[i].name, "transaction.version"))
            sender->coordination.brokers_add_partitions =
                response.finalized_features[i].max_version_level >= 2;
    }
    return true;
}

/* A producer that shows the epoch it has is refused if it has been fenced, and so fences nobody. */
static bool request_epoch(struct sender *sender, struct arena *arena, struct err *err) {
    bool is_first = sender->producer_id == NO_PRODUCER_ID;
    struct init_producer_id_request request = init_producer_id_request_defaults;
    struct init_producer_id_response response;
    request.transactional_id = sender->config->transactional_id;
    request.transaction_timeout_ms = sender->config->transaction_timeout_ms;
    if (!is_first) {
        request.producer_id = sender->producer_id;
        request.producer_epoch = sender->producer_epoch;
    }
    struct exchange exchange = {EXCHANGE(init_producer_id, 3, 5, &request, &response),
                                .arena = arena};
    if (!choose_protocol(sender, arena, err) || !call(sender, &exchange, err) ||
        !check_code(sender, response.error_code, err))
        return err_prefix(err, "getting a producer id and epoch");
    take_epoch(sender, response.producer_id, response.producer_epoch);
    sender->coordination.needs_new_epoch = false;
    if (is_first)
        sender->producer->transaction.phase = PHASE_READY;
    return true;
}

/* Adding partitions */

typedef ARRAY(struct batch_queue *) queue_array;

static void list_unadded(struct sender *sender, struct arena *arena, queue_array *queues,
                         struct add_partitions_to_txn_request *request) {
    EACH_QUEUE(sender, queue) {
        if ((*queue)->batches.first && !(*queue)->is_in_transaction)
            ARRAY_PUSH(queues, *queue);
    }
    int32_t *indexes = ARENA_ARRAY(arena, int32_t, queues->count);
    struct add_partitions_to_txn_request_topic *topic = NULL;
    request->v3_and_below_topics =
        add_partitions_to_txn_request_topic_new(arena, (int32_t)queues->count);
    for (size_t i = 0; i < queues->count; i++) {
        if (!topic || topic->name != queues->items[i]->topic->name) {
            topic = &request->v3_and_below_topics[request->v3_and_below_topic_count++];
            topic->name = queues->items[i]->topic->name;
            topic->partitions = &indexes[i];
        }
        indexes[i] = queues->items[i]->index;
        topic->partition_count++;
    }
}

/* They are added all together, or not at all. */
static bool check_added(struct sender *sender,
                        const struct add_partitions_to_txn_response *response, size_t count,
                        struct err *err) {
    size_t added_count = 0;
    for (int32_t i = 0; i < response->results_by_topic_v3_and_below_count; i++) {
        const struct add_partitions_to_txn_response_topic *topic =
            &response->results_by_topic_v3_and_below[i];
        for (int32_t j = 0; j < topic->results_by_partition_count; j++) {
            int code = topic->results_by_partition[j].partition_error_code;
            added_count += code == NO_ERROR;
            if (code != OPERATION_NOT_ATTEMPTED && !check_code(sender, code, err))
                return err_prefix(err, "%s-%d", topic->name,
                                  topic->results_by_partition[j].partition_index);
        }
    }
    return added_count == count ||
           fail(err, UNKNOWN_SERVER_ERROR, "the coordinator's reply left a partition out");
}

static bool add_partitions(struct sender *sender, struct arena *arena, struct err *err) {
    struct coordination *coordination = &sender->coordination;
    struct add_partitions_to_txn_request request = {
        .v3_and_below_transactional_id = sender->config->transactional_id,
        .v3_and_below_producer_id = sender->producer_id,
        .v3_and_below_producer_epoch = sender->producer_epoch,
    };
    struct add_partitions_to_txn_response response;
    queue_array queues = {0};
    list_unadded(sender, arena, &queues, &request);
    struct exchange exchange = {EXCHANGE(add_partitions_to_txn, 0, 3, &request, &response),
                                .arena = arena};
    coordination->may_be_open = true;
    bool ok = call(sender, &exchange, err) && check_added(sender, &response, queues.count, err);
    for (size_t i = 0; ok && i < queues.count; i++)
        queues.items[i]->is_in_transaction = true;
    coordination->is_open |= ok;
    ARRAY_FREE(&queues);
    return ok || err_prefix(err, "adding partitions to a transaction");
}

/* Ending */

static bool send_end(struct sender *sender, bool commits, struct arena *arena, struct err *err) {
    struct coordination *coordination = &sender->coordination;
    struct transaction *transaction = &sender->producer->transaction;
    bool gives_epoch = coordination->brokers_add_partitions;
    struct end_txn_request request = {sender->config->transactional_id, sender->producer_id,
                                      sender->producer_epoch, commits};
    struct end_txn_response response;
    struct exchange exchange = {
        EXCHANGE(end_txn, gives_epoch ? 5 : 0, gives_epoch ? 5 : 4, &request, &response),
        .arena = arena};
    bool was_in_doubt = transaction->may_have_committed;
    transaction->may_have_committed = commits;
    if (!call(sender, &exchange, err)) {
        coordination->has_lost_an_end |= exchange.was_sent;
        transaction->may_have_committed = was_in_doubt || (commits && exchange.was_sent);
        return false;
    }
    /* Under the first version, a transaction that never opened cannot be aborted. */
    if (response.error_code == INVALID_TXN_STATE && !coordination->is_open && !gives_epoch)
        return true;
    if (!check_code(sender, response.error_code, err)) {
        /* A coordinator that has lost its place may have written the decision first. */
        bool is_refusal = is_fatal(err->code) || err->code == INVALID_PRODUCER_EPOCH ||
                          err->code == INVALID_TXN_STATE || err->code == TRANSACTION_ABORTABLE;
        if (is_refusal)
            transaction->may_have_committed = was_in_doubt;
        return false;
    }
    if (gives_epoch && response.producer_id >= 0)
        take_epoch(sender, response.producer_id, response.producer_epoch);
    return true;
}

static void drop_batches(struct sender *sender) {
    EACH_QUEUE(sender, queue) {
        LIST_EACH(&(*queue)->batches, struct pending_batch, batch, link)
            sender_release(sender, *queue, batch);
    }
    sender->producer->deliveries.count = 0;
}

static bool end_transaction(struct sender *sender, struct arena *arena, struct err *err) {
    struct coordination *coordination = &sender->coordination;
    struct transaction *transaction = &sender->producer->transaction;
    /* One whose every record was dropped may not be open, and has nothing to commit. */
    bool commits = transaction->phase == PHASE_COMMITTING && coordination->is_open;
    if (transaction->phase == PHASE_ABORTING)
        drop_batches(sender);
    if (coordination->may_be_open) {
        if (!send_end(sender, commits, arena, err))
            return err_prefix(err, "%s a transaction", commits ? "committing" : "aborting");
        coordination->needs_new_epoch =
            !coordination->brokers_add_partitions && (!commits || coordination->has_lost_an_end);
    }
    coordination->may_be_open = coordination->is_open = coordination->has_lost_an_end = false;
    EACH_QUEUE(sender, queue)
    (*queue)->is_in_transaction = false;
    transaction->is_doomed = transaction->may_have_committed = false;
    transaction->phase = PHASE_READY;
    return true;
}

/* What is next */

typedef bool coordinator_step(struct sender *sender, struct arena *arena, struct err *err);

static coordinator_step *next_step(const struct sender *sender) {
    const struct producer *producer = sender->producer;
    const struct transaction *transaction = &producer->transaction;
    if (transaction->phase == PHASE_ABORTING)
        return sender->shipments.first ? NULL : end_transaction;
    if (transaction->is_doomed)
        return NULL;
    if (transaction->phase == PHASE_COMMITTING && producer->buffered_bytes == 0)
        return end_transaction;
    if (transaction->phase == PHASE_INITIALIZING ||
        (sender->coordination.needs_new_epoch && producer->buffered_bytes > 0))
        return request_epoch;
    return sender->coordination.has_partitions_to_add ? add_partitions : NULL;
}

static void settle_failure(struct sender *sender, coordinator_step *step, const struct err *why) {
    struct coordination *coordination = &sender->coordination;
    struct transaction *transaction = &sender->producer->transaction;
    struct err err = explained(sender, why);
    if (kafka_code_is_retriable(err.code)) {
        transaction->problem = err;
        coordination->failures += coordination->failures < INT32_MAX;
        int doublings = MIN(coordination->failures - 1, MAX_BUSY_DOUBLINGS);
        coordination->resume_ms =
            deadline_in(err.code == CONCURRENT_TRANSACTIONS
                            ? FIRST_BUSY_PAUSE_MS << doublings
                            : client_backoff_ms(sender->client, coordination->failures));
        return;
    }
    bool may_abort = step == add_partitions
                         ? !is_fatal(err.code) && err.code != INVALID_PRODUCER_EPOCH
                         : err.code == TRANSACTION_ABORTABLE &&
                               transaction->phase == PHASE_COMMITTING &&
                               !transaction->may_have_committed;
    (may_abort ? doom : sender_stop)(sender, &err);
}

bool sender_coordinate(struct sender *sender) {
    struct coordination *coordination = &sender->coordination;
    coordinator_step *step = next_step(sender);
    coordination->has_partitions_to_add = false; /* Each turn of the sender asks afresh. */
    if (!step || !sender_is_due(sender, coordination->resume_ms, clock_now_ms()))
        return false;
    struct arena arena = {0};
    struct err err;
    if (step(sender, &arena, &err)) {
        coordination->failures = 0;
        sender->producer->transaction.problem.code = NO_ERROR;
    } else {
        settle_failure(sender, step, &err);
    }
    arena_free(&arena);
    pthread_cond_broadcast(&sender->producer->progress);
    return true;
}
