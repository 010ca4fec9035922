#include "tier/store/settings.h"

#include "base/logger.h"
#include "base/text.h"

#include <inttypes.h>
#include <strings.h>

struct store_settings store_settings_of(const struct broker_config *config) {
    struct store_settings settings = {config};
    for (size_t i = 0; i < config->static_settings.entries.count; i++) {
        const struct property *entry = &config->static_settings.entries.items[i];
        if (text_starts_with(entry->key, config->tier_store_prefix))
            properties_set(&settings.unused, entry->key, "");
    }
    return settings;
}

void store_settings_free(struct store_settings *settings) { properties_free(&settings->unused); }

void store_settings_report_unused(const struct store_settings *settings) {
    for (size_t i = 0; i < settings->unused.entries.count; i++)
        LOG_WARN("%s does nothing: %s has no such setting", settings->unused.entries.items[i].key,
                 settings->config->tier_store_class);
}

const struct property *store_setting(struct store_settings *settings, const char *name) {
    char *key = text_printf("%s%s", settings->config->tier_store_prefix, name);
    const struct property *found = properties_find(&settings->config->static_settings, key);
    properties_remove(&settings->unused, key);
    free(key);
    return found && found->value[0] ? found : NULL;
}

const char *store_setting_text(struct store_settings *settings, const char *name) {
    const struct property *found = store_setting(settings, name);
    return found ? found->value : NULL;
}

const struct property *store_setting_required(struct store_settings *settings, const char *name,
                                              const char *meaning, struct err *err) {
    const struct property *found = store_setting(settings, name);
    if (!found)
        err_set(err, INVALID_CONFIG, "%s needs %s%s: set it to %s",
                settings->config->tier_store_class, settings->config->tier_store_prefix, name,
                meaning);
    return found;
}

bool store_setting_flag(struct store_settings *settings, const char *name, bool *value,
                        struct err *err) {
    const struct property *found = store_setting(settings, name);
    if (!found)
        return true;
    *value = strcasecmp(found->value, "true") == 0;
    return *value || strcasecmp(found->value, "false") == 0 ||
           store_setting_refuse(found, err, "true or false");
}

bool store_setting_number(struct store_settings *settings, const char *name, int64_t least,
                          int64_t most, int64_t *value, struct err *err) {
    const struct property *found = store_setting(settings, name);
    if (found && !(text_to_i64(found->value, value) && *value >= least && *value <= most))
        return store_setting_refuse(found, err, "a number from %" PRId64 " to %" PRId64, least,
                                    most);
    return true;
}
