/* net/http_guard.h: what stands before either kind of HTTP server. */
#pragma once

#include "net/basic_auth.h"
#include "net/tls_front.h"

/* Each may be null. The server holds the first, and borrows the second until it is closed. */
struct http_guard {
    struct tls_source *tls;
    const struct basic_auth *auth;
};
