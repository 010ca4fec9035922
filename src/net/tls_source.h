/* net/tls_source.h: one side's TLS settings, and what was last read from the files that they name.
 * A connection keeps what it began with. Hold one with shared_ref(). Threads: any. */
#pragma once

#include "config/security.h"

enum tls_side { TLS_SERVER, TLS_CLIENT };

struct tls_source;
struct ssl_st;
struct ssl_ctx_st;

/* Reads files. Fails with INVALID_CONFIG. */
MUST_USE struct tls_source *tls_source_open(enum tls_side side, const struct properties *settings,
                                            struct err *err);

enum tls_refresh { TLS_UNCHANGED, TLS_RELOADED, TLS_REFUSED };
/* Reads the files again if one has changed, or if `settings`, which may be null, differ from the
 * last. What is refused is reported once, and what was in use stays. */
MUST_USE enum tls_refresh tls_source_refresh(struct tls_source *source,
                                             const struct properties *settings, struct err *err);

/* For net/channel.c. `host` is the server that a client is for. */
NEVER_NULL struct ssl_st *tls_source_begin(struct tls_source *source, const char *host);

/* For a library that makes its own connections: gives its context the keys, trust, protocols and
 * suites in force. Checking the host is left to the library. */
MUST_USE bool tls_source_lend(struct tls_source *source, struct ssl_ctx_st *context);
bool tls_source_checks_host(const struct tls_source *source);
