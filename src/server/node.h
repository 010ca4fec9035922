/* server/node.h: a whole node, broker or controller or both, from start-up to shutdown.
 * Threads: one, which becomes the control loop. */
#pragma once

#include "net/http_service.h"
#include "server/api.h"
#include "server/listeners.h"

struct node;

struct node_addresses {
    int32_t node_id;
    const char *cluster_id;
    const struct listeners *listeners;
    const struct address *http; /* May be null. */
};

/* Answers at http.listener for every path that is not the node's own, whatever the method, once
 * any login has been checked. It is called on the connection's thread, and may block. That can be
 * from node_open() on, so before the node serves, and node_close() waits for it to return. */
struct node_site {
    http_handler *handler; /* May be null. */
    void *context;
};

/* Takes the data folders and the ports, and loads the metadata if it is in a file here. A refusal
 * leaves the folders as they were. The config and the table must outlive the node. */
MUST_USE struct node *node_open(const struct broker_config *config, const struct api_table *apis,
                                struct node_site site, struct err *err);

/* Told once the node serves. If it returns false, with `err` set, the node stops and fails. */
typedef bool node_ready(void *context, const struct node_addresses *addresses, struct err *err);

/* Serves until `stop_fd` is readable, then shuts down, so that the next start has nothing to
 * recover. Fails if that could not be done. */
MUST_USE bool node_run(struct node *node, int stop_fd, node_ready *ready, void *context,
                       struct err *err);
/* Takes NULL. */
void node_close(struct node *node);
