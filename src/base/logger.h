/* base/logger.h: messages for the operator, one line each. ("Log" is Kafka's word for a partition's
 * data.) Control characters are escaped, so that a name from a client cannot forge a line.
 *
 * A message belongs to the logger of the part of the source that wrote it. Each logger has a level
 * of its own or else the root's. Threads: any. */
#pragma once

#include "base/base.h"

enum logger_level { LOGGER_DEBUG, LOGGER_INFO, LOGGER_WARN, LOGGER_ERROR, LOGGER_OFF };

#define LOG_DEBUG(...) logger_write(LOGGER_DEBUG, __VA_ARGS__)
#define LOG_INFO(...) logger_write(LOGGER_INFO, __VA_ARGS__)
#define LOG_WARN(...) logger_write(LOGGER_WARN, __VA_ARGS__)
#define LOG_ERROR(...) logger_write(LOGGER_ERROR, __VA_ARGS__)
#define logger_write(level, ...) logger_write_from(__FILE__, level, __VA_ARGS__)
PRINTF_LIKE(3, 4)
void logger_write_from(const char *file, enum logger_level level, const char *format, ...);

/* In the order of their names. */
enum logger {
    CONTROLLER_LOGGER,
    COORDINATOR_LOGGER,
    QUORUM_LOGGER,
    REPLICATION_LOGGER,
    REQUEST_LOGGER, /* It starts with a level of its own, WARN, since it has so much to say. */
    ROOT_LOGGER,
    SECURITY_LOGGER,
    STORAGE_LOGGER,
    TIER_LOGGER,
    LOGGER_COUNT,
};

const char *logger_name(enum logger logger);
MUST_USE bool logger_find(const char *name, enum logger *logger);
/* It is cheap enough to ask for every request. */
bool logger_is_enabled(enum logger logger, enum logger_level level);

/* Levels by Log4j's names, of which there are more: ALL and TRACE are as DEBUG, and FATAL as OFF.
 */
#define LOGGER_LEVEL_NAMES "TRACE, DEBUG, INFO, WARN, ERROR or FATAL"
/* In capitals, or NULL if there is no such level. */
const char *logger_spell_level(const char *name);
/* The one in force. The root starts at INFO. */
const char *logger_level_name(enum logger logger);
/* The name is a level's. NULL has any logger but the root follow the root. */
void logger_set_level_name(enum logger logger, const char *name);
/* The root's. */
void logger_set_level(enum logger_level level);

/* Whether each line is a JSON object. Reading it is safe in a signal handler. */
void logger_set_json(bool is_json);
bool logger_is_json(void);

/* Sends messages elsewhere than standard error, or back there for NULL. Call it while no other
 * thread is logging. */
typedef void logger_sink(void *context, enum logger_level level, const char *message);
void logger_set_sink(logger_sink *sink, void *context);

/* Writes an error whatever the levels, with no lock and no allocation, as a signal handler may. */
void logger_write_last_words(const char *message);
