#include "config/topic_config.h"

#include "config/broker_config.h"

struct topic_config topic_config_resolve(const struct broker_config *broker,
                                         const struct properties *overrides) {
    struct topic_config config = broker->topic_defaults;
    int32_t internal_segment_bytes = 0;
    for (size_t i = 0; overrides && i < overrides->entries.count; i++) {
        const struct property *entry = &overrides->entries.items[i];
        const struct setting *setting = setting_find(&topic_settings, entry->key);
        struct err ignored;
        if (!setting || !setting_check(setting, entry, &ignored))
            continue;
        if (setting->has_field)
            setting_store(setting, entry->value, &config, NULL);
        else if (strcmp(entry->key, "internal.segment.bytes") == 0)
            internal_segment_bytes = (int32_t)strtol(entry->value, NULL, 10);
    }
    if (internal_segment_bytes > 0)
        config.segment_bytes = internal_segment_bytes;
    if (config.remote_storage_enable) /* A broker's default may have changed since the check. */
        config.cleanup_policy &= CLEANUP_DELETE;
    return config;
}
