#include "connect/log_level.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/clock.h"

#include <strings.h>

bool log_level_knows_logger(const char *logger) {
    return strcasecmp(logger, logger_name(ROOT_LOGGER)) == 0 ||
           text_equal(logger, "org.apache.kafka") || text_equal(logger, "org.apache.kafka.connect");
}

bool log_level_set(struct log_level *level, const char *name) {
    const char *spelling = logger_spell_level(name);
    if (!spelling || text_equal(spelling, logger_level_name(ROOT_LOGGER)))
        return false;
    level->modified_ms = clock_wall_ms();
    logger_set_level_name(ROOT_LOGGER, spelling);
    return true;
}
