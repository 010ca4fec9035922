/* A commit waits until all that was emitted has been delivered, and only then stores the marks, so
 * a task that starts from them skips nothing. */
#include "connect/run/source_state.h"

static bool open_producer(struct source *source, struct err *err) {
    struct loan *loan = loan_open_own(source->context, ROLE_PRODUCER, NULL, err);
    source->producer = loan ? loan->producer : NULL;
    source->commit_due_ms = context_commit_due_ms(source->context);
    return loan != NULL;
}

static void tell_of_deliveries(struct source *source) {
    source_gather_deliveries(source);
    source_tell_of_deliveries(source);
}

/* Marks that cannot be stored now are kept for the next commit. Those of a task that may have a
 * successor could be behind that one's. */
static void store_marks(struct source *source, struct patience patience) {
    klamm_context *context = source->context;
    if (context->is_abandoned || !context_is_in_touch(context))
        return;
    patience.deadline_ms = MIN(patience.deadline_ms, *context->services->session_end_ms);
    struct err err;
    if (!source_store_marks(source, NULL, patience, &err)) {
        if (!*patience.is_cancelled)
            klamm_log(context, KLAMM_WARN, "offsets are not committed: %s", err.message);
    } else if (source->class->committed) {
        source->class->committed(context->plugin_state);
    }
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

static bool settle(struct source *source, const struct err *trouble, struct err *err) {
    tell_of_deliveries(source);
    if (trouble && !err_may_pass(trouble))
        return true; /* The task is ending, with that as its cause. */
    return clock_now_ms() >= source->commit_due_ms ? commit(source, err)
                                                   : producer_check(source->producer, err);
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

const struct guarantee at_least_once = {open_producer, settle, commit, commit_for_last_time};
