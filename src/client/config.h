/* client/config.h: a client's settings, read from the properties of Java's clients. */
#pragma once

#include "net/credentials.h"
#include "protocol/compression.h"

enum { MAX_BOOTSTRAP_SERVERS = 256 };

/* Each is numbered as on the wire. */
enum acks { ACKS_ALL = -1, ACKS_NONE, ACKS_LEADER };
enum offset_reset { RESET_EARLIEST = -2, RESET_LATEST = -1, RESET_NEVER };
enum client_isolation { CLIENT_READ_UNCOMMITTED, CLIENT_READ_COMMITTED };

struct client_config {
#define SETTING(type, field, ...) SETTING_FIELD_##type field;
#define CHOICE(type, tag, field, ...) enum tag field;
#define NO_FIELD(...)
#include "client/config.def"
#undef SETTING
#undef CHOICE
#undef NO_FIELD
    struct host_port *bootstrap_addresses; /* One for each of bootstrap_servers. */
    struct credentials *credentials;       /* NULL for plaintext. The arena holds them. */
    /* Set by an owner that runs unattended: a cluster, topic or partition that is not there is
     * waited for, with a word in the log, instead of being taken for a mistake. */
    bool is_patient;
    bool never_creates_topics; /* Set by an owner whose producer must not have a broker do so. */
};

extern const struct setting_table client_settings;

/* Passes over keys that are not in the table, and reads any files of TLS and SASL. Fails with
 * INVALID_CONFIG. */
MUST_USE bool client_config_parse(const struct properties *properties, struct arena *arena,
                                  struct client_config *config, struct err *err);
