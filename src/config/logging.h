/* config/logging.h: the settings of a node's or a worker's own messages. */
#pragma once

#include "config/properties.h"

bool logging_is_level(const char *value);
bool logging_is_format(const char *value);

/* For their rows in a table of settings. */
#define LOGGING_LEVELS                                                                             \
    .is_valid = logging_is_level, .expected = "TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF"
#define LOGGING_FORMATS .is_valid = logging_is_format, .expected = "text or json"

/* Puts them into force. A value that is not valid is left for the table to refuse. */
void logging_apply(const struct properties *settings);
