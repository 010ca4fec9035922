/* connect/log_level.h: the level of the worker's log, by Log4j's names. There is one logger,
 * "root". Threads: any. */
#pragma once

#include "base/base.h"

#include <stdatomic.h>

#define ROOT_LOGGER "root"

/* A zeroed one is INFO, and has never been set. */
struct log_level {
    atomic_int choice;
    atomic_int_fast64_t modified_ms;
};

/* The root, or a package that holds the whole of Kafka's worker. */
bool log_level_knows_logger(const char *logger);
/* In capitals, or NULL if there is no such level. */
const char *log_level_spelling(const char *name);
const char *log_level_name(const struct log_level *level);
/* True if that has changed it. */
bool log_level_set(struct log_level *level, const char *name);
