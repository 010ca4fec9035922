/* server/request.h: one request, from its decoding to its reply. Its handler must end it exactly
 * once, now or later, even if the connection has gone meanwhile. Until then the arena and the
 * decoded request last, and the connection starts no other (but see `streams` in server/api.h).
 * Threads: its shard's loop. Others may read the decoded request and the fields that never change.
 */
#pragma once

#include "access/authorize.h"
#include "server/shard.h"
#include "server/view.h"

#define ANONYMOUS_PRINCIPAL "User:ANONYMOUS"

/* The version of a step of SASL that came with no header, and whose answer has none. */
enum { BARE_VERSION = -1 };

struct request {
    struct arena *arena;
    struct shard *shard;
    const struct api *api;
    int version;
    const char *client_id; /* Empty if the client sent none. */
    struct principal principal;
    const struct listener_config *listener;
    int32_t size_bytes;
    bool is_exempt; /* From quotas, as a handler says of what a node has asked. */

    /* A handler that parks may set these. It is called, maybe often, once the client has hung
     * up, and again when the connection closes, as it does when the node stops. A client that has
     * closed only its sending half `may_hear` a reply. It must leave ending the request for later.
     */
    void (*hurry)(void *context, bool may_hear);
    void *hurry_context;
    bool yields; /* It is hurried too as soon as another request waits behind it. */
    /* No request starts behind it, even of an API that streams, until request_let_pass(). */
    bool bars_way;

    /* The rest is the server's. */
    struct peer *peer;
    struct link link;
    int64_t began_us; /* That of the loop's turn in which it was started. */
    int32_t correlation_id;
    int32_t unfinished_parts;
    int32_t throttle_ms;
    const void *response;
    bool has_ended;
    struct arena own_arena;
};

/* The metadata and partitions as of now. What is found in it lasts until control returns to the
 * loop, so a reply that is sent at once may borrow from it. */
static inline const struct view *request_view(const struct request *req) {
    return req->shard->view;
}

/* The same, kept for as long as the request. */
static inline const struct view *request_hold_view(struct request *req) {
    arena_hold(req->arena, shared_ref(request_view(req)));
    return request_view(req);
}

static inline struct access request_access(const struct request *req) {
    return (struct access){request_view(req)->config, &request_view(req)->image, &req->principal};
}

/* For a question whose "no" refuses nothing, as when it only leaves something out of a list. */
static inline bool request_is_allowed(const struct request *req, enum acl_operation operation,
                                      struct resource resource) {
    return access_allows(request_access(req), operation, resource);
}

/* Logs a denial, and fails with the resource's own AUTHORIZATION_FAILED code. */
MUST_USE static inline bool request_authorize(const struct request *req,
                                              enum acl_operation operation,
                                              struct resource resource, struct err *err) {
    if (request_is_allowed(req, operation, resource))
        return true;
    shard_deny(req->shard,
               &(struct denial){request_access(req), operation, resource, req->api->name}, err);
    return false;
}

/* For a reply. Of the cluster, they are told only to those who may describe it. */
static inline int32_t request_authorized_operations(const struct request *req,
                                                    struct resource resource) {
    int32_t operations = access_operations(request_access(req), resource);
    return resource.type != RESOURCE_CLUSTER || (operations & (1 << ACL_DESCRIBE)) ? operations : 0;
}

void request_let_pass(struct request *req);
/* Has the connection start nothing for that long, and the reply say so. 0 does nothing. */
void request_throttle(struct request *req, int32_t delay_ms);

struct request *request_new(struct shard *shard);
void request_free(struct request *req);

/* Each of these three ends the request, which must not be touched afterwards. None starts another
 * request before control has returned to the loop. */

/* Encodes the response at once. The `source` of any records in it is a struct file_range. */
void request_reply(struct request *req, const void *response);
void request_end_silently(struct request *req);
/* Logs why, and closes the connection after the replies that are ready. */
PRINTF_LIKE(2, 3) void request_close_connection(struct request *req, const char *format, ...);

/* For a handler whose reply may grow much faster than its request, as when it names one large thing
 * many times: once the arena has passed the limit, this closes the connection and returns true. */
enum { REQUEST_MAX_ARENA_BYTES = 512 * 1024 * 1024 };
MUST_USE bool request_end_if_too_large(struct request *req);

/* For a reply that waits for several things: call request_add_part() for each, and then
 * request_reply_when_done(). The last of that and the request_finish_part() calls replies. */
void request_add_part(struct request *req);
void request_finish_part(struct request *req);
/* Adds a part that is finished when `work` has run in the read pool. It may use what the handler
 * found in the view and fill in the response, but not use the arena. */
void request_add_blocking_part(struct request *req, void (*work)(void *context), void *context);
/* The same in any pool. `then`, unless it is NULL, runs on the loop afterwards, and may add parts.
 */
void request_add_pooled_part(struct request *req, struct pool *pool, void (*work)(void *context),
                             void (*then)(void *context), void *context);
void request_reply_when_done(struct request *req, const void *response);
