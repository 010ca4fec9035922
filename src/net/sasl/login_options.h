/* net/sasl/login_options.h: the JAAS options of one use of SASL, and the web addresses of OAuth. */
#pragma once

#include "config/security.h"

#include <stdatomic.h>

/* Puts its text into an empty buffer, as UTF-8. */
MUST_USE bool login_read_jaas_file(const char *path, struct buffer *text, struct err *err);

/* From sasl.jaas.config, or else from the JAAS file: its section KafkaClient, or for a `listener`
 * LISTENER.KafkaServer or KafkaServer. With neither there are none. Fails with INVALID_CONFIG. */
MUST_USE bool login_options_read(const struct properties *settings, const char *listener,
                                 enum sasl_mechanism mechanism, struct properties *options,
                                 struct err *err);

/* Whether the key has an http, https or file: URL. */
MUST_USE bool login_check_url(const struct properties *settings, const char *key, struct err *err);

struct login_fetch {
    const char *url;
    const char *form;          /* To be posted, or NULL. */
    const char *authorization; /* That header's value, or NULL. */
    const char *trust_file;    /* In PEM, or NULL for the system's. */
    const atomic_bool *is_cancelled;
};

/* It blocks. Fails with SASL_AUTHENTICATION_FAILED if the answer is a refusal, and else with
 * NETWORK_EXCEPTION. */
MUST_USE bool login_fetch(const struct login_fetch *fetch, struct buffer *body, struct err *err);
