#include "base/logger.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { MAX_MESSAGE_BYTES = 2048 };

static void write_to_stderr(void *context, enum logger_level level, const char *message) {
    (void)context;
    static const char *const names[] = {"DEBUG", "INFO", "WARN", "ERROR"};
    struct timespec now;
    struct tm parts;
    char time_text[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(time_text, sizeof(time_text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    fprintf(stderr, "%s.%03ldZ %-5s %s\n", time_text, now.tv_nsec / 1000000, names[level], message);
}

static _Atomic enum logger_level lowest_level = LOGGER_INFO;
static logger_sink *current_sink = write_to_stderr;
static void *sink_context;

void logger_set_level(enum logger_level level) { lowest_level = level; }

void logger_set_sink(logger_sink *sink, void *context) {
    current_sink = sink ? sink : write_to_stderr;
    sink_context = context;
}

void logger_write(enum logger_level level, const char *format, ...) {
    if (level < lowest_level)
        return;
    char raw[MAX_MESSAGE_BYTES], escaped[4 * MAX_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);

    char *end = escaped;
    for (const char *next = raw; *next; next++) {
        unsigned char byte = (unsigned char)*next;
        if (byte < ' ' || byte == 0x7f)
            end += snprintf(end, sizeof("\\x00"), "\\x%02x", byte);
        else
            *end++ = *next;
    }
    *end = '\0';
    current_sink(sink_context, level, escaped);
}
