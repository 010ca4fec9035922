/* server/node_check.h: the steps of node_open() that settings alone can make fail. Keep the two in
 * step: `klamm configs check` promises that they agree. */
#pragma once

#include "config/broker_config.h"

/* Reads certificates and the like, and loads plug-ins, but touches no data folder and no port.
 * `idle_keys` gets the keys that only those steps find to do nothing, each with the reason. */
MUST_USE bool node_check(const struct broker_config *config, struct properties *idle_keys,
                         struct err *err);
