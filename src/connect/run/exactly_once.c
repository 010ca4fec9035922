/* A task's records and the marks that cover them are written in one transaction (KIP-618), so a
 * task that starts from the stored offsets neither skips nor repeats what a reader of committed
 * records sees. Whenever a transaction is lost, the run ends and another starts from those offsets.
 */
#include "client/transaction.h"
#include "connect/run/fencing.h"
#include "connect/run/source_state.h"
#include "connect/setup/delivery.h"
#include "connect/store/fence.h"

#include <inttypes.h>

enum {
    INIT_TIMEOUT_MS = 15000,
    TIMEOUT_MARGIN_MS = 60000,
    /* Receipts are kept until their commit, so a transaction with this many ends early. */
    MAX_RECEIPTS = 1000000,
};

/* Beginning */

static bool open_producer(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    const struct worker_config *worker = context->services->config;
    struct arena arena = {0};
    struct properties properties =
        client_settings_for(worker, &context->spec->properties, context->unit, ROLE_PRODUCER);
    client_settings_make_transactional(&properties, fence_id(worker, context->unit, &arena));
    /* Java's default is no longer than the default interval. */
    int64_t timeout_ms = MIN(add_saturating(source->interval_ms, TIMEOUT_MARGIN_MS), INT32_MAX);
    if (!properties_find(&properties, "transaction.timeout.ms"))
        properties_set(&properties, "transaction.timeout.ms",
                       arena_printf(&arena, "%" PRId64, timeout_ms));
    arena_free(&arena);
    struct loan *loan = loan_open_take(context, ROLE_PRODUCER, properties, NULL, err);
    source->producer = loan ? loan->producer : NULL;
    return loan != NULL;
}

static bool begin(struct source *source, struct err *err) {
    source->committed_count = source->emitted_count;
    source->commit_due_ms = source->interval_ms > 0 ? deadline_in(source->interval_ms) : INT64_MAX;
    return transaction_begin(source->producer, err);
}

static bool take_over(struct source *source, struct err *err) {
    klamm_context *context = source->context;
    enum boundary boundary = delivery_boundary(context->spec);
    source->transactions = boundary == BOUNDARY_CONNECTOR ? KLAMM_TRANSACTIONS_BY_SOURCE
                                                          : KLAMM_TRANSACTIONS_BY_WORKER;
    source->is_promised = delivery_is_promised(context->spec);
    if (boundary == BOUNDARY_INTERVAL)
        source->interval_ms = delivery_interval_ms(context->spec, context->services->config);
    bool ok = fencing_await(context, err) && context_await_touch(context, err) &&
              open_producer(source, err) &&
              transaction_init(source->producer, deadline_in(INIT_TIMEOUT_MS), err) &&
              fencing_confirm(context, err) && begin(source, err);
    source->may_run_again = !ok && transaction_was_taken_away(err);
    return ok;
}

/* Committing */

static bool is_empty(const struct source *source) {
    return source->emitted_count == source->committed_count && json_object_size(source->marks) == 0;
}

/* A source that promises nothing may never mark. */
static bool is_covered(const struct source *source) {
    return !source->is_promised || source->marked_count == source->emitted_count;
}

/* The records go first, since readers of the offsets wait while a transaction is open there. A
 * mark, unlike a record, may never be dropped. */
static bool commit(struct source *source, struct patience patience, struct err *err) {
    struct producer *producer = source->producer;
    if (!context_check_kept(source->context, err) ||
        !producer_flush(producer, patience.deadline_ms, err))
        return false;
    producer_drop_refused(producer, false);
    if (!source_store_marks(source, producer, patience, err))
        return false;
    producer_drop_refused(producer, pipeline_tolerates_all(source->pipeline));
    source_gather_deliveries(source);
    source->has_untold_commit = true;
    return begin(source, err);
}

static bool commit_now(struct source *source, struct err *err) {
    return commit(source, (struct patience){INT64_MAX, &source->context->is_stopping}, err);
}

static void tell_of_commit(struct source *source) {
    source_tell_of_deliveries(source);
    if (source->has_untold_commit && json_object_size(source->marks) == 0 &&
        source->class->committed)
        source->class->committed(source->context->plugin_state);
    source->has_untold_commit = false;
}

static bool is_due(struct source *source) {
    if (source->transactions == KLAMM_TRANSACTIONS_BY_SOURCE)
        return false;
    /* Once the interval is over, there is no time to wake for until there is something to commit.
     */
    if (clock_now_ms() >= source->commit_due_ms ||
        (source->class->delivered &&
         source->emitted_count - source->committed_count >= MAX_RECEIPTS))
        source->commit_due_ms = INT64_MAX;
    return source->commit_due_ms == INT64_MAX && !is_empty(source) && is_covered(source);
}

static bool settle(struct source *source, const struct err *trouble, struct err *err) {
    bool has_unsettled_records =
        source->emitted_count > MAX(source->polled_count, source->committed_count);
    source->polled_count = source->is_promised ? source->marked_count : source->emitted_count;
    if (trouble && has_unsettled_records && (source->is_promised || !err_may_pass(trouble))) {
        source->is_spoiled = true;
        source->may_run_again = err_may_pass(trouble);
        *err = *trouble;
        return false;
    }
    bool ok = is_due(source) ? commit_now(source, err) : producer_check(source->producer, err);
    tell_of_commit(source);
    return ok;
}

static bool may_commit_unasked(const struct source *source) {
    return source->transactions == KLAMM_TRANSACTIONS_BY_WORKER && is_covered(source) &&
           !source->has_failed && !source->is_spoiled;
}

/* A transaction that stayed open would hold readers up, and time out. */
static bool pause_task(struct source *source, struct err *err) {
    if (is_empty(source))
        return true;
    if (!may_commit_unasked(source)) {
        source->may_run_again = true;
        return fail(err, UNKNOWN_SERVER_ERROR, "it was paused within a transaction");
    }
    bool ok = commit_now(source, err);
    tell_of_commit(source);
    return ok;
}

static void finish(struct source *source) {
    klamm_context *context = source->context;
    struct producer *producer = source->producer;
    struct err err;
    bool is_sound = producer_check(producer, &err);
    source->may_run_again |= !is_sound && (transaction_was_taken_away(&err) || err_may_pass(&err));
    int64_t deadline_ms = context->is_stopping
                              ? loans_wind_up(context)
                              : deadline_in(context->services->config->offset_flush_timeout_ms);
    if (is_sound && !is_empty(source) &&
        (may_commit_unasked(source) || transaction_is_committing(producer)) &&
        !commit(source, (struct patience){deadline_ms, &context->is_abandoned}, &err))
        klamm_log(context, KLAMM_WARN, "its last transaction may not be committed: %s",
                  err.message);
    tell_of_commit(source);
    /* If this fails, the next to take the id ends it. */
    (void)!transaction_abort(producer, deadline_ms, &err);
}

const struct guarantee exactly_once = {take_over, settle, pause_task, finish};

/* For plug-ins */

klamm_transactions klamm_source_transactions(const klamm_context *context) {
    return context->source ? context->source->transactions : KLAMM_TRANSACTIONS_NONE;
}

static klamm_error *end_as_asked(klamm_context *context, bool keeps_records) {
    struct source *source = context->source;
    if (klamm_source_transactions(context) != KLAMM_TRANSACTIONS_BY_SOURCE)
        return klamm_fail("a source ends its own transactions only with "
                          "exactly.once.source.support=enabled and transaction.boundary=connector");
    struct err *err = &source->failure;
    if (!source->has_failed && !is_empty(source))
        source->has_failed =
            !((keeps_records || (transaction_abort(source->producer, INT64_MAX, err) &&
                                 transaction_begin(source->producer, err))) &&
              commit_now(source, err));
    return error_unless(!source->has_failed, err);
}

klamm_error *klamm_source_commit(klamm_context *context) { return end_as_asked(context, true); }

klamm_error *klamm_source_abort(klamm_context *context) { return end_as_asked(context, false); }
