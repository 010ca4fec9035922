/* server/listeners.h: the node's listening sockets. Each new connection is checked against the
 * limits and given to the shard that has the fewest, or for the controller to the control loop's.
 * Threads: the control loop. */
#pragma once

#include "config/broker_config.h"
#include "net/address.h"
#include "server/api.h"
#include "server/broker.h"
#include "server/limits/admissions.h"

struct listener {
    const struct listener_config *config;
    struct address bound;
    const char *advertised_host;
    int advertised_port;

    int fds[2]; /* The second is -1, but for the IPv6 side of localhost. */
    struct acceptor *acceptors[2];
    struct entrance entrance;
    struct listeners *owner;
};

struct listeners;

/* Binds them all. Clients that connect wait in the backlog until listeners_start(). */
MUST_USE struct listeners *listeners_open(const struct broker_config *config, struct err *err);
void listeners_start(struct listeners *listeners, struct broker *broker, enum api_listeners kind);
/* Closes the listening sockets, but no connection. */
void listeners_stop(struct listeners *listeners);
/* Once every connection has closed. Takes NULL. */
void listeners_close(struct listeners *listeners);

/* In the order of the settings; NULL past the last. */
const struct listener *listeners_at(const struct listeners *listeners, size_t index);
int64_t listeners_connection_count(const struct listeners *listeners);
