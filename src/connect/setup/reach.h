/* connect/setup/reach.h: keeps a connector's clients from the files and token endpoints that the
 * worker's settings do not allow. */
#pragma once

#include "connect/setup/worker_config.h"

/* Looks for such keys under any prefix: an override's, a mirror's or a plug-in's own. Fails with
 * INVALID_CONFIG. */
MUST_USE bool reach_check(const struct properties *connector, const struct worker_config *worker,
                          struct err *err);
