/* connect/rest/call.h: one request, as its handler sees it. rest.c listens, routes.c picks the
 * handler, guard.c reads what secures it, forward.c reaches other workers, and the other files are
 * the handlers. */
#pragma once

#include "base/list.h"
#include "connect/json.h"
#include "connect/rest/rest.h"
#include "net/http_service.h"
#include "os/thread.h"

#include <klamm/admin.h>

struct rest_door {
    struct rest *rest;
    struct rest_listener listener;
    struct http_service *service;
};

struct rest {
    const struct worker_config *config;
    struct rest_door doors[MAX_REST_LISTENERS];
    char *worker_id, *local_url;
    struct basic_auth *auth; /* NULL without logins. */
    pthread_mutex_t tls_mutex;
    struct tls_source *tls_to_workers; /* NULL until it is needed. */
    struct rest_subjects subjects;     /* Not to be read until it is serving. */
    atomic_bool is_serving;
    pthread_mutex_t turn; /* Held from a change's checks until it is stored. */
    pthread_mutex_t admins_mutex;
    struct list admin_calls; /* Those with an `admin`, which a stop interrupts. */
};

struct rest_call {
    struct rest *rest;
    const struct rest_listener *listener;
    const struct rest_subjects *subjects;
    const struct services *services;
    const struct http_request *request;
    struct http_response *response;
    struct patience patience;
    struct arena arena;

    const char *name; /* What the path names: a connector, a plug-in or a logger. */
    int32_t task;     /* Or NO_TASK. */
    json_t *body;
    struct config_view view; /* For a change, it is up to date and nothing else can be changing. */
    bool has_turn;
    klamm_admin *admin;
    struct link link;
};

static inline const char *rest_scheme(bool is_https) { return is_https ? "https" : "http"; }

/* Answering. Those that refuse yield false, so that `return refuse(...)` ends a check. */

/* `body` may be NULL. */
void reply_take(struct rest_call *call, int status, json_t *body);
#define refuse(call, status, ...) err_failed((reply_error(call, status, __VA_ARGS__), 0))
PRINTF_LIKE(3, 4) void reply_error(struct rest_call *call, int status, const char *format, ...);
/* With 500, for what the request is not to blame for. */
bool refuse_for(struct rest_call *call, const struct err *err);
/* Sets Location to a connector's. */
void reply_locate(struct rest_call *call, const char *name);

/* Undoes %XX. NULL if one is malformed, or is a zero byte. */
const char *url_decode(const char *text, size_t length, struct arena *arena);
/* Whether the query has NAME=VALUE, with the value in any case. A null value matches any. */
bool call_has_parameter(struct rest_call *call, const char *name, const char *value);
/* Refuses a JSON object that has members other than these, which end with NULL. */
MUST_USE bool call_check_members(struct rest_call *call, const json_t *object,
                                 const char *const *known);
/* The connector that the path names. If there is none, refuses with PREFIX NAME SUFFIX. */
const struct connector *call_connector(struct rest_call *call, const char *prefix,
                                       const char *suffix);

/* Gives a rest_call its one admin client. */
klamm_admin *call_open_admin(void *context, const struct properties *properties, struct err *err);

/* Lets other changes go on. In a standalone worker it then waits a little for this one to take
 * effect, as Kafka's does. The view is renewed. */
void call_end_change(struct rest_call *call, const char *connector);

/* forward.c */

/* In a distributed worker: waits out a rebalance, or refuses. */
MUST_USE bool call_await_group(struct rest_call *call, int64_t config_position,
                               struct standing *standing);
/* Answers with what that worker does. */
void call_forward(struct rest_call *call, struct worker_address worker, bool may_forward_again);

/* guard.c. All three read files, and fail with INVALID_CONFIG. The first two give NULL where the
 * settings ask for none. */
MUST_USE bool guard_open_auth(const struct worker_config *config, struct basic_auth **auth,
                              struct err *err);
MUST_USE bool guard_open_tls(const struct worker_config *config,
                             const struct rest_listener *listener, struct tls_source **source,
                             struct err *err);
/* It is borrowed. */
MUST_USE struct tls_source *guard_tls_to_workers(struct rest *rest, struct err *err);

/* routes.c */
void call_dispatch(struct rest_call *call);

/* views.c: the JSON of a connector. The second is NULL if it has no status yet. */
json_t *connector_info(const struct services *services, const struct connector *connector);
json_t *connector_status(const struct services *services, const struct connector *connector);

/* The handlers. */
#define ROUTE(method, path, handler, flags) void rest_##handler(struct rest_call *call);
#include "connect/rest/routes.def"
#undef ROUTE
