#include "connect/log_level.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"

#include <strings.h>

static const struct {
    const char *name;
    enum logger_level level;
} choices[] = {
    {"INFO", LOGGER_INFO},   {"ALL", LOGGER_DEBUG}, {"TRACE", LOGGER_DEBUG},
    {"DEBUG", LOGGER_DEBUG}, {"WARN", LOGGER_WARN}, {"ERROR", LOGGER_ERROR},
    {"FATAL", LOGGER_OFF},   {"OFF", LOGGER_OFF},
};

static int find_choice(const char *name) {
    for (int i = 0; i < (int)COUNT_OF(choices); i++) {
        if (strcasecmp(choices[i].name, name) == 0)
            return i;
    }
    return -1;
}

bool log_level_knows_logger(const char *logger) {
    return strcasecmp(logger, ROOT_LOGGER) == 0 || text_equal(logger, "org.apache.kafka") ||
           text_equal(logger, "org.apache.kafka.connect");
}

const char *log_level_spelling(const char *name) {
    int choice = find_choice(name);
    return choice < 0 ? NULL : choices[choice].name;
}

const char *log_level_name(const struct log_level *level) { return choices[level->choice].name; }

bool log_level_set(struct log_level *level, const char *name) {
    int choice = find_choice(name);
    if (choice < 0 || atomic_exchange(&level->choice, choice) == choice)
        return false;
    level->modified_ms = clock_wall_ms();
    logger_set_level(choices[choice].level);
    return true;
}
