/* config/setting_rows.h: turns the rows of a .def file into an array of struct setting. Define
 * CONFIG as the tag of the struct that has their fields, then include the file in an initializer.
 */
#pragma once

#include "config/setting.h"

#define NO_FIELD(kind, key, initial, ...)                                                          \
    {.type = SETTING_##kind, .name = (key), .default_value = (initial), __VA_ARGS__},
#define SETTING(kind, field, key, initial, ...)                                                    \
    NO_FIELD(kind, key, initial, .has_field = true, .offset = offsetof(struct CONFIG, field),      \
             __VA_ARGS__)
#define CHOICE(kind, tag, ...) SETTING(kind, __VA_ARGS__)

#define BETWEEN(low, high) .has_range = true, .min = (low), .max = (high)
#define AT_LEAST(low) BETWEEN(low, INT64_MAX)
#define IGNORED(reason) .support = SETTING_IGNORED, .doc = (reason)
#define REFUSED(reason) .support = SETTING_REFUSED, .doc = (reason)
