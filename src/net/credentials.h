/* net/credentials.h: how a client, or a node towards others, secures its connections and says who
 * it is. Hold one with shared_ref(). Threads: any. */
#pragma once

#include "net/sasl/token_supply.h"
#include "net/tls_source.h"

struct credentials {
    struct shared shared;
    struct tls_source *tls; /* NULL without TLS. */
    bool has_sasl;
    enum sasl_mechanism mechanism;
    struct properties
        options; /* Of its JAAS module. But for a token, they have a user and a password. */
    struct token_supply *tokens;
};

/* All three read files, and fail with INVALID_CONFIG. For PLAINTEXT they set `*out` to NULL. */

/* From the properties of Java's clients. */
MUST_USE bool credentials_of_client(const struct properties *properties,
                                    enum security_protocol protocol, struct credentials **out,
                                    struct err *err);
/* A node has the settings of the listener that it connects to. */
MUST_USE bool credentials_for_brokers(const struct broker_config *config, struct credentials **out,
                                      struct err *err);
MUST_USE bool credentials_for_controllers(const struct broker_config *config,
                                          struct credentials **out, struct err *err);
