/* connect/services.h: what a worker's parts share. It outlives them all. */
#pragma once

#include "connect/setup/classes.h"
#include "connect/setup/worker_config.h"
#include "connect/store/config_store.h"
#include "connect/store/source_offsets.h"
#include "connect/store/status_store.h"

struct services {
    const struct worker_config *config;
    const struct classes *classes;
    struct config_store *configs;
    struct status_store *statuses;
    struct source_offsets *offsets;
    const char *worker_id; /* The HOST:PORT at which other workers reach its REST API. */
    /* Until then, no other worker can have been given this one's units. The seat keeps it. */
    _Atomic int64_t *session_end_ms;
};
