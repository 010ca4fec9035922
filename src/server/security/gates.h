/* server/security/gates.h: what secures each of a node's listeners, and its own connections to
 * other nodes. A thread keeps certificates and issuers' keys current. Threads: any, once it is
 * open. */
#pragma once

#include "config/principal_rules.h"
#include "metadata/image.h"
#include "net/credentials.h"
#include "net/sasl/server.h"

struct gate {
    const struct listener_config *listener;
    struct tls_source *tls; /* NULL without TLS. */
    struct principal_rules *rules;
    struct gate_mechanism {
        struct sasl_authority authority;
        int64_t max_session_ms;         /* 0 for no limit. */
    } mechanisms[SASL_MECHANISM_COUNT]; /* In the order of the setting. */
    int mechanism_count;                /* 0 without SASL. */
    int32_t max_login_bytes;
    int64_t failure_delay_ms;
};

struct gates {
    struct credentials *to_brokers, *to_controllers; /* NULL for plaintext. */
    /* The records of the users that a new cluster has, and an image with nothing but them. */
    struct buffer initial_records;
    struct image initial_users;

    /* The rest is its own. */
    struct gate *items;
    size_t count;
    struct gatekeeper *keeper;
};

/* Reads files, and may ask a token issuer for its keys. Fails with INVALID_CONFIG. */
MUST_USE struct gates *gates_open(const struct broker_config *config, struct err *err);
/* Takes NULL. */
void gates_close(struct gates *gates);

/* NULL for a plaintext listener. */
const struct gate *gates_find(const struct gates *gates, const struct listener_config *listener);
/* Key and trust stores follow the dynamic settings in it, soon after. */
void gates_note_config(struct gates *gates, const struct broker_config *config);
/* Whether every listener could use its stores under that config. It reads files. */
MUST_USE bool gates_check_config(const struct broker_config *config, struct err *err);
