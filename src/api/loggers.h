/* api/loggers.h: the BROKER_LOGGER resource, whose settings are the levels of one node's loggers.
 * That node answers for it, and stores nothing, so a change lasts until it stops. */
#pragma once

#include "config/describe.h"
#include "controller/settings.h"
#include "server/request.h"

/* Both ask for the right to do it. */
MUST_USE bool loggers_describe(struct request *req, const char *node_name,
                               struct described_settings *found, struct err *err);
/* It makes all of the changes or none. */
MUST_USE bool loggers_alter(struct request *req, const struct settings_request *request,
                            struct err *err);
