#include "connect/run/loan.h"

#include "admin/operation.h"
#include "client/deadline.h"
#include "connect/topic_creation.h"

static void set_interrupted(const struct loan *loan, bool is_interrupted) {
    if (loan->consumer)
        consumer_interrupt(loan->consumer, is_interrupted);
    if (loan->producer)
        producer_interrupt(loan->producer, is_interrupted);
    if (loan->admin && is_interrupted)
        admin_interrupt(loan->admin);
}

static bool open_client(struct loan *loan, enum client_role role,
                        const struct properties *properties, const struct consumer_options *options,
                        struct err *err) {
    if (role == ROLE_ADMIN)
        return (loan->admin = admin_of_properties(properties, err)) != NULL;
    if (!client_config_parse(properties, &loan->arena, &loan->config, err))
        return false;
    loan->config.is_patient = true;
    loan->config.enable_auto_commit = false; /* That would commit what a sink has not flushed. */
    if (role == ROLE_CONSUMER)
        loan->consumer = consumer_open(&loan->config, options);
    else
        loan->producer = producer_open(&loan->config);
    return true;
}

struct loan *loan_open_take(klamm_context *context, enum client_role role,
                            struct properties properties, const struct consumer_options *options,
                            struct err *err) {
    struct loan *loan = NEW(struct loan);
    loan->context = context;
    bool ok = open_client(loan, role, &properties, options, err);
    properties_free(&properties);
    mutex_lock(&context->mutex);
    list_append(&context->loans, &loan->link);
    if (context->is_stopping)
        set_interrupted(loan, true);
    mutex_unlock(&context->mutex);
    if (!ok)
        loan_close(loan);
    return ok ? loan : NULL;
}

struct loan *loan_open_own(klamm_context *context, enum client_role role,
                           const struct consumer_options *options, struct err *err) {
    return loan_open_take(context, role,
                          client_settings_for(context->services->config, &context->spec->properties,
                                              context->unit, role),
                          options, err);
}

void loan_close(struct loan *loan) {
    if (!loan)
        return;
    mutex_lock(&loan->context->mutex);
    list_remove(&loan->context->loans, &loan->link);
    mutex_unlock(&loan->context->mutex);
    klamm_admin_close(loan->admin);
    consumer_close(loan->consumer);
    producer_close(loan->producer);
    arena_free(&loan->arena);
    free(loan);
}

/* Only this thread changes the list, so it may read that without the mutex. */
void loans_close(klamm_context *context, enum which_loans which) {
    LIST_EACH(&context->loans, struct loan, loan, link) {
        if (which == ALL_LOANS || loan->is_plugins)
            loan_close(loan);
    }
}

int64_t loans_wind_up(klamm_context *context) {
    mutex_lock(&context->mutex);
    context->is_winding_up = true;
    LIST_EACH(&context->loans, struct loan, loan, link) {
        if (!loan->is_plugins && !context->is_abandoned)
            set_interrupted(loan, false);
    }
    mutex_unlock(&context->mutex);
    return deadline_in(context->services->config->offset_flush_timeout_ms);
}

void loans_interrupt(klamm_context *context) {
    LIST_EACH(&context->loans, struct loan, loan, link) {
        if (!context->is_winding_up || context->is_abandoned)
            set_interrupted(loan, true);
        if (context->is_abandoned && loan->consumer)
            consumer_fall_silent(loan->consumer);
    }
}

void loans_wake(klamm_context *context) {
    LIST_EACH(&context->loans, struct loan, loan, link) {
        if (loan->consumer)
            consumer_wake(loan->consumer);
    }
}
