/* connect/run/loan.h: a client that belongs to a runner, so that stopping the runner ends the
 * client's waits. It is the worker's own, or lent to the plug-in. Threads: the runner's. */
#pragma once

#include "client/consumer.h"
#include "client/producer.h"
#include "connect/run/context.h"
#include "connect/setup/client_settings.h"

struct loan {
    struct link link;
    klamm_context *context;
    bool is_plugins;
    struct client_config config;
    struct arena arena; /* It goes with the loan. */
    klamm_admin *admin; /* Only one of these three is set. */
    struct consumer *consumer;
    struct producer *producer;
};

/* Opens the client for the role, with properties that it frees. `options` are for a consumer. */
MUST_USE struct loan *loan_open_take(klamm_context *context, enum client_role role,
                                     struct properties properties,
                                     const struct consumer_options *options, struct err *err);
/* The same, with the worker's and the connector's settings for that role. */
MUST_USE struct loan *loan_open_own(klamm_context *context, enum client_role role,
                                    const struct consumer_options *options, struct err *err);
/* Takes NULL. */
void loan_close(struct loan *loan);

enum which_loans { PLUGINS_LOANS, ALL_LOANS };
void loans_close(klamm_context *context, enum which_loans which);
/* Lets the worker's own clients wait again, whether or not a stop is asked for, for a last commit.
 * Gives the deadline for that. */
int64_t loans_wind_up(klamm_context *context);

/* These two are for the herder's thread, with the context's mutex. */
void loans_interrupt(klamm_context *context);
void loans_wake(klamm_context *context);
