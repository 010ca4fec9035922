/* net/http_call.h: one HTTP request. It blocks, and uses no proxy.
 * Threads: any. */
#pragma once

#include "net/http_service.h"

#include <stdatomic.h>

struct http_call {
    const char *method, *url;
    struct bytes body;
    /* Each may be null. */
    const char *content_type; /* JSON unless it is given. */
    const char *authorization;
    const char
        *trust_file; /* For https, in PEM. Without one the system's certificates are trusted. */
    struct tls_source *tls; /* In place of that, all of a client's settings for TLS. */
    int64_t timeout_ms;
    const atomic_bool *is_cancelled; /* May be null. It is looked at about once a second. */
};

/* Fills in the status and body, of any status. Fails with NETWORK_EXCEPTION, or INVALID_CONFIG if
 * libcurl is missing or unfit. */
MUST_USE bool http_call(const struct http_call *call, struct http_response *response,
                        struct err *err);
