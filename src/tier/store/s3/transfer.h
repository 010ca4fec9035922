/* tier/store/s3/transfer.h: one HTTP exchange, over a connection that is kept for the next. It
 * blocks, and follows no redirect. Threads: any. */
#pragma once

#include "tier/store/backend.h"
#include "tier/store/s3/signer.h"

struct connections;

/* `ca_file` is NULL to trust what the system does. A transfer fails when nothing has moved for
 * `stall_ms`. */
NEVER_NULL struct connections *connections_new(const char *ca_file, int64_t stall_ms);
/* Takes NULL. */
void connections_free(struct connections *connections);

struct transfer {
    const char *method, *url;
    const struct field *headers;
    size_t header_count;
    const struct object_source *body; /* While it moves, the call's deadline does not apply. */
    struct object_range *range;       /* If set, it gets the body of a success. */
    bool avoids_proxy;
    bool may_be_slow; /* The server may be silent until the deadline. */
};

struct reply {
    int status;
    struct bytes body;
    const char *etag, *content_range, *bucket_region; /* Headers; empty if absent. */
};

/* Succeeds with any status. A fault of the network is STORE_MAY_PASS. */
MUST_USE bool transfer_run(struct connections *connections, const struct transfer *transfer,
                           const struct store_call *call, struct arena *arena, struct reply *reply,
                           struct err *err);

static inline bool status_is_success(int status) { return status >= 200 && status < 300; }

static inline bool status_may_pass(int status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}
