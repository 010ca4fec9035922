#include "config/logging.h"

#include "base/logger.h"
#include "config/setting.h"

#include <strings.h>

bool logging_is_level(const char *value) { return logger_spell_level(value) != NULL; }

bool logging_is_format(const char *value) {
    return strcasecmp(value, "text") == 0 || strcasecmp(value, "json") == 0;
}

static const char *value_of(const struct properties *settings, const char *key,
                            struct arena *arena) {
    const char *value = properties_get(settings, key);
    return value ? text_trimmed(value, strlen(value), arena) : "";
}

void logging_apply(const struct properties *settings) {
    struct arena arena = {0};
    const char *level = value_of(settings, "logger.level", &arena);
    if (logging_is_level(level))
        logger_set_level_name(ROOT_LOGGER, level);
    logger_set_json(strcasecmp(value_of(settings, "logger.format", &arena), "json") == 0);
    arena_free(&arena);
}
