/* admin/operation.h: one call of libklamm, from its arguments to its klamm_error. Each has a client
 * to itself while it lasts, which is what lets threads share a klamm_admin. */
#pragma once

#include "client/group_route.h"

#include <klamm/admin.h>

enum { ADMIN_MAX_ITEMS = 100000 }; /* Names or properties in one call. */

struct klamm_error {
    struct err err;
};

/* The error of one item, which lives in the arena of the item's list. */
const klamm_error *item_error_new(struct arena *arena, const struct err *err);

struct operation {
    klamm_admin *admin;
    struct link link;
    const struct client_config *config;
    struct client *client;
    struct retry retry;
    struct arena arena;
    struct err err;
};

/* Fails the calls that are under way, and all later ones. */
void admin_interrupt(klamm_admin *admin);
/* klamm_admin_describe_cluster(), which without the quorum needs no right and never waits for it.
 */
klamm_error *admin_describe_cluster(klamm_admin *admin, bool wants_quorum,
                                    const klamm_call_options *options, klamm_cluster **cluster);

/* Each of these fills in `operation->err` when it fails. The operation starts zeroed. */

/* Copies the caller's options, which may be null, older or newer, into our zeroed struct. */
MUST_USE bool operation_read_options(struct operation *operation, const void *theirs, void *ours,
                                     size_t our_size);
MUST_USE bool operation_begin(struct operation *operation, klamm_admin *admin, int32_t timeout_ms);
/* Both of those. */
MUST_USE bool operation_begin_call(struct operation *operation, klamm_admin *admin,
                                   const klamm_call_options *options);
/* Releases the client and the arena, and gives the caller's result. */
klamm_error *operation_end(struct operation *operation, bool ok);

MUST_USE static inline bool operation_check_pointer(struct operation *operation, const char *what,
                                                    const void *pointer) {
    return pointer || fail(&operation->err, INVALID_REQUEST, "%s is NULL", what);
}

/* Not null, and short enough for the protocol. */
MUST_USE bool operation_check_text(struct operation *operation, const char *what, const char *text);
MUST_USE bool operation_check_array(struct operation *operation, const char *what,
                                    const void *items, size_t count);
MUST_USE bool operation_check_properties(struct operation *operation,
                                         const klamm_property *properties, size_t count,
                                         bool values_may_be_null);

/* client_metadata(), retried. */
MUST_USE bool operation_metadata(struct operation *operation, const struct text_list *names,
                                 struct metadata_response *metadata);

enum { TO_CONTROLLER = -2 };

struct operation_request {
    struct exchange exchange;
    int32_t broker_id;  /* Or TO_CONTROLLER. */
    bool is_repeatable; /* Sending it twice does no harm. */
    /* Fails with the error in the response, if it holds one. */
    bool (*check)(const void *response, struct err *err);
};

/* Sends the request until it has an answer that will not change. */
MUST_USE bool operation_run(struct operation *operation, struct operation_request *request);
/* The same, to the group's coordinator instead of `broker_id`. */
MUST_USE bool operation_run_for_group(struct operation *operation, struct group_route *route,
                                      struct operation_request *request);
/* Whether a coordinator's answer may differ once it has been found again, or has loaded. */
bool operation_is_coordinator_trouble(int code);
/* As client_check_code(), with our own words where brokers send none. */
MUST_USE bool operation_check_group_code(int code, const char *message, struct err *err);
/* For the `check` of a request that is about one thing. */
MUST_USE bool operation_check_result_count(int32_t count, struct err *err);
int32_t operation_time_left_ms(const struct operation *operation);
