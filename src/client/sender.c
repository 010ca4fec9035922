/* The producer's thread: takes batches that are ready, sends them to their leaders, and deals with
 * the replies. It holds the mutex except while it compresses, sends or waits. */
#include "client/sender.h"
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "schema/produce.h"

enum { FIRST_WARNED_ATTEMPT = 5, ATTEMPTS_PER_WARNING = 60 };

/* One batch in a request. */
struct parcel {
    struct batch_queue *queue;
    struct pending_batch *batch;
    const struct produce_response_partition *result;
};

/* One Produce request. */
struct shipment {
    struct link link;
    struct sender *sender;
    int32_t broker_id;
    size_t size_bytes;
    bool is_sent, is_done;
    ARRAY(struct parcel) parcels; /* At most one for a partition. */
    struct exchange exchange;
    struct produce_request request;
    struct produce_response response;
    struct arena arena;
};

/* Sending */

static void check_expiry(struct sender *sender, const struct batch_queue *queue,
                         const struct pending_batch *oldest, int64_t now_ms) {
    if (!sender_is_due(sender, oldest->created_ms + sender->config->delivery_timeout_ms, now_ms))
        return;
    struct err err;
    err_set(&err, REQUEST_TIMED_OUT,
            "%s-%d has not taken its records within delivery.timeout.ms, %d ms: %s",
            queue->topic->name, queue->index, sender->config->delivery_timeout_ms,
            sender->setup_failures > 0          ? sender->setup_problem.message
            : sender->coordination.failures > 0 ? sender->producer->transaction.problem.message
            : queue->last_problem               ? queue->last_problem
            : queue->leader < 0                 ? "it has no leader"
                                                : "its leader has not answered");
    sender_fail(sender, &err);
}

/* The batch that this partition may send now, or NULL. */
static struct pending_batch *ready_batch(struct sender *sender, struct batch_queue *queue,
                                         int64_t now_ms) {
    struct pending_batch *batch = LIST_FIRST_ITEM(&queue->batches, struct pending_batch, link);
    if (!batch || transaction_is_lost(&sender->producer->transaction))
        return NULL;
    check_expiry(sender, queue, batch, now_ms);
    if (queue->leader < 0)
        sender->producer->wants_metadata = true;
    bool must_drain = !queue->may_pipeline || queue->in_flight_to != queue->leader;
    if (queue->leader < 0 || sender_lacks_producer_id(sender) || !sender_may_write(sender, queue) ||
        (queue->in_flight_count > 0 && must_drain) ||
        !sender_is_due(sender, queue->resume_ms, now_ms))
        return NULL;
    while (batch && batch->is_in_flight)
        batch = LIST_ITEM(batch->link.next, struct pending_batch, link);
    if (!batch || batch->is_closed || sender->producer->hurry_count > 0 ||
        sender->producer->transaction.phase == PHASE_COMMITTING)
        return batch;
    int64_t linger_end_ms = add_saturating(batch->created_ms, sender->config->linger_ms);
    return sender_is_due(sender, linger_end_ms, now_ms) ? batch : NULL;
}

/* The unsent request for a broker, or NULL if that broker can take no more for now. */
static struct shipment *open_shipment(struct sender *sender, int32_t broker_id, size_t size_bytes) {
    int count = 0;
    LIST_EACH(&sender->shipments, struct shipment, shipment, link) {
        if (shipment->broker_id != broker_id)
            continue;
        if (!shipment->is_sent)
            return shipment->size_bytes + size_bytes <= (size_t)sender->config->max_request_size
                       ? shipment
                       : NULL;
        count++;
    }
    if (count >= sender->config->max_in_flight)
        return NULL;
    struct shipment *shipment = NEW(struct shipment);
    shipment->sender = sender;
    shipment->broker_id = broker_id;
    list_append(&sender->shipments, &shipment->link);
    return shipment;
}

static void assign_sequence(struct sender *sender, struct pending_batch *batch, int32_t sequence) {
    batch->is_closed = batch->has_sequence = true;
    if (!sender->config->enable_idempotence)
        return;
    batch->builder.header.producer_id = sender->producer_id;
    batch->builder.header.producer_epoch = sender->producer_epoch;
    batch->builder.header.base_sequence = sequence;
    if (sender->config->transactional_id)
        batch->builder.header.attributes |= BATCH_TRANSACTIONAL;
}

static bool load_queue(struct sender *sender, struct batch_queue *queue, int64_t now_ms) {
    struct pending_batch *batch = ready_batch(sender, queue, now_ms);
    struct shipment *shipment =
        batch ? open_shipment(sender, queue->leader, batch->buffer.size) : NULL;
    if (!shipment)
        return false;
    if (!batch->has_sequence) {
        assign_sequence(sender, batch, queue->next_sequence);
        queue->next_sequence = sequence_add(queue->next_sequence, batch->record_count);
    }
    batch->is_in_flight = true;
    batch->attempts++;
    sender->coordination.may_be_open = true;
    queue->in_flight_count++;
    queue->in_flight_to = queue->leader;
    shipment->size_bytes += batch->buffer.size;
    ARRAY_PUSH(&shipment->parcels, (struct parcel){queue, batch});
    return true;
}

/* True if there is something to send. `turn` varies who gets a place in a request that fills. */
static bool load_shipments(struct sender *sender, size_t turn) {
    int64_t now_ms = clock_now_ms();
    bool has_any = false;
    TABLE_EACH(&sender->producer->topics, struct producer_topic, topic, entry) {
        for (size_t i = 0; i < topic->queues.count; i++)
            has_any |=
                load_queue(sender, topic->queues.items[(turn + i) % topic->queues.count], now_ms);
    }
    return has_any;
}

static struct compression chosen_compression(const struct client_config *config) {
    const int32_t levels[] = {
        [CODEC_GZIP] = MAX(config->compression_gzip_level, 0),
        [CODEC_LZ4] = config->compression_lz4_level,
        [CODEC_ZSTD] = config->compression_zstd_level,
    };
    return (struct compression){config->compression_type, levels[config->compression_type]};
}

static void shipment_done(struct exchange *exchange) {
    struct shipment *shipment = CONTAINER_OF(exchange, struct shipment, exchange);
    shipment->is_done = true;
    client_wake(shipment->sender->client);
}

static int compare_parcels(const void *a, const void *b) {
    const struct batch_queue *left = ((const struct parcel *)a)->queue;
    const struct batch_queue *right = ((const struct parcel *)b)->queue;
    int order = strcmp(left->topic->name, right->topic->name);
    return order ? order : COMPARE(left->index, right->index);
}

static void send_shipment(struct sender *sender, struct shipment *shipment) {
    const struct client_config *config = sender->config;
    struct produce_request *request = &shipment->request;
    int32_t count = (int32_t)shipment->parcels.count;
    *request = produce_request_defaults;
    request->transactional_id = config->transactional_id;
    request->acks = (int16_t)config->acks;
    request->timeout_ms = config->request_timeout_ms;
    request->topic_data = produce_request_topic_new(&shipment->arena, count);
    struct produce_request_partition *partitions =
        produce_request_partition_new(&shipment->arena, count);
    struct produce_request_topic *topic = NULL;
    ARRAY_SORT(&shipment->parcels, compare_parcels);
    for (int32_t i = 0; i < count; i++) {
        struct parcel *parcel = &shipment->parcels.items[i];
        struct pending_batch *batch = parcel->batch;
        if (!batch->is_sealed)
            batch_builder_finish(&batch->builder, chosen_compression(config), sender->workspace);
        batch->is_sealed = true;
        if (!topic || topic->name != parcel->queue->topic->name) {
            topic = &request->topic_data[request->topic_data_count++];
            topic->name = parcel->queue->topic->name;
            topic->partition_data = &partitions[i];
        }
        topic->partition_data_count++;
        partitions[i].index = parcel->queue->index;
        partitions[i].records = (struct records){batch->buffer.data, batch->buffer.size};
    }
    shipment->exchange = (struct exchange){
        EXCHANGE(produce, 3, 11, request, &shipment->response),
        .arena = &shipment->arena,
        .timeout_ms = config->request_timeout_ms,
        .done = shipment_done,
    };
    if (sender->coordination.brokers_add_partitions)
        shipment->exchange.versions = (struct version_range){12, 12};
    if (config->acks == ACKS_NONE)
        shipment->exchange.response_type = NULL;
    shipment->is_sent = true;
    client_send(sender->client, shipment->broker_id, &shipment->exchange);
}

/* Replies */

/* Puts two batches, which share out its sequence numbers, in the place of one that is too large. */
static void split(struct sender *sender, struct batch_queue *queue, struct pending_batch *whole) {
    struct pending_batch *halves[] = {pending_batch_new(whole->created_ms),
                                      pending_batch_new(whole->created_ms)};
    struct batch sealed;
    struct record_reader reader;
    struct err err;
    bool is_readable = batch_parse(buffer_bytes(&whole->buffer), &sealed, &err) &&
                       record_reader_open(&reader, &sealed, sender->workspace, &err);
    ASSERT(is_readable);
    for (struct record record; record_reader_next(&reader, &record);) {
        struct pending_batch *half = halves[halves[0]->record_count == whole->record_count / 2];
        batch_builder_add(&half->builder, &record);
        half->record_count++;
    }
    for (size_t i = 0; i < whole->receipts.count; i++) {
        struct delivery receipt = whole->receipts.items[i];
        bool is_second = receipt.offset >= halves[0]->record_count;
        receipt.offset -= is_second ? halves[0]->record_count : 0;
        ARRAY_PUSH(&halves[is_second]->receipts, receipt);
    }
    assign_sequence(sender, halves[0], sealed.base_sequence);
    assign_sequence(sender, halves[1], sequence_add(sealed.base_sequence, halves[0]->record_count));
    halves[0]->charged_bytes = whole->charged_bytes / 2;
    halves[1]->charged_bytes = whole->charged_bytes - halves[0]->charged_bytes;
    list_remove(&queue->batches, &whole->link);
    list_prepend(&queue->batches, &halves[1]->link);
    list_prepend(&queue->batches, &halves[0]->link);
    pending_batch_free(whole);
}

void sender_release(struct sender *sender, struct batch_queue *queue, struct pending_batch *batch) {
    sender->producer->buffered_bytes -= batch->charged_bytes;
    list_remove(&queue->batches, &batch->link);
    pending_batch_free(batch);
}

/* Those behind it, none of which is in flight or has arrived, close the gap in the sequence. */
static void drop(struct sender *sender, struct batch_queue *queue, struct pending_batch *refused) {
    queue->next_sequence = MAX(refused->builder.header.base_sequence, 0);
    sender_release(sender, queue, refused);
    LIST_EACH(&queue->batches, struct pending_batch, batch, link) {
        if (!batch->has_sequence)
            break;
        assign_sequence(sender, batch, queue->next_sequence);
        struct batch sealed;
        struct err err;
        if (batch->is_sealed && batch_parse(buffer_bytes(&batch->buffer), &sealed, &err)) {
            sealed.base_sequence = batch->builder.header.base_sequence;
            batch_seal(&sealed);
        }
        queue->next_sequence = sequence_add(queue->next_sequence, batch->record_count);
    }
}

static bool is_about_records(enum kafka_code code) {
    return code == MESSAGE_TOO_LARGE || code == RECORD_LIST_TOO_LARGE || code == INVALID_RECORD ||
           code == INVALID_TIMESTAMP;
}

static void settle_failure(struct sender *sender, struct batch_queue *queue,
                           struct pending_batch *batch, struct err *err) {
    queue->may_pipeline = false;
    if (queue->batches.first != &batch->link)
        return; /* An earlier one has failed, and that is the failure which counts. */
    bool may_drop = sender->producer->drops_refused && is_about_records(err->code);
    if ((err->code == MESSAGE_TOO_LARGE || may_drop) && batch->record_count > 1 &&
        batch->charged_bytes <= BATCH_MAX_PLAIN_BYTES) {
        split(sender, queue, batch);
    } else if (may_drop) {
        if (queue->in_flight_count > 0)
            return; /* It is sent again, alone. */
        LOG_WARN("%s: dropped a record that %s-%d refused: %s", sender->config->client_id,
                 queue->topic->name, queue->index, err->message);
        drop(sender, queue, batch);
    } else if (kafka_code_is_retriable(err->code) && batch->attempts <= sender->config->retries) {
        text_replace(&queue->last_problem, err->message);
        if (sender->config->is_patient &&
            batch->attempts % ATTEMPTS_PER_WARNING == FIRST_WARNED_ATTEMPT)
            LOG_WARN("%s: writing to %s-%d: %s; still trying", sender->config->client_id,
                     queue->topic->name, queue->index, err->message);
        client_turn_away(sender->client, queue->in_flight_to);
        queue->resume_ms = deadline_in(client_backoff_ms(sender->client, batch->attempts));
        sender->producer->wants_metadata = true;
    } else {
        if (err->code == MESSAGE_TOO_LARGE)
            err_add_context(err,
                            "a record of about %zu bytes is over the topic's max.message.bytes",
                            batch->buffer.size);
        err_add_context(err, "writing to %s-%d", queue->topic->name, queue->index);
        sender_fail(sender, err);
    }
}

static bool check_outcome(const struct shipment *shipment, const struct parcel *parcel,
                          struct err *err) {
    const struct produce_response_partition *result = parcel->result;
    if (shipment->exchange.has_failed) {
        *err = shipment->exchange.err;
        return false;
    }
    if (!result)
        return !shipment->exchange.response_type ||
               fail(err, UNKNOWN_SERVER_ERROR, "the broker's reply left this partition out");
    const char *detail =
        result->record_error_count > 0 ? result->record_errors[0].batch_index_error_message : NULL;
    return result->error_code == DUPLICATE_SEQUENCE_NUMBER ||
           client_check_code(result->error_code, detail ? detail : result->error_message, err);
}

static void match_results(struct shipment *shipment) {
    const struct produce_response *response = &shipment->response;
    for (int32_t i = 0; !shipment->exchange.has_failed && i < response->response_count; i++) {
        struct producer_topic topic = {.name = (char *)response->responses[i].name};
        for (int32_t j = 0; j < response->responses[i].partition_response_count; j++) {
            const struct produce_response_partition *result =
                &response->responses[i].partition_responses[j];
            struct parcel key = {&(struct batch_queue){.topic = &topic, .index = result->index}};
            struct parcel *parcel = bsearch(&key, shipment->parcels.items, shipment->parcels.count,
                                            sizeof(key), compare_parcels);
            if (parcel)
                parcel->result = result;
        }
    }
}

static void note_deliveries(struct producer *producer, const struct parcel *parcel) {
    int64_t base_offset = parcel->result ? parcel->result->base_offset : -1;
    producer->delivered_count += parcel->batch->record_count;
    for (size_t i = 0; i < parcel->batch->receipts.count; i++) {
        struct delivery delivery = parcel->batch->receipts.items[i];
        delivery.offset = base_offset < 0 ? -1 : add_saturating(base_offset, delivery.offset);
        ARRAY_PUSH(&producer->deliveries, delivery);
    }
}

static void settle_shipment(struct sender *sender, struct shipment *shipment) {
    match_results(shipment);
    for (size_t i = 0; i < shipment->parcels.count; i++) {
        struct batch_queue *queue = shipment->parcels.items[i].queue;
        struct pending_batch *batch = shipment->parcels.items[i].batch;
        queue->in_flight_count--;
        batch->is_in_flight = false;
        struct err err;
        if (!check_outcome(shipment, &shipment->parcels.items[i], &err)) {
            settle_failure(sender, queue, batch, &err);
            continue;
        }
        /* Without sequence numbers, a retry could overtake; with acks=0 nothing is known anyway. */
        if (queue->batches.first == &batch->link)
            queue->may_pipeline =
                sender->config->enable_idempotence || sender->config->acks == ACKS_NONE;
        text_replace(&queue->last_problem, NULL);
        sender->coordination.is_open = true;
        note_deliveries(sender->producer, &shipment->parcels.items[i]);
        sender_release(sender, queue, batch);
    }
}

static void shipment_free(struct sender *sender, struct shipment *shipment) {
    list_remove(&sender->shipments, &shipment->link);
    ARRAY_FREE(&shipment->parcels);
    arena_free(&shipment->arena);
    free(shipment);
}

static void settle_replies(struct sender *sender) {
    LIST_EACH(&sender->shipments, struct shipment, shipment, link) {
        if (shipment->is_done) {
            settle_shipment(sender, shipment);
            shipment_free(sender, shipment);
        }
    }
}

static void take_turn(struct sender *sender, size_t turn) {
    struct producer *producer = sender->producer;
    sender->wake_ms = INT64_MAX;
    if (load_shipments(sender, turn)) {
        mutex_unlock(&producer->mutex);
        LIST_EACH(&sender->shipments, struct shipment, shipment, link) {
            if (!shipment->is_sent)
                send_shipment(sender, shipment);
        }
        mutex_lock(&producer->mutex);
        sender->wake_ms = 0; /* More may be ready. */
    }
    if (!producer->has_failed && !(sender_set_up(sender) || sender_coordinate(sender))) {
        mutex_unlock(&producer->mutex);
        client_wait(sender->client, sender->wake_ms);
        mutex_lock(&producer->mutex);
    }
    settle_replies(sender);
    if (producer->buffered_bytes <= producer->awaited_bytes || producer->has_failed ||
        producer->transaction.is_doomed)
        pthread_cond_broadcast(&producer->progress);
}

void *sender_run(void *argument) {
    struct producer *producer = argument;
    struct sender sender = {
        .producer = producer,
        .config = producer->config,
        .client = producer->client,
        .workspace = workspace_new(),
        .producer_id = NO_PRODUCER_ID,
        .metadata_expiry_ms = INT64_MAX,
        .coordination.route = {producer->client, producer->config->transactional_id,
                               .is_for_transactions = true},
    };
    mutex_lock(&producer->mutex);
    for (size_t turn = 0; !producer->is_closing && !producer->has_failed; turn++)
        take_turn(&sender, turn);
    producer->client = NULL;
    mutex_unlock(&producer->mutex);
    client_free(sender.client);
    LIST_EACH(&sender.shipments, struct shipment, shipment, link)
        shipment_free(&sender, shipment);
    workspace_free(sender.workspace);
    return NULL;
}
