/* net/sasl/client.h: the client's side of one SASL login. Threads: one at a time. */
#pragma once

#include "net/credentials.h"
#include "net/sasl/scram.h"

/* Set the first two members, and zero the rest. */
struct sasl_client {
    const struct credentials *credentials;
    const char *token;  /* For OAUTHBEARER. */
    struct arena arena; /* The caller's to free. */

    int step_count;
    const char *nonce, *bare;
    struct scram_key server_signature;
};

/* Takes the server's last message, which at first is empty, and gives the next. That is null once
 * the login has succeeded. Fails with SASL_AUTHENTICATION_FAILED. */
MUST_USE bool sasl_client_step(struct sasl_client *client, struct bytes challenge,
                               struct bytes *message, struct err *err);
