/* store/etcd/gateway.h: blocking calls to etcd's JSON gateway. In its replies 64-bit numbers are
 * strings, and whatever is zero, false or empty is left out.
 *
 * A call fails with REQUEST_TIMED_OUT, which means that it may or may not have taken effect, or
 * with OFFSET_OUT_OF_RANGE if it names a revision that has been compacted.
 * Threads: one at a time, but for gateway_interrupt(). */
#pragma once

#include "base/err.h"

#include <jansson.h>

struct gateway;

struct gateway_options {
    const char *const *urls; /* SCHEME://HOST:PORT, tried in turn. Borrowed. */
    size_t url_count;
    const char *socket_path; /* A Unix socket, in place of the URLs. Borrowed. */
};

/* Connects to nothing yet. */
MUST_USE struct gateway *gateway_new(const struct gateway_options *options, struct err *err);
/* Takes NULL. */
void gateway_free(struct gateway *gateway);
/* From any thread: the call under way fails now, as do all later ones. */
void gateway_interrupt(struct gateway *gateway);

/* Posts to /v3/METHOD, and returns the reply for json_decref(). The request may be sent several
 * times. `size_bytes` is about how much data it moves, which earns it more time. */
MUST_USE json_t *gateway_call_take(struct gateway *gateway, const char *method, json_t *request,
                                   size_t size_bytes, struct err *err);
/* The same for a request that must not be repeated. */
MUST_USE json_t *gateway_call_once_take(struct gateway *gateway, const char *method,
                                        json_t *request, struct err *err);
