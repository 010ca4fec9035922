/* config/listeners.h: where a node listens, and what it tells clients. */
#pragma once

#include "config/setting.h"

enum { MAX_LISTENERS = 64 };

/* Numbered as in Kafka's metadata records. */
enum security_protocol {
    SECURITY_PLAINTEXT,
    SECURITY_SSL,
    SECURITY_SASL_PLAINTEXT,
    SECURITY_SASL_SSL,
};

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
};

/* Reads and cross-checks the listener keys of a node's static settings. */
MUST_USE bool listener_configs_parse(const struct properties *properties, bool is_broker,
                                     bool is_controller, struct arena *arena,
                                     struct listener_configs *listeners, struct err *err);
