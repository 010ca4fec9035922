/* The producer's thread: takes batches that are ready, sends them to their leaders, and deals with
 * the replies. It holds the mutex except while it compresses, sends or waits. */
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "client/producer_state.h"
#include "schema/init_producer_id.h"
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

struct sender {
    struct producer *producer;
    const struct client_config *config;
    struct client *client;
    struct workspace *workspace;
    struct list shipments; /* Oldest first. */
    int64_t producer_id;
    int16_t producer_epoch;
    int setup_failures;
    struct err setup_problem;
    int64_t next_setup_ms, metadata_expiry_ms;
    int64_t wake_ms; /* The next moment at which time alone gives it something to do. */
};

static void stop_producer(struct sender *sender, const struct err *why) {
    if (!sender->producer->has_failed)
        sender->producer->failure = *why;
    sender->producer->has_failed = true;
}

/* True if the moment has come; otherwise the sender will wake for it. */
static bool has_come(struct sender *sender, int64_t moment_ms, int64_t now_ms) {
    if (moment_ms > now_ms)
        sender->wake_ms = MIN(sender->wake_ms, moment_ms);
    return moment_ms <= now_ms;
}

/* Metadata and the producer id */

static void apply_metadata(struct sender *sender, struct producer_topic *topic,
                           const struct metadata_response_topic *found) {
    while (topic->queues.count < (size_t)found->partition_count) {
        struct batch_queue *queue = NEW(struct batch_queue);
        *queue = (struct batch_queue){.topic = topic, .index = (int32_t)topic->queues.count};
        ARRAY_PUSH(&topic->queues, queue);
    }
    bool lacks_leader = false;
    for (int32_t i = 0; i < found->partition_count; i++) {
        int32_t leader = found->partitions[i].leader_id;
        topic->queues.items[i]->leader = client_knows_broker(sender->client, leader) ? leader : -1;
        lacks_leader |= topic->queues.items[i]->leader < 0;
    }
    if (lacks_leader)
        client_turn_away(sender->client, ANY_BROKER);
}

static bool refresh_metadata(struct sender *sender, bool is_for_all, struct arena *arena,
                             struct err *err) {
    struct producer *producer = sender->producer;
    size_t capacity = table_count(&producer->topics);
    struct text_list names = {ARENA_ARRAY(arena, const char *, capacity)};
    TABLE_EACH(&producer->topics, struct producer_topic, topic, entry) {
        if ((topic->queues.count > 0 || topic->waiter_count > 0) &&
            (is_for_all || !topic->has_been_looked_up))
            names.items[names.count++] = topic->name;
    }
    producer->wants_metadata = producer->wants_metadata && !is_for_all;
    producer->has_new_topic = false;
    struct metadata_response metadata;
    mutex_unlock(&producer->mutex);
    bool may_create = !sender->config->never_creates_topics;
    bool is_answered =
        client_metadata(sender->client, &names, may_create, arena, INT64_MAX, &metadata, err);
    mutex_lock(&producer->mutex);

    bool ok = is_answered;
    for (size_t i = 0; i < names.count; i++) {
        struct producer_topic *topic =
            TABLE_FIND_TEXT(&producer->topics, names.items[i], struct producer_topic, entry);
        const struct metadata_response_topic *found =
            is_answered ? client_find_topic(&metadata, topic->name, err) : NULL;
        topic->has_been_looked_up = true;
        if (found)
            apply_metadata(sender, topic, found);
        else
            topic->problem = *err;
        ok = ok && found;
    }
    producer->wants_metadata = producer->wants_metadata || !ok;
    if (is_for_all || sender->metadata_expiry_ms == INT64_MAX)
        sender->metadata_expiry_ms = deadline_in(sender->config->metadata_max_age_ms);
    return ok;
}

/* At once and alone, so that a caller with many topics neither backs off nor asks about them all
 * for each. Returns whether there were any. */
static bool look_up_new_topics(struct sender *sender) {
    if (!sender->producer->has_new_topic)
        return false;
    struct arena arena = {0};
    struct err err;
    if (!refresh_metadata(sender, false, &arena, &err))
        sender->next_setup_ms =
            MAX(sender->next_setup_ms, deadline_in(client_backoff_ms(sender->client, 1)));
    arena_free(&arena);
    pthread_cond_broadcast(&sender->producer->progress);
    return true;
}

static bool request_producer_id(struct sender *sender, struct arena *arena, struct err *err) {
    struct init_producer_id_request request = init_producer_id_request_defaults;
    struct init_producer_id_response response;
    request.transactional_id = NULL;
    request.transaction_timeout_ms = INT32_MAX;
    struct exchange exchange = {EXCHANGE(init_producer_id, 0, 4, &request, &response),
                                .arena = arena};
    mutex_unlock(&sender->producer->mutex);
    bool ok = client_call(sender->client, ANY_BROKER, &exchange, INT64_MAX, err) &&
              client_check_code(response.error_code, NULL, err);
    mutex_lock(&sender->producer->mutex);
    if (ok) {
        sender->producer_id = response.producer_id;
        sender->producer_epoch = response.producer_epoch;
        return true;
    }
    err_add_context(err, "getting a producer id");
    if (!kafka_code_is_retriable(err->code))
        stop_producer(sender, err);
    return false;
}

static bool lacks_producer_id(const struct sender *sender) {
    return sender->config->enable_idempotence && sender->producer_id == NO_PRODUCER_ID;
}

/* Makes one attempt at whatever is missing and due. True if it let go of the mutex. */
static bool set_up(struct sender *sender) {
    struct producer *producer = sender->producer;
    int64_t now_ms = clock_now_ms();
    bool needs_id = lacks_producer_id(sender) && producer->buffered_bytes > 0;
    bool needs_metadata =
        producer->wants_metadata || has_come(sender, sender->metadata_expiry_ms, now_ms);
    if (!(needs_metadata && has_come(sender, sender->next_setup_ms, now_ms)) &&
        !(needs_id &&
          (sender->setup_failures == 0 || has_come(sender, sender->next_setup_ms, now_ms))))
        return look_up_new_topics(sender);
    struct arena arena = {0};
    struct err *problem = &sender->setup_problem;
    bool ok = !needs_metadata || refresh_metadata(sender, true, &arena, problem);
    ok = (!needs_id || request_producer_id(sender, &arena, problem)) && ok;
    arena_free(&arena);
    sender->setup_failures = ok ? 0 : sender->setup_failures + 1;
    sender->next_setup_ms = deadline_in(client_backoff_ms(sender->client, sender->setup_failures));
    pthread_cond_broadcast(&producer->progress);
    return true;
}

/* Sending */

static void check_expiry(struct sender *sender, const struct batch_queue *queue,
                         const struct pending_batch *oldest, int64_t now_ms) {
    if (!has_come(sender, oldest->created_ms + sender->config->delivery_timeout_ms, now_ms))
        return;
    struct err err;
    err_set(&err, REQUEST_TIMED_OUT,
            "%s-%d has not taken its records within delivery.timeout.ms, %d ms: %s",
            queue->topic->name, queue->index, sender->config->delivery_timeout_ms,
            sender->setup_failures > 0 ? sender->setup_problem.message
            : queue->last_problem      ? queue->last_problem
            : queue->leader < 0        ? "it has no leader"
                                       : "its leader has not answered");
    stop_producer(sender, &err);
}

/* The batch that this partition may send now, or NULL. */
static struct pending_batch *ready_batch(struct sender *sender, struct batch_queue *queue,
                                         int64_t now_ms) {
    struct pending_batch *batch = LIST_FIRST_ITEM(&queue->batches, struct pending_batch, link);
    if (!batch)
        return NULL;
    check_expiry(sender, queue, batch, now_ms);
    if (queue->leader < 0)
        sender->producer->wants_metadata = true;
    bool must_drain = !queue->may_pipeline || queue->in_flight_to != queue->leader;
    if (queue->leader < 0 || lacks_producer_id(sender) ||
        (queue->in_flight_count > 0 && must_drain) || !has_come(sender, queue->resume_ms, now_ms))
        return NULL;
    while (batch && batch->is_in_flight)
        batch = LIST_ITEM(batch->link.next, struct pending_batch, link);
    if (!batch || batch->is_closed || sender->producer->hurry_count > 0)
        return batch;
    int64_t linger_end_ms = add_saturating(batch->created_ms, sender->config->linger_ms);
    return has_come(sender, linger_end_ms, now_ms) ? batch : NULL;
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

static void release(struct sender *sender, struct batch_queue *queue, struct pending_batch *batch) {
    sender->producer->buffered_bytes -= batch->charged_bytes;
    list_remove(&queue->batches, &batch->link);
    pending_batch_free(batch);
}

/* Those behind it, none of which is in flight or has arrived, close the gap in the sequence. */
static void drop(struct sender *sender, struct batch_queue *queue, struct pending_batch *refused) {
    queue->next_sequence = MAX(refused->builder.header.base_sequence, 0);
    release(sender, queue, refused);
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
        stop_producer(sender, err);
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
        note_deliveries(sender->producer, &shipment->parcels.items[i]);
        release(sender, queue, batch);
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
    if (!producer->has_failed && !set_up(sender)) {
        mutex_unlock(&producer->mutex);
        client_wait(sender->client, sender->wake_ms);
        mutex_lock(&producer->mutex);
    }
    settle_replies(sender);
    if (producer->buffered_bytes <= producer->awaited_bytes || producer->has_failed)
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
