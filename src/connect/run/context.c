#include "connect/run/context.h"

#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "connect/run/loan.h"
#include "connect/sdk/arena.h"

#include <sys/eventfd.h>

enum {
    FIRST_BACKOFF_MS = 100,
    LONGEST_BACKOFF_MS = 5000,
    WARNING_INTERVAL_MS = 60000,
    SHORTEST_COMMIT_INTERVAL_MS = 10,
};

/* For plug-ins */

const char *klamm_context_name(const klamm_context *context) { return context->unit.connector; }

int32_t klamm_context_task(const klamm_context *context) { return context->unit.task; }

bool klamm_context_is_stopping(const klamm_context *context) { return context->is_stopping; }

void klamm_context_rest(klamm_context *context, int64_t duration_ms) {
    context->rest_until_ms = deadline_in(duration_ms);
}

int klamm_context_stop_fd(klamm_context *context) {
    mutex_lock(&context->mutex);
    if (context->stop_fd < 0)
        context->stop_fd = eventfd(context->is_stopping, EFD_CLOEXEC | EFD_NONBLOCK);
    int fd = context->stop_fd;
    mutex_unlock(&context->mutex);
    return fd;
}

void klamm_log(const klamm_context *context, klamm_level level, const char *format, ...) {
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    if (context->spec)
        spec_hide_secrets(context->spec, &text);
    enum logger_level ours = (enum logger_level)MIN((unsigned)level, LOGGER_ERROR);
    logger_write(ours, "%s: %s", context->title, buffer_text(&text));
    buffer_free(&text);
}

static klamm_admin *lend_admin(void *context, const struct properties *properties,
                               struct err *err) {
    struct loan *loan = loan_open_take(context, ROLE_ADMIN, properties_copy(properties), NULL, err);
    return loan ? loan->admin : NULL;
}

bool context_open_offsets(klamm_context *context, struct err *err) {
    if (context->offsets)
        return true;
    const struct link *last_loan = context->loans.last;
    context->offsets = connector_offsets_open(context->services, context->spec,
                                              context->unit.connector, lend_admin, context, err);
    if (context->loans.last != last_loan)
        loan_close(LIST_ITEM(context->loans.last, struct loan, link));
    return context->offsets != NULL;
}

static bool refresh_offsets(klamm_context *context, struct err *err) {
    struct patience patience = {INT64_MAX, &context->is_stopping};
    context->has_fresh_offsets =
        context->has_fresh_offsets || (context_open_offsets(context, err) &&
                                       connector_offsets_catch_up(context->offsets, patience, err));
    return context->has_fresh_offsets;
}

klamm_error *klamm_source_offset(klamm_context *context, const klamm_value *partition,
                                 klamm_arena *arena, klamm_value *offset) {
    *offset = (klamm_value){0};
    struct err err;
    json_t *key = json_of_flat_value(partition, &err), *stored = NULL;
    bool ok = key && refresh_offsets(context, &err);
    if (ok) {
        stored = connector_offsets_get(context->offsets, key);
        ok = json_to_flat_value(stored, &arena->arena, offset, &err) ||
             err_prefix(&err, "the stored offset of %s", json_text(key, 0, &arena->arena));
    }
    json_decref(stored);
    json_decref(key);
    return error_unless(ok, &err);
}

/* Waiting */

bool context_check_running(const klamm_context *context, struct err *err) {
    return !context->is_stopping || fail(err, UNKNOWN_SERVER_ERROR, "it is being stopped");
}

bool context_check_kept(const klamm_context *context, struct err *err) {
    return !context->is_abandoned || fail(err, UNKNOWN_SERVER_ERROR, "it has been left behind");
}

bool context_is_in_touch(klamm_context *context) {
    bool is_held = clock_now_ms() >= *context->services->session_end_ms;
    if (is_held != context->is_held && !context->is_stopping)
        klamm_log(context, is_held ? KLAMM_WARN : KLAMM_INFO, "%s",
                  is_held ? "held, since the worker has not heard from its group within "
                            "session.timeout.ms"
                          : "going on, since the worker has heard from its group");
    context->is_held = is_held;
    return !is_held;
}

bool context_await_touch(klamm_context *context, struct err *err) {
    while (!context->is_stopping && !context_is_in_touch(context))
        context_wait(context, deadline_in(TOUCH_CHECK_MS));
    return context_check_running(context, err);
}

void context_wait(klamm_context *context, int64_t deadline_ms) {
    mutex_lock(&context->mutex);
    while (!context->has_news && !context->is_stopping &&
           condition_wait(&context->changed, &context->mutex, deadline_ms))
        continue;
    context->has_news = false;
    mutex_unlock(&context->mutex);
}

int64_t context_commit_due_ms(const klamm_context *context) {
    return deadline_in(
        MAX(context->services->config->offset_flush_interval_ms, SHORTEST_COMMIT_INTERVAL_MS));
}

/* Statuses */

static void record_status(klamm_context *context, enum unit_state state, const char *trace) {
    struct buffer text = {0};
    if (trace)
        buffer_printf(&text, "%s", trace);
    if (trace && context->spec)
        spec_hide_secrets(context->spec, &text);
    struct status status = {
        .unit = context->unit,
        .state = state,
        .worker_id = context->services->worker_id,
        .generation = context->generation,
        .trace = trace ? buffer_text(&text) : NULL,
        .version = context->spec ? context_class(context)->version : NULL,
    };
    if (!context->is_abandoned)
        status_store_put(context->services->statuses, &status);
    buffer_free(&text);
    mutex_lock(&context->mutex);
    context->progress.state = state;
    mutex_unlock(&context->mutex);
    context->listener.changed(context->listener.context);
}

/* Only this thread changes the state, so it may read that without the mutex. */
void context_report(klamm_context *context, enum unit_state state) {
    if (context->progress.state == state)
        return;
    klamm_log(context, KLAMM_INFO, "%s", unit_state_name(state));
    context->trouble_count = 0;
    record_status(context, state, NULL);
}

void context_report_failure(klamm_context *context, const char *cause) {
    klamm_log(context, KLAMM_ERROR, "FAILED: %s", cause);
    record_status(context, UNIT_FAILED, cause);
}

bool context_endure(klamm_context *context, const struct err *err) {
    if (!err_may_pass(err) || context->is_stopping)
        return false;
    if (context->trouble_count == 0 || clock_now_ms() >= context->warning_due_ms) {
        context->warning_due_ms = deadline_in(WARNING_INTERVAL_MS);
        char *trace = text_printf("Still trying: %s", err->message);
        klamm_log(context, KLAMM_WARN, "%s", trace);
        record_status(context, UNIT_RUNNING, trace);
        free(trace);
    }
    int64_t backoff_ms = (int64_t)FIRST_BACKOFF_MS << context->trouble_count;
    context->trouble_count += backoff_ms < LONGEST_BACKOFF_MS;
    context->rest_until_ms = deadline_in(MIN(backoff_ms, LONGEST_BACKOFF_MS));
    return true;
}

void context_recover(klamm_context *context) {
    if (context->trouble_count == 0)
        return;
    context->trouble_count = 0;
    klamm_log(context, KLAMM_INFO, "the trouble has passed");
    record_status(context, UNIT_RUNNING, NULL);
}

bool context_back_off(klamm_context *context, struct err *err) {
    if (!context_endure(context, err))
        return false;
    context_wait(context, context->rest_until_ms);
    return context_check_running(context, err);
}

/* Starting and stopping */

/* A task that a JVM worker planned may have none of its connector's settings. */
static bool read_spec(klamm_context *context, struct err *err) {
    const struct properties *own = &context->settings->properties;
    struct properties typed = {0};
    if (!properties_find(own, "connector.class"))
        typed = properties_copy(&context->connector_settings->properties);
    properties_add_under(&typed, own, "");
    context->spec = spec_new(context->services->config, context->services->classes, &typed, err);
    properties_free(&typed);
    if (!context->spec)
        return false;
    struct buffer complaints = {0};
    buffer_printf(&complaints, "The configuration is invalid:");
    bool ok = spec_print_complaints(context->spec, &complaints) == 0 ||
              fail(err, INVALID_CONFIG, "%s", buffer_text(&complaints));
    buffer_free(&complaints);
    return ok;
}

bool context_prepare(klamm_context *context, struct err *err) {
    for (enum target_state target; (target = context->target) != TARGET_STARTED;) {
        if (!context_check_running(context, err))
            return false;
        bool is_stopped = target == TARGET_STOPPED && context->unit.task == NO_TASK;
        context_report(context, is_stopped ? UNIT_STOPPED : UNIT_PAUSED);
        context_wait(context, INT64_MAX);
    }
    return context_check_running(context, err) && (context->spec || read_spec(context, err));
}

bool context_start(klamm_context *context, plugin_start *start, void (*stop)(void *),
                   struct err *err) {
    while (context_prepare(context, err)) {
        context->has_fresh_offsets = false;
        context->rest_until_ms = context->unit.task == NO_TASK ? INT64_MAX : 0;
        bool ok =
            !start ||
            error_check_take(start(context, context->spec->connector, &context->plugin_state), err);
        context->is_started = ok || context->plugin_state;
        if (ok) {
            context_recover(context);
            return true;
        }
        context_stop(context, stop);
        if (!context_back_off(context, err))
            break;
    }
    return false;
}

void context_stop(klamm_context *context, void (*stop)(void *)) {
    if (context->is_started && stop)
        stop(context->plugin_state);
    context->is_started = false;
    context->plugin_state = NULL;
    loans_close(context, PLUGINS_LOANS);
}
