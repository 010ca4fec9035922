/* connect/log_level.h: the level of the worker's log, as its REST API shows it. There is one
 * logger, "root". Threads: any. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

/* A zeroed one has never been set. */
struct log_level {
    atomic_int_fast64_t modified_ms;
};

/* The root, or a package that holds the whole of Kafka's worker. */
bool log_level_knows_logger(const char *logger);
/* True if that has changed it. */
bool log_level_set(struct log_level *level, const char *name);
