/* connect/store/worker_topics.h: a distributed worker's three topics. */
#pragma once

#include "connect/setup/worker_config.h"

#include <klamm/admin.h>

/* Creates those that are missing, and refuses any that would lose records. It may be called again
 * after an error that may pass. */
MUST_USE bool worker_topics_ensure(klamm_admin *admin, const struct worker_config *config,
                                   struct err *err);
/* The same for a topic that a connector keeps its offsets in. */
MUST_USE bool worker_topics_ensure_offsets(klamm_admin *admin, const struct worker_config *config,
                                           const char *name, struct err *err);
