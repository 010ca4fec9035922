/* server/monitor/pages.h: what a node serves at http.listener.
 * Threads: the node's, to open and close it. Each connection has a thread of its own. */
#pragma once

#include "server/node.h"

struct pages;

/* The node must have a listener. Of the node, only its settings are read until its door opens. */
MUST_USE struct pages *pages_open(struct node *node, struct node_site site, struct err *err);
/* Fails as that would for a fault of the settings, and takes no port. */
MUST_USE bool pages_check(const struct broker_config *config, struct err *err);
/* Waits for the requests that are being answered. Takes NULL. */
void pages_close(struct pages *pages);
const struct address *pages_address(const struct pages *pages);
