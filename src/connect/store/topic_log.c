/* A keyed log in a topic. A thread of its own reads it, and looks for its end on behalf of all who
 * are waiting to catch up. */
#include "base/logger.h"
#include "base/shared.h"
#include "base/text.h"
#include "client/consumer.h"
#include "client/deadline.h"
#include "client/transaction.h"
#include "connect/store/keyed_log.h"
#include "os/thread.h"

enum {
    READ_RETRY_MS = 1000,
    MAX_RECORD_BYTES = 8 * 1024 * 1024, /* The topic's own limit is likely to be lower. */
};

/* A producer that has failed is replaced, while other threads may still be using it. */
struct writer {
    struct shared shared;
    struct producer *producer;
};

struct topic_log {
    struct keyed_log base;
    char *topic;
    struct client_config config;
    enum late_writes late_writes;
    keyed_log_apply *apply;
    void *context;
    struct consumer *consumer; /* Null until it starts. */
    pthread_t reader;

    pthread_mutex_t mutex; /* For the rest. */
    pthread_cond_t changed;
    struct writer *writer;
    int64_t wanted_round, finished_round; /* Of reading to the end. */
    struct err problem;                   /* With reading, unless the code is NO_ERROR. */
    bool is_closing;
};

static void writer_destroy(void *value) {
    producer_close(((struct writer *)value)->producer);
    free(value);
}

static struct writer *borrow_writer(struct topic_log *log) {
    struct err err;
    struct writer *failed = NULL;
    mutex_lock(&log->mutex);
    if (!log->writer || !producer_check(log->writer->producer, &err)) {
        failed = log->writer;
        if (failed)
            LOG_WARN("%s", err.message);
        log->writer = NEW(struct writer);
        shared_init(&log->writer->shared, writer_destroy);
        log->writer->producer = producer_open(&log->config);
    }
    struct writer *writer = shared_ref(log->writer);
    mutex_unlock(&log->mutex);
    shared_unref(failed);
    return writer;
}

static bool send_all(struct topic_log *log, struct producer *producer,
                     const struct keyed_record *records, size_t count, struct err *err) {
    for (size_t i = 0; i < count; i++) {
        struct record record = {
            .timestamp = clock_wall_ms(), .key = records[i].key, .value = records[i].value};
        if (!producer_send(producer, log->topic, ANY_PARTITION, &record, NULL, err))
            return err_prefix(err, "writing to topic '%s'", log->topic);
    }
    return true;
}

static bool topic_log_append(struct keyed_log *base, const struct keyed_record *records,
                             size_t count, struct err *err) {
    struct topic_log *log = CONTAINER_OF(base, struct topic_log, base);
    struct writer *writer = borrow_writer(log);
    bool ok = send_all(log, writer->producer, records, count, err);
    shared_unref(writer);
    return ok;
}

/* It is closed, with all that it holds, once no other thread is waiting for it either. */
static void retire_writer(struct topic_log *log, struct writer *writer) {
    mutex_lock(&log->mutex);
    bool is_current = log->writer == writer;
    if (is_current)
        log->writer = NULL;
    mutex_unlock(&log->mutex);
    if (is_current)
        shared_unref(writer);
}

static bool topic_log_write(struct keyed_log *base, const struct keyed_record *records,
                            size_t count, struct patience patience, struct err *err) {
    struct topic_log *log = CONTAINER_OF(base, struct topic_log, base);
    struct writer *writer = borrow_writer(log);
    bool ok = send_all(log, writer->producer, records, count, err);
    if (ok && !(ok = patience_await(patience, producer_flush, writer->producer, err)) &&
        producer_check(writer->producer, err))
        err_set(err, REQUEST_TIMED_OUT, "no broker took a write to topic '%s' in time", log->topic);
    if (!ok && log->late_writes == DROP_LATE_WRITES)
        retire_writer(log, writer);
    shared_unref(writer);
    return ok;
}

static bool topic_log_commit(struct keyed_log *base, struct producer *transaction,
                             const struct keyed_record *records, size_t count,
                             struct patience patience, struct err *err) {
    struct topic_log *log = CONTAINER_OF(base, struct topic_log, base);
    return (transaction_is_committing(transaction) ||
            send_all(log, transaction, records, count, err)) &&
           patience_await(patience, transaction_commit, transaction, err);
}

static bool topic_log_catch_up(struct keyed_log *base, struct patience patience, struct err *err) {
    struct topic_log *log = CONTAINER_OF(base, struct topic_log, base);
    mutex_lock(&log->mutex);
    int64_t round = ++log->wanted_round;
    consumer_wake(log->consumer);
    while (log->finished_round < round && log->problem.code == NO_ERROR &&
           !patience_has_run_out(patience))
        condition_wait(&log->changed, &log->mutex, patience_next_check_ms(patience));
    bool ok = log->finished_round >= round;
    if (!ok && log->problem.code != NO_ERROR)
        *err = log->problem;
    else if (!ok)
        err_set(err, REQUEST_TIMED_OUT, "topic '%s' could not be read to its end in time",
                log->topic);
    mutex_unlock(&log->mutex);
    return ok;
}

/* These two hold the mutex, which they let go of while they wait. */

static void read_some(struct topic_log *log, int64_t round) {
    struct consumed consumed;
    struct err err;
    mutex_unlock(&log->mutex);
    bool ok = consumer_poll(log->consumer, INT64_MAX, &consumed, &err);
    for (size_t i = 0; ok && i < consumed.count; i++) {
        const struct record *record = &consumed.records[i];
        log->apply(log->context, (struct keyed_record){record->key, record->value},
                   record->offset + 1);
    }
    if (ok && consumed.is_finished)
        log->apply(log->context, (struct keyed_record){0},
                   consumer_position(log->consumer, log->topic, 0));
    mutex_lock(&log->mutex);
    if (!ok && !log->is_closing && !text_equal(err.message, log->problem.message))
        LOG_ERROR("%s", err.message);
    log->problem = ok ? (struct err){NO_ERROR} : err;
    if (ok && consumed.is_finished)
        log->finished_round = round;
    if (!ok || consumed.is_finished)
        pthread_cond_broadcast(&log->changed);
    if (!ok && !log->is_closing)
        condition_wait(&log->changed, &log->mutex, deadline_in(READ_RETRY_MS));
}

static void *read_all(void *argument) {
    struct topic_log *log = argument;
    mutex_lock(&log->mutex);
    for (int64_t round = 0; !log->is_closing; read_some(log, round)) {
        if (round == log->finished_round && round < log->wanted_round) {
            round = log->wanted_round;
            consumer_find_ends(log->consumer);
        }
    }
    mutex_unlock(&log->mutex);
    return NULL;
}

static bool topic_log_start(struct keyed_log *base, keyed_log_apply *apply, void *context,
                            struct err *err) {
    struct topic_log *log = CONTAINER_OF(base, struct topic_log, base);
    /* Once the producer knows the topic, an append does not wait for a cluster that is away. */
    struct writer *writer = borrow_writer(log);
    bool ok = producer_find_topic(writer->producer, log->topic, err);
    shared_unref(writer);
    if (!ok)
        return false;
    const char *topic = log->topic;
    log->apply = apply;
    log->context = context;
    struct consumer_options options = {.topics = {&topic, 1}, .awaits_transactions = true};
    log->consumer = consumer_open(&log->config, &options);
    log->reader = thread_start("klamm-store", read_all, log);
    return true;
}

static void topic_log_close(struct keyed_log *base) {
    struct topic_log *log = CONTAINER_OF(base, struct topic_log, base);
    if (log->consumer) {
        mutex_lock(&log->mutex);
        log->is_closing = true;
        pthread_cond_broadcast(&log->changed);
        mutex_unlock(&log->mutex);
        consumer_interrupt(log->consumer, true);
        thread_join(log->reader);
        consumer_close(log->consumer);
    }
    shared_unref(log->writer);
    condition_destroy(&log->changed);
    mutex_destroy(&log->mutex);
    free(log->topic);
    free(log);
}

struct keyed_log *topic_log_new(const char *topic, const struct client_config *config,
                                enum late_writes late_writes) {
    struct topic_log *log = NEW(struct topic_log);
    log->base = (struct keyed_log){topic_log_start,  topic_log_append,   topic_log_write,
                                   topic_log_commit, topic_log_catch_up, topic_log_close};
    log->topic = text_copy(topic);
    log->late_writes = late_writes;
    struct client_config *ours = &log->config;
    *ours = *config;
    ours->group_id = NULL;
    ours->auto_offset_reset = RESET_EARLIEST;
    ours->enable_auto_commit = ours->allow_auto_create_topics = false;
    ours->isolation_level = CLIENT_READ_COMMITTED;
    ours->acks = ACKS_ALL;
    ours->linger_ms = 0;
    ours->delivery_timeout_ms = INT32_MAX;
    ours->max_request_size = MAX_RECORD_BYTES;
    mutex_init(&log->mutex);
    condition_init(&log->changed);
    return &log->base;
}
