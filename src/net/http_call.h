/* net/http_call.h: one HTTP request to a peer, with JSON both ways. It blocks, and uses no proxy.
 * Threads: any. */
#pragma once

#include "net/http_service.h"

#include <stdatomic.h>

struct http_call {
    const char *method, *url;
    struct bytes body;
    int64_t timeout_ms;
    const atomic_bool *is_cancelled; /* It is looked at about once a second. */
};

/* Fills in the status and body, of any status. Fails with NETWORK_EXCEPTION, or INVALID_CONFIG if
 * libcurl is missing. */
MUST_USE bool http_call(const struct http_call *call, struct http_response *response,
                        struct err *err);
