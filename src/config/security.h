/* config/security.h: the settings of TLS and SASL for one use: a client, a listener, or one
 * mechanism on a listener. They are properties whose keys have lost their prefixes. */
#pragma once

#include "config/broker_config.h"

/* SCRAM's are numbered as on the wire. */
enum sasl_mechanism {
    SASL_PLAIN,
    SASL_SCRAM_SHA_256,
    SASL_SCRAM_SHA_512,
    SASL_OAUTHBEARER,
    SASL_MECHANISM_COUNT,
};

#define SASL_MECHANISM_NAMES "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"

const char *sasl_mechanism_name(enum sasl_mechanism mechanism);
MUST_USE bool sasl_mechanism_parse(const char *name, enum sasl_mechanism *mechanism);

static inline bool sasl_is_scram(int64_t mechanism) {
    return mechanism == SASL_SCRAM_SHA_256 || mechanism == SASL_SCRAM_SHA_512;
}

/* Whether a client or a listener has such a key. */
bool security_has_key(const char *key);
/* The row of such a key after listener.name.NAME., or NULL. */
const struct setting *security_find_prefixed(const char *key);
/* The same, if it may change while the broker runs. */
const struct setting *security_find_dynamic(const char *key);

/* The caller frees them. `mechanism` is a name, or NULL. */
struct properties security_of_listener(const struct broker_config *config, const char *listener,
                                       const char *mechanism);

/* A key's value or else its default; NULL if that is empty. */
const char *security_text(const struct properties *settings, const char *key);
int64_t security_number(const struct properties *settings, const char *key);
bool security_flag(const struct properties *settings, const char *key);

/* Fails with INVALID_CONFIG and yields false. The message names the key and where it was set, and
 * never quotes its value. */
#define security_reject(settings, key, err, ...)                                                   \
    err_failed((security_set_error(settings, key, err, __VA_ARGS__), 0))
PRINTF_LIKE(4, 5)
void security_set_error(const struct properties *settings, const char *key, struct err *err,
                        const char *format, ...);
/* For a key that names a Java class: Klamm does what Kafka's own do, and can load no other. */
MUST_USE bool security_check_class(const struct properties *settings, const char *key,
                                   struct err *err);
