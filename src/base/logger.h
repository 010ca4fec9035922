/* base/logger.h: messages for the operator, one line each. ("Log" is Kafka's word for a partition's
 * data.) Control characters are escaped, so that a name from a client cannot forge a line.
 * Threads: any. */
#pragma once

#include "base/base.h"

enum logger_level { LOGGER_DEBUG, LOGGER_INFO, LOGGER_WARN, LOGGER_ERROR, LOGGER_OFF };

#define LOG_DEBUG(...) logger_write(LOGGER_DEBUG, __VA_ARGS__)
#define LOG_INFO(...) logger_write(LOGGER_INFO, __VA_ARGS__)
#define LOG_WARN(...) logger_write(LOGGER_WARN, __VA_ARGS__)
#define LOG_ERROR(...) logger_write(LOGGER_ERROR, __VA_ARGS__)
PRINTF_LIKE(2, 3) void logger_write(enum logger_level level, const char *format, ...);

/* The default is LOGGER_INFO. */
void logger_set_level(enum logger_level level);

/* Sends messages elsewhere than standard error, or back there for NULL. Call it while no other
 * thread is logging. */
typedef void logger_sink(void *context, enum logger_level level, const char *message);
void logger_set_sink(logger_sink *sink, void *context);
