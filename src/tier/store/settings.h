/* tier/store/settings.h: the broker's settings that are the store's. They keep track of which have
 * been asked for, so that the rest can be reported. Failures are INVALID_CONFIG. */
#pragma once

#include "config/broker_config.h"

struct store_settings {
    const struct broker_config *config;
    struct properties unused;
    bool is_rehearsal; /* The store will not be used, and is to touch no folder. */
};

struct store_settings store_settings_of(const struct broker_config *config);
void store_settings_free(struct store_settings *settings);
void store_settings_report_unused(const struct store_settings *settings);

/* Names lack the prefix. NULL if it is unset or empty. What is returned lasts as the config does.
 */
const struct property *store_setting(struct store_settings *settings, const char *name);
const char *store_setting_text(struct store_settings *settings, const char *name);
/* `meaning` completes "set it to". */
MUST_USE const struct property *store_setting_required(struct store_settings *settings,
                                                       const char *name, const char *meaning,
                                                       struct err *err);
/* Both leave `*value` alone if it is unset. */
MUST_USE bool store_setting_flag(struct store_settings *settings, const char *name, bool *value,
                                 struct err *err);
MUST_USE bool store_setting_number(struct store_settings *settings, const char *name, int64_t least,
                                   int64_t most, int64_t *value, struct err *err);

/* Says where the value was written and what was expected of it, and yields false. */
#define store_setting_refuse(property, err, ...)                                                   \
    err_failed((setting_set_error(property, err, __VA_ARGS__), 0))
