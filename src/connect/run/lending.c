/* The clients of <klamm/clients.h>. */
#include "client/deadline.h"
#include "connect/run/loan.h"
#include "connect/run/records.h"
#include "connect/sdk/arena.h"

#include <klamm/clients.h>

enum { MAX_STARTS = 1000000 };

/* Each lives in its loan's arena. */

struct klamm_consumer {
    struct loan *loan;
    struct consumer_start *starts;
    size_t start_count;
    klamm_fetched fetched;
    ARRAY(klamm_record) records;
    ARRAY(klamm_record *) pointers;
    struct arena headers;
};

struct klamm_producer {
    struct loan *loan;
    struct buffer headers;
};

static bool add_properties(struct properties *out, const klamm_property *properties, size_t count,
                           struct err *err) {
    if (count > PROPERTIES_MAX_KEYS)
        return fail(err, INVALID_REQUEST, "there are %zu properties; the limit is %d", count,
                    PROPERTIES_MAX_KEYS);
    for (size_t i = 0; i < count; i++) {
        if (!properties[i].key || !properties[i].value)
            return fail(err, INVALID_REQUEST, "a property's key or value is NULL");
        properties_set(out, properties[i].key, properties[i].value);
    }
    return true;
}

klamm_error *klamm_client_check(const klamm_property *properties, size_t count) {
    struct properties all = {0};
    struct err err;
    bool ok = add_properties(&all, properties, count, &err) && client_settings_check(&all, &err);
    properties_free(&all);
    return error_unless(ok, &err);
}

static struct loan *lend(klamm_context *context, enum client_role role,
                         const klamm_property *properties, size_t count,
                         const struct consumer_options *options, struct err *err) {
    struct properties all = client_settings_defaults(context->unit, role);
    properties_set(&all, "allow.auto.create.topics", "false");
    if (!add_properties(&all, properties, count, err) || !client_settings_check(&all, err)) {
        properties_free(&all);
        return NULL;
    }
    properties_remove(&all, "group.id");
    struct loan *loan = loan_open_take(context, role, all, options, err);
    if (loan)
        loan->is_plugins = true;
    return loan;
}

klamm_error *klamm_lend_admin(klamm_context *context, const klamm_property *properties,
                              size_t count, klamm_admin **admin) {
    struct err err;
    struct loan *loan = lend(context, ROLE_ADMIN, properties, count, NULL, &err);
    *admin = loan ? loan->admin : NULL;
    return error_unless(loan != NULL, &err);
}

/* Consumers */

static void release_consumer(void *subject) {
    klamm_consumer *consumer = subject;
    ARRAY_FREE(&consumer->records);
    ARRAY_FREE(&consumer->pointers);
    arena_free(&consumer->headers);
}

static bool check_starts(const klamm_offset *starts, size_t count, struct err *err) {
    if (count == 0 || count > MAX_STARTS)
        return fail(err, INVALID_REQUEST, "a consumer is given %zu partitions; expected 1 to %d",
                    count, MAX_STARTS);
    for (size_t i = 0; i < count; i++) {
        if (!starts[i].topic || starts[i].partition < 0)
            return fail(err, INVALID_REQUEST, "a consumer's start lacks its topic or partition");
    }
    return true;
}

klamm_error *klamm_lend_consumer(klamm_context *context, const klamm_property *properties,
                                 size_t count, const klamm_offset *starts, size_t start_count,
                                 klamm_consumer **consumer) {
    *consumer = NULL;
    struct err err;
    if (!check_starts(starts, start_count, &err))
        return error_unless(false, &err);
    struct consumer_start *ours = NEW_ARRAY(struct consumer_start, start_count);
    for (size_t i = 0; i < start_count; i++)
        ours[i] = (struct consumer_start){starts[i].topic, starts[i].partition, starts[i].offset};
    struct consumer_options options = {.starts = ours, .start_count = start_count};
    struct loan *loan = lend(context, ROLE_CONSUMER, properties, count, &options, &err);
    if (!loan) {
        free(ours);
        return error_unless(false, &err);
    }
    for (size_t i = 0; i < start_count; i++)
        ours[i].topic = arena_text(&loan->arena, ours[i].topic);
    *consumer = ARENA_NEW(&loan->arena, klamm_consumer);
    **consumer = (klamm_consumer){loan, ours, start_count};
    arena_defer(&loan->arena, free, ours);
    arena_defer(&loan->arena, release_consumer, *consumer);
    return NULL;
}

static klamm_data data_of(const klamm_schema *schema, struct bytes bytes) {
    return (klamm_data){schema, klamm_bytes_value(KLAMM_BYTES, bytes.data, bytes.size)};
}

static void publish_headers(const struct record *record, const klamm_schema *schema,
                            struct arena *arena, klamm_record *out) {
    klamm_header *headers = ARENA_ARRAY(arena, klamm_header, record->header_count);
    struct bytes rest = record->headers;
    out->headers = headers;
    for (struct record_header header;
         out->header_count < (size_t)record->header_count && record_header_next(&rest, &header);)
        headers[out->header_count++] =
            (klamm_header){public_bytes(header.key), data_of(schema, header.value)};
}

static void publish_records(klamm_consumer *consumer, const struct consumed *consumed) {
    const klamm_schema *schema = klamm_schema_of(KLAMM_BYTES, true);
    while (consumer->records.count < consumed->count) {
        ARRAY_PUSH(&consumer->records, (klamm_record){0});
        ARRAY_PUSH(&consumer->pointers, NULL);
    }
    for (size_t i = 0; i < consumed->count; i++) {
        const struct record *record = &consumed->records[i];
        klamm_record *out = consumer->pointers.items[i] = &consumer->records.items[i];
        *out = (klamm_record){sizeof(*out),
                              consumed->partition,
                              consumed->topic,
                              MAX(record->timestamp, KLAMM_NO_TIMESTAMP),
                              record->offset,
                              data_of(schema, record->key),
                              data_of(schema, record->value)};
        if (record->header_count > 0)
            publish_headers(record, schema, &consumer->headers, out);
    }
    consumer->fetched =
        (klamm_fetched){consumed->start_index, consumer->pointers.items, consumed->count};
}

klamm_error *klamm_consumer_poll(klamm_consumer *consumer, int64_t timeout_ms,
                                 const klamm_fetched **fetched) {
    arena_free(&consumer->headers);
    struct consumed consumed;
    struct err err;
    bool ok = consumer_poll(consumer->loan->consumer, timeout_ms, &consumed, &err);
    publish_records(consumer, ok ? &consumed : &(struct consumed){0});
    *fetched = &consumer->fetched;
    /* Kafka counts a damaged batch as retriable, but the consumer has tried all that can help. */
    if (!ok && err_may_pass(&err))
        err.code = PLUGIN_FAILED;
    return error_unless(ok, &err);
}

int64_t klamm_consumer_position(const klamm_consumer *consumer, size_t start_index) {
    if (start_index >= consumer->start_count)
        return -1;
    const struct consumer_start *start = &consumer->starts[start_index];
    return consumer_position(consumer->loan->consumer, start->topic, start->partition);
}

void klamm_consumer_close(klamm_consumer *consumer) {
    loan_close(consumer ? consumer->loan : NULL);
}

/* Producers */

static void release_producer(void *subject) { buffer_free(&((klamm_producer *)subject)->headers); }

klamm_error *klamm_lend_producer(klamm_context *context, const klamm_property *properties,
                                 size_t count, klamm_producer **producer) {
    struct err err;
    struct loan *loan = lend(context, ROLE_PRODUCER, properties, count, NULL, &err);
    *producer = loan ? ARENA_NEW(&loan->arena, klamm_producer) : NULL;
    if (loan) {
        (*producer)->loan = loan;
        arena_defer(&loan->arena, release_producer, *producer);
    }
    return error_unless(loan != NULL, &err);
}

static bool take_bytes(const klamm_data *data, struct bytes *bytes, struct err *err) {
    klamm_type type = data->value.type;
    if (type != KLAMM_NULL && type != KLAMM_BYTES && type != KLAMM_STRING)
        return fail(err, INVALID_RECORD, "a lent producer takes only bytes, strings and null");
    *bytes = type == KLAMM_NULL ? NULL_BYTES : private_bytes(data->value.as.bytes);
    return true;
}

klamm_error *klamm_producer_send(klamm_producer *producer, const klamm_record *record) {
    klamm_record ours;
    struct record raw = {0};
    struct err err;
    bool ok = context_check_kept(producer->loan->context, &err) &&
              record_copy_in(record, &ours, &err) && record_check_address(&ours, &err) &&
              take_bytes(&ours.key, &raw.key, &err) && take_bytes(&ours.value, &raw.value, &err);
    producer->headers.size = 0;
    for (; ok && (size_t)raw.header_count < ours.header_count; raw.header_count++) {
        struct record_header header = {private_bytes(ours.headers[raw.header_count].key)};
        ok = take_bytes(&ours.headers[raw.header_count].data, &header.value, &err);
        record_header_append(&producer->headers, header);
    }
    if (!ok)
        return error_unless(false, &err);
    raw.headers = buffer_bytes(&producer->headers);
    raw.timestamp = ours.timestamp_ms == KLAMM_NO_TIMESTAMP ? clock_wall_ms() : ours.timestamp_ms;
    return error_unless(
        producer_send(producer->loan->producer, ours.topic, ours.partition, &raw, NULL, &err),
        &err);
}

klamm_error *klamm_producer_flush(klamm_producer *producer, int64_t timeout_ms) {
    klamm_context *context = producer->loan->context;
    struct producer *inner = producer->loan->producer;
    mutex_lock(&context->mutex);
    bool is_last_chance = context->is_stopping && !context->is_abandoned;
    if (is_last_chance)
        producer_interrupt(inner, false);
    mutex_unlock(&context->mutex);
    struct err err;
    bool ok = producer_flush(inner, deadline_in(timeout_ms), &err);
    if (is_last_chance)
        producer_interrupt(inner, true);
    return error_unless(ok, &err);
}

void klamm_producer_close(klamm_producer *producer) {
    loan_close(producer ? producer->loan : NULL);
}
