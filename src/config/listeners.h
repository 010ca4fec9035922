/* config/listeners.h: where a node listens, and what it tells clients. */
#pragma once

#include "config/setting.h"

enum { MAX_LISTENERS = 64 };

/* Of a setting for one listener, whose name follows. */
#define LISTENER_PREFIX "listener.name."

/* Numbered as in Kafka's metadata records. */
enum security_protocol {
    SECURITY_PLAINTEXT,
    SECURITY_SSL,
    SECURITY_SASL_PLAINTEXT,
    SECURITY_SASL_SSL,
};

static inline bool protocol_has_tls(enum security_protocol protocol) {
    return protocol == SECURITY_SSL || protocol == SECURITY_SASL_SSL;
}

static inline bool protocol_has_sasl(enum security_protocol protocol) {
    return protocol == SECURITY_SASL_PLAINTEXT || protocol == SECURITY_SASL_SSL;
}

const char *security_protocol_name(enum security_protocol protocol);
/* In any case. Takes NULL. */
MUST_USE bool security_protocol_parse(const char *text, enum security_protocol *protocol);

struct host_port {
    const char *host; /* An IPv6 address has no brackets. May be empty. */
    uint16_t port;
};

/* Reads "HOST:PORT", "[IPV6]:PORT" or ":PORT". */
MUST_USE bool host_port_parse(const char *text, struct arena *arena, struct host_port *address);

bool host_port_equal(struct host_port a, struct host_port b);

struct listener_config {
    const char *name; /* In capitals. */
    enum security_protocol protocol;
    struct host_port bind;       /* An empty host is every interface; port 0 is any free one. */
    struct host_port advertised; /* An empty host is this machine's name; port 0 the one bound. */
    bool is_controller;
    bool is_inter_broker; /* True of exactly one of a broker's. */
};

struct listener_configs {
    const struct listener_config *items; /* In the order written. */
    size_t count;
    /* The name and protocol of the listener at which it reaches controllers. The name may be null.
     */
    struct listener_config of_controllers;
};

/* NULL on a node that is no broker. */
const struct listener_config *
listener_configs_inter_broker(const struct listener_configs *listeners);

/* Reads and cross-checks the listener keys of a node's static settings. */
MUST_USE bool listener_configs_parse(const struct properties *properties, bool is_broker,
                                     bool is_controller, struct arena *arena,
                                     struct listener_configs *listeners, struct err *err);
