/* net/sasl/signon.h: the requests by which a connection to a broker logs in. For net/outbound.c.
 * Threads: that connection's loop. */
#pragma once

#include "net/outbound.h"
#include "net/sasl/client.h"
#include "schema/sasl_authenticate.h"
#include "schema/sasl_handshake.h"

struct signon {
    struct exchange exchange; /* The one to be sent next. */
    struct sasl_client client;
    struct sasl_handshake_request handshake;
    struct sasl_handshake_response offer;
    struct sasl_authenticate_request request;
    struct sasl_authenticate_response response;
};

/* Its exchange is then ready to be sent, and calls `done`. */
NEVER_NULL struct signon *signon_new(const struct credentials *credentials, const char *token,
                                     void (*done)(struct exchange *exchange));
/* Takes NULL. */
void signon_free(struct signon *signon);

/* After its exchange has been answered. Unless it `is_over`, the next is ready. Once it is, the
 * response has the session's lifetime. Fails with SASL_AUTHENTICATION_FAILED. */
MUST_USE bool signon_go_on(struct signon *signon, bool *is_over, struct err *err);
