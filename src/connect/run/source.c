/* Runs a source task: polls it, sends what it emits, and keeps its marks. */
#include "base/text.h"
#include "client/deadline.h"
#include "connect/run/records.h"
#include "connect/run/source_state.h"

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
    source->emitted_count++;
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
    source->marked_count = source->emitted_count;
    return NULL;
}

bool source_store_marks(struct source *source, struct producer *transaction,
                        struct patience patience, struct err *err) {
    json_t *entries = json_array(), *entry;
    const char *key;
    json_object_foreach(source->marks, key, entry) json_array_append(entries, entry);
    bool ok =
        (json_array_size(entries) == 0 && !transaction) ||
        connector_offsets_write(source->context->offsets, entries, transaction, patience, err);
    json_decref(entries);
    if (ok)
        json_object_clear(source->marks);
    return ok;
}

void source_gather_deliveries(struct source *source) {
    if (!source->class->delivered)
        return;
    if (source->deliveries.count == 0) {
        producer_take_deliveries(source->producer, &source->deliveries);
        return;
    }
    delivery_array more = {0};
    producer_take_deliveries(source->producer, &more);
    for (size_t i = 0; i < more.count; i++)
        ARRAY_PUSH(&source->deliveries, more.items[i]);
    ARRAY_FREE(&more);
}

void source_tell_of_deliveries(struct source *source) {
    for (size_t i = 0; i < source->deliveries.count; i++) {
        const struct delivery *ours = &source->deliveries.items[i];
        klamm_delivery theirs = {ours->receipt, ours->record_offset, ours->partition, ours->offset};
        source->class->delivered(source->context->plugin_state, &theirs);
    }
    source->deliveries.count = 0;
}

static bool poll_once(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    struct err trouble;
    bool ok = error_check_take(source->class->poll(context->plugin_state), &trouble);
    if (source->has_failed) {
        *err = source->failure;
        return false;
    }
    if (!source->guarantee->settle(source, ok ? NULL : &trouble, err))
        return false;
    if (ok)
        context_recover(context);
    else
        *err = trouble;
    return ok || context_endure(context, err);
}

static bool take_turn(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    if (context->target != TARGET_STARTED) {
        if (!source->guarantee->pause(source, err))
            return false;
        context_report(context, UNIT_PAUSED);
        context_wait(context,
                     json_object_size(source->marks) > 0 ? source->commit_due_ms : INT64_MAX);
        return true;
    }
    if (!context_is_in_touch(context)) {
        context_wait(context, deadline_in(TOUCH_CHECK_MS));
    } else {
        context_report(context, UNIT_RUNNING);
        if (clock_now_ms() >= context->rest_until_ms)
            return poll_once(source, err);
        context_wait(context, MIN(context->rest_until_ms, source->commit_due_ms));
    }
    return source->guarantee->settle(source, NULL, err);
}

static bool open_source(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    if (!(source->pipeline = pipeline_open(context, err)))
        return false;
    if (!context_open_offsets(context, err) || !source->guarantee->open(source, err)) {
        source->may_run_again |= err_may_pass(err);
        return false;
    }
    producer_drop_refused(source->producer, pipeline_tolerates_all(source->pipeline));
    context->source = source;
    return context_start(context, source->class->start, source->class->stop, err);
}

/* Returns whether to run it again. */
static bool run_once(klamm_context *context, struct err *err) {
    bool is_transactional = context->services->config->exactly_once == EXACTLY_ONCE_ENABLED;
    struct source source = {
        .context = context,
        .class = (const klamm_source_class *)context_class(context),
        .guarantee = is_transactional ? &exactly_once : &at_least_once,
        .arena = klamm_arena_new(),
        .marks = json_object(),
    };
    if (open_source(&source, err)) {
        while (context_check_running(context, err) && take_turn(&source, err))
            continue;
        source.guarantee->finish(&source);
    }
    context->source = NULL;
    context_stop(context, source.class->stop);
    pipeline_close(source.pipeline);
    task_topics_free(&source.topics);
    loans_close(context, ALL_LOANS);
    ARRAY_FREE(&source.deliveries);
    json_decref(source.marks);
    klamm_arena_free(source.arena);
    return source.may_run_again;
}

/* A task that has been fenced is told by its group whether that was by its successor. */
void source_run(klamm_context *context, struct err *err) {
    while (run_once(context, err) && context_await_touch(context, err)) {
        err->code = PLUGIN_FAILED_FOR_NOW;
        if (!(context->target == TARGET_STARTED ? context_back_off : context_prepare)(context, err))
            return;
    }
}
