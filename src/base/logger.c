#include "base/logger.h"

#include "base/text.h"
#include "base/utf8.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

enum { MAX_MESSAGE_BYTES = 2048, MAX_ESCAPE_BYTES = 6, FOLLOWS_ROOT = -1 };

/* The first five are numbered as their levels are. */
static const struct {
    const char *name;
    enum logger_level level;
} LEVELS[] = {
    {"DEBUG", LOGGER_DEBUG}, {"INFO", LOGGER_INFO}, {"WARN", LOGGER_WARN},
    {"ERROR", LOGGER_ERROR}, {"OFF", LOGGER_OFF},   {"ALL", LOGGER_DEBUG},
    {"TRACE", LOGGER_DEBUG}, {"FATAL", LOGGER_OFF},
};

static struct {
    const char *name;
    atomic_int choice;    /* Its place in LEVELS. */
    const char *paths[4]; /* How the names of its source files begin. */
} loggers[LOGGER_COUNT] = {
    {"controller", FOLLOWS_ROOT, {"src/controller/", "src/server/control/", "src/plugin/"}},
    {"coordinator",
     FOLLOWS_ROOT,
     {"src/server/coordinator", "src/server/share/", "src/server/txn/"}},
    {"quorum", FOLLOWS_ROOT, {"src/store/"}},
    {"replication", FOLLOWS_ROOT, {"src/server/replication/", "src/server/partition_replica"}},
    {"request", LOGGER_WARN, {"src/server/monitor/tally"}},
    {"root", LOGGER_INFO},
    {"security", FOLLOWS_ROOT, {"src/server/security/", "src/server/denials", "src/net/"}},
    {"storage", FOLLOWS_ROOT, {"src/log/", "src/server/partition", "src/server/folder"}},
    {"tier", FOLLOWS_ROOT, {"src/tier/", "src/server/tiering/"}},
};

static atomic_bool writes_json;
static logger_sink *current_sink;
static void *sink_context;

/* Levels */

const char *logger_name(enum logger logger) { return loggers[logger].name; }

bool logger_find(const char *name, enum logger *logger) {
    for (*logger = 0; *logger < LOGGER_COUNT; ++*logger)
        if (text_equal(loggers[*logger].name, name))
            return true;
    return false;
}

static enum logger logger_of_file(const char *file) {
    for (enum logger logger = 0; logger < LOGGER_COUNT; logger++)
        for (const char *const *path = loggers[logger].paths; *path; path++)
            if (strstr(file, *path))
                return logger;
    return ROOT_LOGGER;
}

static int choice_of(enum logger logger) {
    int choice = loggers[logger].choice;
    return choice == FOLLOWS_ROOT ? loggers[ROOT_LOGGER].choice : choice;
}

bool logger_is_enabled(enum logger logger, enum logger_level level) {
    return level >= LEVELS[choice_of(logger)].level;
}

static int find_choice(const char *name) {
    for (int i = 0; name && i < (int)COUNT_OF(LEVELS); i++)
        if (strcasecmp(LEVELS[i].name, name) == 0)
            return i;
    return FOLLOWS_ROOT;
}

const char *logger_spell_level(const char *name) {
    int choice = find_choice(name);
    return choice == FOLLOWS_ROOT ? NULL : LEVELS[choice].name;
}

const char *logger_level_name(enum logger logger) { return LEVELS[choice_of(logger)].name; }

void logger_set_level_name(enum logger logger, const char *name) {
    int choice = find_choice(name);
    ASSERT(choice != FOLLOWS_ROOT || (!name && logger != ROOT_LOGGER));
    loggers[logger].choice = choice;
}

void logger_set_level(enum logger_level level) { loggers[ROOT_LOGGER].choice = (int)level; }

/* Lines. Nothing from here to write_line() may be unsafe in a signal handler. */

void logger_set_json(bool is_json) { writes_json = is_json; }

bool logger_is_json(void) { return writes_json; }

static char *put_number(char *end, int64_t number, int digits, char after) {
    for (int i = digits; i-- > 0; number /= 10)
        end[i] = (char)('0' + number % 10);
    end[digits] = after;
    return end + digits + 1;
}

static int days_in_month(int64_t year, int month) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* gmtime_r() takes a lock. */
static char *put_time(char *end) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t year = 1970, day = now.tv_sec / 86400, second = now.tv_sec % 86400;
    int month = 0;
    while (day >= days_in_month(year, month)) {
        day -= days_in_month(year, month);
        year += month == 11;
        month = (month + 1) % 12;
    }
    end = put_number(put_number(put_number(end, year, 4, '-'), month + 1, 2, '-'), day + 1, 2, 'T');
    end = put_number(put_number(end, second / 3600, 2, ':'), second / 60 % 60, 2, ':');
    return put_number(put_number(end, second % 60, 2, '.'), now.tv_nsec / 1000000, 3, 'Z');
}

static char *put_byte(char *end, const char *prefix, uint8_t byte) {
    end = stpcpy(end, prefix);
    *end++ = "0123456789abcdef"[byte >> 4];
    *end++ = "0123456789abcdef"[byte & 15];
    return end;
}

/* In JSON, a byte that is not part of UTF-8 is taken for Latin-1. */
static char *put_escaped(char *end, const char *message, bool is_json) {
    struct bytes rest = {(const uint8_t *)message, strnlen(message, MAX_MESSAGE_BYTES)};
    while (rest.size > 0) {
        uint8_t byte = *rest.data;
        size_t size = is_json ? utf8_character_size(rest) : 1;
        if (byte < ' ' || byte == 0x7f || size == 0) {
            end = put_byte(end, is_json ? "\\u00" : "\\x", byte);
        } else {
            if (is_json && (byte == '"' || byte == '\\'))
                *end++ = '\\';
            end = (char *)memcpy(end, rest.data, size) + size;
        }
        rest = (struct bytes){rest.data + MAX(size, 1), rest.size - MAX(size, 1)};
    }
    *end = '\0';
    return end;
}

struct line {
    char text[MAX_ESCAPE_BYTES * MAX_MESSAGE_BYTES + 128];
};

/* Returns its length. */
static size_t write_line(struct line *line, enum logger logger, enum logger_level level,
                         const char *message) {
    const char *level_name = LEVELS[level].name;
    char *end = line->text;
    if (writes_json) {
        end = put_time(stpcpy(end, "{\"time\":\""));
        end = stpcpy(stpcpy(end, "\",\"level\":\""), level_name);
        end = stpcpy(stpcpy(end, "\",\"logger\":\""), loggers[logger].name);
        end = stpcpy(put_escaped(stpcpy(end, "\",\"message\":\""), message, true), "\"}");
    } else {
        end = stpcpy(stpcpy(put_time(end), " "), level_name);
        end = put_escaped(stpcpy(end, strlen(level_name) < 5 ? "  " : " "), message, false);
    }
    return (size_t)(stpcpy(end, "\n") - line->text);
}

void logger_write_last_words(const char *message) {
    struct line line;
    (void)!write(STDERR_FILENO, line.text, write_line(&line, ROOT_LOGGER, LOGGER_ERROR, message));
}

void logger_set_sink(logger_sink *sink, void *context) {
    current_sink = sink;
    sink_context = context;
}

void logger_write_from(const char *file, enum logger_level level, const char *format, ...) {
    enum logger logger = logger_of_file(file);
    if (!logger_is_enabled(logger, level))
        return;
    char message[MAX_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    struct line line;
    if (current_sink) {
        put_escaped(line.text, message, false);
        current_sink(sink_context, level, line.text);
    } else {
        fwrite(line.text, 1, write_line(&line, logger, level, message), stderr);
    }
}
