/* The caller's side of the producer: picks a partition and fills its batches. */
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "client/partitioner.h"
#include "client/producer_state.h"
#include "os/machine.h"

#include <inttypes.h>

enum {
    /* A topic that is being created looks for a moment like one that never will be. */
    MISSING_TOPIC_PATIENCE_MS = 5000,
    WARNING_INTERVAL_MS = 60000,
    AMPLE_ROOM_PATIENCE_MS = 100,
    RECORD_OVERHEAD_BYTES = 32, /* At most, for its lengths, timestamp and offset. */
};

struct pending_batch *pending_batch_new(int64_t created_ms) {
    struct pending_batch *batch = NEW(struct pending_batch);
    batch->created_ms = created_ms;
    batch_builder_start(&batch->builder, &batch->buffer);
    return batch;
}

void pending_batch_free(struct pending_batch *batch) {
    buffer_free(&batch->buffer);
    ARRAY_FREE(&batch->receipts);
    free(batch);
}

struct producer *producer_open(const struct client_config *config) {
    struct producer *producer = NEW(struct producer);
    producer->config = config;
    producer->client = client_new_take(config, loop_new());
    mutex_init(&producer->mutex);
    condition_init(&producer->progress);
    producer->sender = thread_start("klamm-sender", sender_run, producer);
    return producer;
}

static void topic_free(struct producer_topic *topic) {
    for (size_t i = 0; i < topic->queues.count; i++) {
        struct batch_queue *queue = topic->queues.items[i];
        LIST_EACH(&queue->batches, struct pending_batch, batch, link)
            pending_batch_free(batch);
        free(queue->last_problem);
        free(queue);
    }
    ARRAY_FREE(&topic->queues);
    free(topic->name);
    free(topic);
}

void producer_close(struct producer *producer) {
    if (!producer)
        return;
    mutex_lock(&producer->mutex);
    producer->is_closing = true;
    if (producer->client)
        client_interrupt(producer->client, true);
    mutex_unlock(&producer->mutex);
    thread_join(producer->sender);
    TABLE_EACH(&producer->topics, struct producer_topic, topic, entry) {
        table_remove(&producer->topics, &topic->entry);
        topic_free(topic);
    }
    ARRAY_FREE(&producer->deliveries);
    condition_destroy(&producer->progress);
    mutex_destroy(&producer->mutex);
    free(producer);
}

bool producer_check_running(const struct producer *producer, struct err *err) {
    if (producer->has_failed)
        *err = producer->failure;
    else if (producer->transaction.is_doomed)
        *err = producer->transaction.doom;
    return !producer->has_failed && !producer->transaction.is_doomed;
}

static bool may_wait(const struct producer *producer, struct err *err) {
    return producer_check_running(producer, err) &&
           (!producer->is_interrupted || fail(err, UNKNOWN_SERVER_ERROR, "interrupted"));
}

/* Why the topic does not have the partition, so far as is known. */
static struct err absence(const struct producer_topic *topic, int32_t partition) {
    struct err why = topic->problem;
    if (topic->queues.count > 0)
        err_set(&why, INVALID_PARTITIONS,
                "topic '%s' has no partition %d; expected one from 0 to %zu", topic->name,
                partition, topic->queues.count - 1);
    else if (why.code == NO_ERROR)
        why.code = REQUEST_TIMED_OUT;
    return why;
}

static bool await_partition(struct producer *producer, struct producer_topic *topic,
                            int32_t partition, struct err *err) {
    const struct client_config *config = producer->config;
    int64_t deadline_ms = deadline_in(config->max_block_ms);
    int64_t warning_ms = config->is_patient ? deadline_in(MISSING_TOPIC_PATIENCE_MS) : INT64_MAX;
    topic->problem = (struct err){NO_ERROR, "no broker has answered"};
    while (topic->queues.count <= (size_t)partition && may_wait(producer, err)) {
        *err = absence(topic, partition);
        bool is_final = err->code == INVALID_PARTITIONS ? !config->is_patient
                                                        : !kafka_code_is_retriable(err->code);
        if (err->code == UNKNOWN_TOPIC_OR_PARTITION && !config->is_patient)
            deadline_ms = MIN(deadline_ms, deadline_in(MISSING_TOPIC_PATIENCE_MS));
        if (is_final || clock_now_ms() >= deadline_ms)
            return topic->problem.code != NO_ERROR || is_final
                       ? false
                       : fail(err, err->code, "%s within max.block.ms", err->message);
        if (clock_now_ms() >= warning_ms) {
            LOG_WARN("%s: %s; still waiting", config->client_id, err->message);
            warning_ms = deadline_in(WARNING_INTERVAL_MS);
        }
        bool *wish =
            topic->has_been_looked_up ? &producer->wants_metadata : &producer->has_new_topic;
        if (!*wish) {
            *wish = true;
            client_wake(producer->client);
        }
        condition_wait(&producer->progress, &producer->mutex, MIN(deadline_ms, warning_ms));
    }
    return topic->queues.count > (size_t)partition && producer_check_running(producer, err);
}

static struct producer_topic *known_topic(struct producer *producer, const char *name,
                                          int32_t partition, struct err *err) {
    if (!producer_check_running(producer, err))
        return NULL;
    struct producer_topic *topic =
        TABLE_FIND_TEXT(&producer->topics, name, struct producer_topic, entry);
    if (!topic) {
        struct rng rng = machine_rng();
        topic = NEW(struct producer_topic);
        topic->name = text_copy(name);
        topic->sticky_index = rng_below(&rng, INT32_MAX);
        table_add(&producer->topics, &topic->entry, topic->name, strlen(name));
    }
    if (topic->queues.count > (size_t)partition)
        return topic;
    topic->waiter_count++;
    bool is_known = await_partition(producer, topic, partition, err);
    topic->waiter_count--;
    return is_known ? topic : NULL;
}

bool producer_find_topic(struct producer *producer, const char *topic, struct err *err) {
    mutex_lock(&producer->mutex);
    bool ok = known_topic(producer, topic, 0, err) != NULL;
    mutex_unlock(&producer->mutex);
    return ok;
}

/* Waits until at most `limit_bytes` are buffered, or the deadline has passed. */
static bool await_deliveries(struct producer *producer, int64_t limit_bytes, int64_t deadline_ms,
                             struct err *err) {
    if (producer->buffered_bytes <= limit_bytes || producer->has_failed)
        return producer_check_running(producer, err);
    producer->hurry_count++;
    client_wake(producer->client);
    bool ok = true;
    while (producer->buffered_bytes > limit_bytes && (ok = may_wait(producer, err))) {
        producer->awaited_bytes = MAX(producer->awaited_bytes, limit_bytes);
        if (!condition_wait(&producer->progress, &producer->mutex, deadline_ms))
            break;
    }
    if (--producer->hurry_count == 0)
        producer->awaited_bytes = 0;
    return ok && producer_check_running(producer, err);
}

/* It waits for more room than it needs, so that it is not woken for each batch. */
static bool await_room(struct producer *producer, int64_t size_bytes, struct err *err) {
    const struct client_config *config = producer->config;
    int64_t limit_bytes = MAX(config->buffer_memory - size_bytes, 0);
    if (producer->buffered_bytes <= limit_bytes)
        return true;
    int64_t now_ms = clock_now_ms(), deadline_ms = add_saturating(now_ms, config->max_block_ms);
    int64_t ample_until_ms = MIN(now_ms + AMPLE_ROOM_PATIENCE_MS, deadline_ms);
    return await_deliveries(producer, limit_bytes / 4 * 3, ample_until_ms, err) &&
           await_deliveries(producer, limit_bytes, deadline_ms, err) &&
           (producer->buffered_bytes <= limit_bytes ||
            fail(err, REQUEST_TIMED_OUT,
                 "buffer.memory stayed full for max.block.ms, %" PRId64 " ms",
                 config->max_block_ms));
}

/* Stays with one partition for a batch's worth, and prefers those that have a leader. */
static struct batch_queue *sticky_queue(struct producer_topic *topic, int64_t size_bytes,
                                        int32_t batch_size) {
    size_t count = topic->queues.count;
    ASSERT(count > 0);
    if (topic->sticky_bytes + size_bytes > batch_size) {
        topic->sticky_index++;
        topic->sticky_bytes = 0;
    }
    topic->sticky_bytes += size_bytes;
    for (size_t i = 0; i < count && topic->queues.items[topic->sticky_index % count]->leader < 0;
         i++)
        topic->sticky_index++;
    return topic->queues.items[topic->sticky_index % count];
}

static void append(struct producer *producer, struct batch_queue *queue,
                   const struct record *record, void *receipt) {
    const struct client_config *config = producer->config;
    size_t limit_bytes = (size_t)MIN(config->batch_size, config->max_request_size);
    struct pending_batch *batch = LIST_ITEM(queue->batches.last, struct pending_batch, link);
    if (!batch || batch->is_closed ||
        batch_builder_size_with(&batch->builder, record) > limit_bytes) {
        const struct pending_batch *before =
            batch ? LIST_ITEM(batch->link.previous, struct pending_batch, link) : NULL;
        bool batch_is_waiting = before && !before->has_sequence;
        if (batch)
            batch->is_closed = true;
        batch = pending_batch_new(clock_now_ms());
        /* Behind a full batch that is waiting its turn, this one gives the sender nothing new. */
        if (!batch_is_waiting)
            client_wake(producer->client);
        list_append(&queue->batches, &batch->link);
    }
    if (receipt)
        ARRAY_PUSH(&batch->receipts,
                   (struct delivery){receipt, record->offset, queue->index, batch->record_count});
    batch_builder_add(&batch->builder, record);
    batch->record_count++;
    int64_t size_bytes = (int64_t)(sizeof(*batch) + batch_builder_size(&batch->builder));
    producer->buffered_bytes += size_bytes - batch->charged_bytes;
    batch->charged_bytes = size_bytes;
}

static bool send_locked(struct producer *producer, const char *name, int32_t partition,
                        const struct record *record, void *receipt, struct err *err) {
    const struct client_config *config = producer->config;
    int64_t size_bytes = (int64_t)(record->key.size + record->value.size + record->headers.size);
    int64_t alone_bytes = BATCH_HEADER_BYTES + RECORD_OVERHEAD_BYTES + size_bytes;
    if (alone_bytes > config->max_request_size)
        return fail(err, MESSAGE_TOO_LARGE,
                    "the record needs %" PRId64 " bytes but max.request.size is %d", alone_bytes,
                    config->max_request_size);
    ASSERT(partition >= ANY_PARTITION);
    struct producer_topic *topic = known_topic(producer, name, MAX(partition, 0), err);
    if (!topic || !await_room(producer, alone_bytes, err))
        return false;
    if (config->transactional_id && producer->transaction.phase != PHASE_OPEN)
        return fail(err, INVALID_TXN_STATE, "transactional.id is set, but no transaction is open");
    int32_t count = (int32_t)topic->queues.count;
    if (partition == ANY_PARTITION && record->key.data)
        partition = partition_of_key(record->key, count);
    append(producer,
           partition == ANY_PARTITION ? sticky_queue(topic, size_bytes + 1, config->batch_size)
                                      : topic->queues.items[partition],
           record, receipt);
    return true;
}

bool producer_send(struct producer *producer, const char *topic, int32_t partition,
                   const struct record *record, void *receipt, struct err *err) {
    mutex_lock(&producer->mutex);
    bool ok = send_locked(producer, topic, partition, record, receipt, err);
    mutex_unlock(&producer->mutex);
    return ok;
}

bool producer_flush(struct producer *producer, int64_t deadline_ms, struct err *err) {
    mutex_lock(&producer->mutex);
    bool ok =
        await_deliveries(producer, 0, deadline_ms, err) &&
        (producer->buffered_bytes == 0 ||
         fail(err, REQUEST_TIMED_OUT, "%" PRId64 " bytes of records were not delivered in time",
              producer->buffered_bytes));
    mutex_unlock(&producer->mutex);
    return ok;
}

bool producer_check(struct producer *producer, struct err *err) {
    mutex_lock(&producer->mutex);
    bool ok = producer_check_running(producer, err);
    mutex_unlock(&producer->mutex);
    return ok;
}

void producer_take_deliveries(struct producer *producer, delivery_array *deliveries) {
    delivery_array spare = {deliveries->items, 0, deliveries->capacity};
    mutex_lock(&producer->mutex);
    *deliveries = producer->deliveries;
    producer->deliveries = spare;
    mutex_unlock(&producer->mutex);
}

void producer_drop_refused(struct producer *producer, bool drops_refused) {
    mutex_lock(&producer->mutex);
    producer->drops_refused = drops_refused;
    mutex_unlock(&producer->mutex);
}

void producer_interrupt(struct producer *producer, bool is_interrupted) {
    mutex_lock(&producer->mutex);
    producer->is_interrupted = is_interrupted;
    pthread_cond_broadcast(&producer->progress);
    mutex_unlock(&producer->mutex);
}

int64_t producer_delivered_count(struct producer *producer) {
    mutex_lock(&producer->mutex);
    int64_t count = producer->delivered_count;
    mutex_unlock(&producer->mutex);
    return count;
}
