/* Runs a sink task. A record is confirmed to the consumer once it has been put or skipped, and
 * offsets are committed only after the plug-in and the dead letters have been flushed. */
#include "base/text.h"
#include "client/deadline.h"
#include "connect/run/dead_letters.h"
#include "connect/run/task_topics.h"

#include <inttypes.h>

enum { DEFAULT_PUT_SIZE = 500, MAX_PUT_SIZE = 100000 };

struct sink_record {
    klamm_record record;
    const struct record *original;
};

struct sink {
    klamm_context *context;
    const klamm_sink_class *class;
    struct pipeline *pipeline;
    klamm_pattern *pattern;
    struct loan *loan; /* Of the consumer. */
    struct dead_letters dead_letters;
    struct task_topics topics;
    int64_t commit_due_ms;
    bool needs_flush;
    bool is_spoilt; /* The plug-in has failed, and may have lost what it had not flushed. */

    struct consumed consumed;
    size_t put_size, count; /* The most records for one put, and those of this one. */
    struct sink_record *records;
    const klamm_record **pointers;
    klamm_arena *arena;
};

enum call_result {
    CALL_DONE,
    CALL_FAILED,
    CALL_OVERTAKEN, /* By a rebalance, after which what is uncommitted is read again. */
};

static bool skip_or_fail(struct sink *sink, const struct record *original,
                         const struct fault *fault, struct err *err) {
    char *place = text_printf("offset %" PRId64 " of %s-%d", original->offset, sink->consumed.topic,
                              sink->consumed.partition);
    bool ok = dead_letters_send(&sink->dead_letters, &sink->consumed, original, fault, err) &&
              pipeline_tolerate(sink->pipeline, fault, place, err);
    free(place);
    return ok;
}

klamm_error *klamm_sink_reject(klamm_context *context, const klamm_record *record,
                               klamm_error *cause) {
    struct sink *sink = context->sink;
    struct fault fault = {STAGE_TASK_PUT, sink ? &sink->class->base : NULL};
    if (error_check_take(cause, &fault.err))
        err_set(&fault.err, PLUGIN_FAILED, "the sink rejected it");
    size_t index =
        sink ? ((uintptr_t)record - (uintptr_t)sink->records) / sizeof(*sink->records) : 0;
    if (!sink || index >= sink->count || &sink->records[index].record != record)
        return klamm_fail("klamm_sink_reject() is for a record that `put` has just been given");
    struct err err;
    return error_unless(skip_or_fail(sink, sink->records[index].original, &fault, &err), &err);
}

/* Waits no longer than lets it keep its place in the group. */
static int64_t keep_alive_ms(const struct sink *sink) {
    return deadline_in(MIN(sink->loan->config.max_poll_interval_ms / 3 + 1,
                           sink->loan->config.heartbeat_interval_ms));
}

/* Calls the plug-in until it succeeds, through any pause. */
static enum call_result persist(struct sink *sink, klamm_error *(*call)(struct sink *),
                                struct err *err) {
    klamm_context *context = sink->context;
    while (!error_check_take(call(sink), err)) {
        if (!context_endure(context, err)) {
            sink->is_spoilt = true;
            return CALL_FAILED;
        }
        do {
            bool is_paused = context->target != TARGET_STARTED;
            context_report(context, is_paused ? UNIT_PAUSED : UNIT_RUNNING);
            context_wait(context,
                         MIN(is_paused ? INT64_MAX : context->rest_until_ms, keep_alive_ms(sink)));
            if (!context_check_running(context, err))
                return CALL_FAILED;
            if (consumer_is_awaited(sink->loan->consumer))
                return CALL_OVERTAKEN;
        } while (context->target != TARGET_STARTED || clock_now_ms() < context->rest_until_ms);
    }
    context_recover(context);
    return CALL_DONE;
}

static klamm_error *call_put(struct sink *sink) {
    sink->needs_flush = sink->class->flush != NULL;
    return sink->class->put(sink->context->plugin_state, sink->pointers, sink->count);
}

static klamm_error *call_flush(struct sink *sink) {
    klamm_error *error = sink->needs_flush ? sink->class->flush(sink->context->plugin_state) : NULL;
    sink->needs_flush = error != NULL;
    return error;
}

/* Readies the records for one put, from `*next` on. It stops before one that fails the task. */
static bool convert(struct sink *sink, size_t *next, struct err *err) {
    const struct consumed *consumed = &sink->consumed;
    klamm_arena_clear(sink->arena);
    sink->count = 0;
    for (size_t end = MIN(*next + sink->put_size, consumed->count); *next < end; ++*next) {
        struct sink_record *slot = &sink->records[sink->count];
        *slot = (struct sink_record){{sizeof(klamm_record), consumed->partition, consumed->topic},
                                     &consumed->records[*next]};
        struct fault fault;
        if (pipeline_decode(sink->pipeline, slot->original, sink->arena, &slot->record, &fault))
            sink->count += slot->record.topic != NULL;
        else if (!skip_or_fail(sink, slot->original, &fault, err))
            return false;
    }
    return true;
}

static bool deliver(struct sink *sink, struct err *err) {
    klamm_context *context = sink->context;
    if (!task_topics_use(&sink->topics, context, sink->consumed.topic, err))
        return false;
    for (size_t next = 0; next < sink->consumed.count && !context->is_stopping;) {
        struct err bad_record;
        bool is_whole = convert(sink, &next, &bad_record);
        enum call_result result = sink->count > 0 ? persist(sink, call_put, err) : CALL_DONE;
        sink->count = 0;
        if (result != CALL_DONE)
            return result == CALL_OVERTAKEN;
        consumer_confirm(sink->loan->consumer, next);
        if (!is_whole) {
            *err = bad_record;
            return false;
        }
        if (consumer_is_awaited(sink->loan->consumer))
            break;
    }
    return true;
}

/* Offsets that the group does not take now are in the next commit, or are read again. */
static void commit_offsets(struct sink *sink, int64_t deadline_ms) {
    struct consumer *consumer = sink->loan->consumer;
    struct err err;
    if (!sink->context->is_abandoned && !consumer_commit(consumer, deadline_ms, &err) &&
        !consumer_is_overtaken(consumer, &err) &&
        (!sink->context->is_stopping || sink->context->is_winding_up))
        klamm_log(sink->context, KLAMM_WARN, "offsets are not committed: %s", err.message);
}

static bool commit(struct sink *sink, struct err *err) {
    klamm_context *context = sink->context;
    enum call_result result = sink->needs_flush ? persist(sink, call_flush, err) : CALL_DONE;
    if (result == CALL_FAILED || !dead_letters_flush(&sink->dead_letters, INT64_MAX, err))
        return false;
    if (result == CALL_DONE)
        commit_offsets(sink, deadline_in(context->services->config->offset_flush_timeout_ms));
    sink->commit_due_ms = context_commit_due_ms(context);
    return true;
}

static void commit_for_last_time(struct sink *sink) {
    int64_t deadline_ms = loans_wind_up(sink->context);
    struct err err;
    if (!dead_letters_flush(&sink->dead_letters, deadline_ms, &err) ||
        (!sink->is_spoilt && !error_check_take(call_flush(sink), &err)))
        klamm_log(sink->context, KLAMM_WARN, "its last offsets are not committed: %s", err.message);
    else if (!sink->needs_flush)
        commit_offsets(sink, deadline_ms);
}

static bool take_turn(struct sink *sink, struct err *err) {
    klamm_context *context = sink->context;
    struct consumer *consumer = sink->loan->consumer;
    bool is_paused = context->target != TARGET_STARTED;
    if (is_paused && context->progress.state != UNIT_PAUSED && !commit(sink, err))
        return false;
    context_report(context, is_paused ? UNIT_PAUSED : UNIT_RUNNING);
    consumer_pause(consumer, is_paused);
    int64_t until_ms = MIN(sink->commit_due_ms, keep_alive_ms(sink));
    if (!consumer_poll(consumer, until_ms - clock_now_ms(), &sink->consumed, err) ||
        (sink->consumed.count > 0 && !deliver(sink, err)))
        return false;
    return (!sink->consumed.will_rebalance && clock_now_ms() < sink->commit_due_ms) ||
           commit(sink, err);
}

static bool matches(const void *pattern, const char *topic) {
    return klamm_pattern_matches(pattern, topic);
}

static bool read_put_size(struct sink *sink, struct err *err) {
    klamm_context *context = sink->context;
    struct properties all = client_settings_for(
        context->services->config, &context->spec->properties, context->unit, ROLE_CONSUMER);
    const struct property *given = properties_find(&all, "max.poll.records");
    int32_t size = DEFAULT_PUT_SIZE;
    bool ok = !given || (text_to_i32(given->value, &size) && size > 0) ||
              setting_reject(given, err, "a whole number from 1 up");
    properties_free(&all);
    sink->put_size = (size_t)MIN(MAX(size, 1), MAX_PUT_SIZE);
    return ok;
}

static bool open_consumer(struct sink *sink, struct err *err) {
    const klamm_config *common = sink->context->spec->common;
    const char *regex = klamm_config_text(common, "topics.regex");
    if (!read_put_size(sink, err) ||
        (*regex && !error_check_take(klamm_pattern_new(&regex, 1, &sink->pattern), err)))
        return false;
    sink->records = NEW_ARRAY(struct sink_record, sink->put_size);
    sink->pointers = NEW_ARRAY(const klamm_record *, sink->put_size);
    for (size_t i = 0; i < sink->put_size; i++)
        sink->pointers[i] = &sink->records[i].record;
    struct arena arena = {0};
    struct consumer_options options = {config_list(common, "topics", &arena),
                                       sink->pattern ? matches : NULL, sink->pattern};
    sink->loan = loan_open_own(sink->context, ROLE_CONSUMER, &options, err);
    arena_free(&arena);
    return sink->loan != NULL;
}

void sink_run(klamm_context *context, struct err *err) {
    struct sink sink = {
        .context = context,
        .class = (const klamm_sink_class *)context_class(context),
        .pipeline = pipeline_open(context, err),
        .arena = klamm_arena_new(),
        .commit_due_ms = context_commit_due_ms(context),
    };
    context->sink = &sink;
    if (sink.pipeline && dead_letters_open(&sink.dead_letters, context, err) &&
        context_start(context, sink.class->start, sink.class->stop, err) &&
        open_consumer(&sink, err)) {
        while (context_check_running(context, err) && take_turn(&sink, err))
            continue;
        commit_for_last_time(&sink);
    }
    context_stop(context, sink.class->stop);
    context->sink = NULL;
    loan_close(sink.loan);
    klamm_pattern_free(sink.pattern);
    pipeline_close(sink.pipeline);
    task_topics_free(&sink.topics);
    klamm_arena_free(sink.arena);
    free(sink.records);
    free((void *)sink.pointers);
}
