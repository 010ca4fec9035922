/* Runs a source task. A commit waits until all that was emitted has been delivered, and only then
 * stores the marks, so a task that starts from them skips nothing. */
#include "base/text.h"
#include "client/deadline.h"
#include "connect/run/pipeline.h"
#include "connect/run/records.h"
#include "connect/run/task_topics.h"

struct source {
    klamm_context *context;
    const klamm_source_class *class;
    struct pipeline *pipeline;
    struct producer *producer;
    klamm_arena *arena; /* For one record. */
    struct task_topics topics;
    json_t *marks; /* By partition, the last entry for source_offsets_write() that is not stored. */
    delivery_array deliveries;
    int64_t commit_due_ms;
    /* A record has been neither sent nor knowingly skipped, so no later one may be, nor any mark.
     */
    bool has_failed;
    struct err failure;
};

static bool skip_or_fail(struct source *source, const struct fault *fault, const char *topic,
                         struct err *err) {
    char *place = text_printf("a record for topic '%s'", topic);
    bool ok = pipeline_tolerate(source->pipeline, fault, place, err);
    free(place);
    return ok;
}

static bool emit(struct source *source, const klamm_record *theirs, struct err *err) {
    klamm_record record;
    struct record encoded;
    struct fault fault;
    if (!record_copy_in(theirs, &record, err) || !record_check_address(&record, err))
        return false;
    klamm_arena_clear(source->arena);
    if (!pipeline_encode(source->pipeline, &record, source->arena, &encoded, &fault))
        return skip_or_fail(source, &fault, theirs->topic, err);
    if (!record.topic)
        return true;
    if (!record_check_address(&record, err) ||
        !task_topics_use(&source->topics, source->context, record.topic, err))
        return false;
    if (!context_check_kept(source->context, err))
        return false;
    void *receipt = source->class->delivered ? theirs->receipt : NULL;
    if (producer_send(source->producer, record.topic, record.partition, &encoded, receipt, err))
        return true;
    fault = (struct fault){STAGE_KAFKA_PRODUCE, &source->class->base, *err};
    bool is_records_fault = err->code == MESSAGE_TOO_LARGE || err->code == INVALID_TOPIC_EXCEPTION;
    return is_records_fault && producer_check(source->producer, err) &&
           skip_or_fail(source, &fault, record.topic, err);
}

klamm_error *klamm_source_emit(klamm_context *context, const klamm_record *record) {
    struct source *source = context->source;
    if (!source)
        return klamm_fail("klamm_source_emit() is for a source's task");
    source->has_failed = source->has_failed || !emit(source, record, &source->failure);
    return error_unless(!source->has_failed, &source->failure);
}

klamm_error *klamm_source_mark(klamm_context *context, const klamm_value *partition,
                               const klamm_value *offset) {
    struct source *source = context->source;
    if (!source)
        return klamm_fail("klamm_source_mark() is for a source's task");
    if (source->has_failed)
        return error_unless(false, &source->failure);
    struct err err;
    json_t *key = json_of_flat_value(partition, &err);
    json_t *value = key ? json_of_flat_value(offset, &err) : NULL;
    if (!value) {
        json_decref(key);
        return error_unless(false, &err);
    }
    struct buffer text = {0};
    json_append(&text, key, JSON_SORT_KEYS);
    json_object_set_new(source->marks, buffer_text(&text),
                        json_pack("{so so}", "partition", key, "offset", value));
    buffer_free(&text);
    return NULL;
}

static void tell_of_deliveries(struct source *source) {
    if (!source->class->delivered)
        return;
    producer_take_deliveries(source->producer, &source->deliveries);
    for (size_t i = 0; i < source->deliveries.count; i++) {
        const struct delivery *ours = &source->deliveries.items[i];
        klamm_delivery theirs = {ours->receipt, ours->record_offset, ours->partition, ours->offset};
        source->class->delivered(source->context->plugin_state, &theirs);
    }
}

/* Marks that cannot be stored now are kept for the next commit. */
static void store_marks(struct source *source, struct patience patience) {
    klamm_context *context = source->context;
    if (context->is_abandoned)
        return;
    json_t *entries = json_array(), *entry;
    const char *key;
    json_object_foreach(source->marks, key, entry) json_array_append(entries, entry);
    struct err err;
    bool ok = json_array_size(entries) == 0 ||
              source_offsets_write(context->services->offsets, context->unit.connector, entries,
                                   patience, &err);
    json_decref(entries);
    if (!ok) {
        if (!(patience.is_cancelled && *patience.is_cancelled))
            klamm_log(context, KLAMM_WARN, "offsets are not committed: %s", err.message);
        return;
    }
    json_object_clear(source->marks);
    if (source->class->committed)
        source->class->committed(context->plugin_state);
}

/* Nothing could be emitted while brokers take nothing, so this waits for them without limit. */
static bool commit(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    if (!producer_flush(source->producer, INT64_MAX, err))
        return false;
    tell_of_deliveries(source);
    int64_t deadline_ms = deadline_in(context->services->config->offset_flush_timeout_ms);
    store_marks(source, (struct patience){deadline_ms, &context->is_stopping});
    source->commit_due_ms = context_commit_due_ms(context);
    return true;
}

static void commit_for_last_time(struct source *source) {
    klamm_context *context = source->context;
    int64_t deadline_ms = loans_wind_up(context);
    struct err err;
    bool is_delivered = producer_flush(source->producer, deadline_ms, &err);
    tell_of_deliveries(source);
    if (!is_delivered)
        klamm_log(context, KLAMM_WARN, "its last offsets are not committed: %s", err.message);
    else
        store_marks(source, (struct patience){deadline_ms, &context->is_abandoned});
}

static bool poll_once(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    bool ok = error_check_take(source->class->poll(context->plugin_state), err);
    if (source->has_failed) {
        *err = source->failure;
        return false;
    }
    if (ok)
        context_recover(context);
    return ok || context_endure(context, err);
}

static bool take_turn(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    if (context->target != TARGET_STARTED) {
        if (!commit(source, err))
            return false;
        context_report(context, UNIT_PAUSED);
        context_wait(context,
                     json_object_size(source->marks) > 0 ? source->commit_due_ms : INT64_MAX);
        return true;
    }
    context_report(context, UNIT_RUNNING);
    if (clock_now_ms() < context->rest_until_ms)
        context_wait(context, MIN(context->rest_until_ms, source->commit_due_ms));
    else if (!poll_once(source, err))
        return false;
    tell_of_deliveries(source);
    return clock_now_ms() >= source->commit_due_ms ? commit(source, err)
                                                   : producer_check(source->producer, err);
}

void source_run(klamm_context *context, struct err *err) {
    struct source source = {
        .context = context,
        .class = (const klamm_source_class *)context_class(context),
        .pipeline = pipeline_open(context, err),
        .arena = klamm_arena_new(),
        .marks = json_object(),
        .commit_due_ms = context_commit_due_ms(context),
    };
    struct loan *loan = source.pipeline ? loan_open_own(context, ROLE_PRODUCER, NULL, err) : NULL;
    if (loan) {
        source.producer = loan->producer;
        if (pipeline_tolerates_all(source.pipeline))
            producer_drop_refused(source.producer, true);
        context->source = &source;
    }
    if (loan && context_start(context, source.class->start, source.class->stop, err)) {
        while (context_check_running(context, err) && take_turn(&source, err))
            continue;
        commit_for_last_time(&source);
    }
    context->source = NULL;
    context_stop(context, source.class->stop);
    pipeline_close(source.pipeline);
    task_topics_free(&source.topics);
    ARRAY_FREE(&source.deliveries);
    json_decref(source.marks);
    klamm_arena_free(source.arena);
}
