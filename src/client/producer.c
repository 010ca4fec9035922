/* The caller's side of the producer: picks a partition and fills its batches. */
#include "base/text.h"
#include "client/deadline.h"
#include "client/partitioner.h"
#include "client/producer_state.h"
#include "os/machine.h"

#include <inttypes.h>

enum {
    /* A topic that is being created looks for a moment like one that never will be. */
    MISSING_TOPIC_PATIENCE_MS = 5000,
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
    free(batch);
}

struct producer *producer_open(const struct client_config *config) {
    struct producer *producer = NEW(struct producer);
    producer->config = config;
    producer->client = client_new_take(config, loop_new());
    mutex_init(&producer->mutex);
    ASSERT(pthread_cond_init(&producer->progress, NULL) == 0);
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
    ASSERT(pthread_cond_destroy(&producer->progress) == 0);
    mutex_destroy(&producer->mutex);
    free(producer);
}

static bool check_running(const struct producer *producer, struct err *err) {
    if (producer->has_failed)
        *err = producer->failure;
    return !producer->has_failed;
}

/* False once the deadline has passed. */
static bool wait_for_progress(struct producer *producer, int64_t deadline_ms) {
    if (clock_now_ms() >= deadline_ms)
        return false;
    struct timespec until = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000) * 1000000};
    pthread_cond_clockwait(&producer->progress, &producer->mutex, CLOCK_MONOTONIC, &until);
    return true;
}

static bool await_topic(struct producer *producer, struct producer_topic *topic, struct err *err) {
    int64_t deadline_ms = deadline_in(producer->config->max_block_ms);
    topic->problem = (struct err){NO_ERROR, "no broker has answered within max.block.ms"};
    producer->wants_metadata = true;
    client_wake(producer->client);
    while (topic->queues.count == 0 && check_running(producer, err)) {
        enum kafka_code code = topic->problem.code;
        if (code == UNKNOWN_TOPIC_OR_PARTITION)
            deadline_ms = MIN(deadline_ms, deadline_in(MISSING_TOPIC_PATIENCE_MS));
        if ((code != NO_ERROR && !kafka_code_is_retriable(code)) ||
            !wait_for_progress(producer, deadline_ms))
            return fail(err, code == NO_ERROR ? REQUEST_TIMED_OUT : code, "%s",
                        topic->problem.message);
    }
    return check_running(producer, err);
}

static struct producer_topic *known_topic(struct producer *producer, const char *name,
                                          struct err *err) {
    if (!check_running(producer, err))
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
    if (topic->queues.count > 0)
        return topic;
    topic->waiter_count++;
    bool is_known = await_topic(producer, topic, err);
    topic->waiter_count--;
    return is_known ? topic : NULL;
}

bool producer_find_topic(struct producer *producer, const char *topic, struct err *err) {
    mutex_lock(&producer->mutex);
    bool ok = known_topic(producer, topic, err) != NULL;
    mutex_unlock(&producer->mutex);
    return ok;
}

/* Waits until at most `limit_bytes` are buffered. */
static bool await_deliveries(struct producer *producer, int64_t limit_bytes, int64_t patience_ms,
                             struct err *err) {
    if (producer->buffered_bytes <= limit_bytes || producer->has_failed)
        return check_running(producer, err);
    int64_t deadline_ms = deadline_in(patience_ms);
    producer->hurry_count++;
    client_wake(producer->client);
    while (producer->buffered_bytes > limit_bytes && !producer->has_failed &&
           wait_for_progress(producer, deadline_ms))
        continue;
    producer->hurry_count--;
    return check_running(producer, err) &&
           (producer->buffered_bytes <= limit_bytes ||
            fail(err, REQUEST_TIMED_OUT,
                 "buffer.memory stayed full for max.block.ms, %" PRId64 " ms", patience_ms));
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
                   const struct record *record) {
    const struct client_config *config = producer->config;
    size_t limit_bytes = (size_t)MIN(config->batch_size, config->max_request_size);
    struct pending_batch *batch = LIST_ITEM(queue->batches.last, struct pending_batch, link);
    if (!batch || batch->is_closed ||
        batch_builder_size_with(&batch->builder, record) > limit_bytes) {
        if (batch)
            batch->is_closed = true;
        batch = pending_batch_new(clock_now_ms());
        list_append(&queue->batches, &batch->link);
        client_wake(producer->client);
    }
    batch_builder_add(&batch->builder, record);
    batch->record_count++;
    int64_t size_bytes = (int64_t)(sizeof(*batch) + batch_builder_size(&batch->builder));
    producer->buffered_bytes += size_bytes - batch->charged_bytes;
    batch->charged_bytes = size_bytes;
}

static bool send_locked(struct producer *producer, const char *name, int32_t partition,
                        const struct record *record, struct err *err) {
    const struct client_config *config = producer->config;
    int64_t size_bytes = (int64_t)(record->key.size + record->value.size + record->headers.size);
    int64_t alone_bytes = BATCH_HEADER_BYTES + RECORD_OVERHEAD_BYTES + size_bytes;
    if (alone_bytes > config->max_request_size)
        return fail(err, MESSAGE_TOO_LARGE,
                    "the record needs %" PRId64 " bytes but max.request.size is %d", alone_bytes,
                    config->max_request_size);
    struct producer_topic *topic = known_topic(producer, name, err);
    if (!topic || !await_deliveries(producer, MAX(config->buffer_memory - alone_bytes, 0),
                                    config->max_block_ms, err))
        return false;
    int32_t count = (int32_t)topic->queues.count;
    if (partition < ANY_PARTITION || partition >= count)
        return fail(err, INVALID_PARTITIONS,
                    "topic '%s' has no partition %d; expected one from 0 to %d", name, partition,
                    count - 1);
    if (partition == ANY_PARTITION && record->key.data)
        partition = partition_of_key(record->key, count);
    append(producer,
           partition == ANY_PARTITION ? sticky_queue(topic, size_bytes + 1, config->batch_size)
                                      : topic->queues.items[partition],
           record);
    return true;
}

bool producer_send(struct producer *producer, const char *topic, int32_t partition,
                   const struct record *record, struct err *err) {
    mutex_lock(&producer->mutex);
    bool ok = send_locked(producer, topic, partition, record, err);
    mutex_unlock(&producer->mutex);
    return ok;
}

bool producer_flush(struct producer *producer, struct err *err) {
    mutex_lock(&producer->mutex);
    /* The sender holds each batch to delivery.timeout.ms. */
    bool ok = await_deliveries(producer, 0, INT64_MAX, err);
    mutex_unlock(&producer->mutex);
    return ok;
}

int64_t producer_delivered_count(struct producer *producer) {
    mutex_lock(&producer->mutex);
    int64_t count = producer->delivered_count;
    mutex_unlock(&producer->mutex);
    return count;
}
