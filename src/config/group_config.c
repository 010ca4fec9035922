#include "config/group_config.h"

#include "base/text.h"
#include "base/time_text.h"
#include "config/broker_build.h"

bool share_reset_parse(const char *text, struct share_reset *reset) {
    static const char prefix[] = "by_duration:";
    *reset = (struct share_reset){SHARE_BY_DURATION};
    if (text_starts_with(text, prefix))
        return time_text_to_duration(text + strlen(prefix), &reset->duration_ms);
    reset->kind = text_equal(text, "earliest") ? SHARE_FROM_EARLIEST : SHARE_FROM_LATEST;
    return reset->kind == SHARE_FROM_EARLIEST || text_equal(text, "latest");
}

static int32_t broker_number(const struct broker_config *broker, const char *key, int32_t absent) {
    if (!key)
        return absent;
    const char *value = broker_config_value(broker, setting_find(&broker_settings, key));
    return (int32_t)strtol(value, NULL, 10);
}

static bool is_bounded(const struct setting *setting) {
    return setting->floor_key || setting->ceiling_key;
}

static void store(const struct setting *setting, const char *value,
                  const struct broker_config *broker, struct group_config *config) {
    if (is_bounded(setting)) {
        int32_t floor = broker_number(broker, setting->floor_key, INT32_MIN);
        int32_t ceiling = broker_number(broker, setting->ceiling_key, INT32_MAX);
        int32_t number = (int32_t)strtol(value, NULL, 10);
        number = MIN(MAX(number, floor), ceiling);
        memcpy((char *)config + setting->offset, &number, sizeof(number));
    } else if (setting->has_field) {
        setting_store(setting, value, config, NULL);
    } else if (text_equal(setting->name, "share.auto.offset.reset")) {
        struct arena arena = {0};
        bool is_sound = share_reset_parse(text_trimmed(value, strlen(value), &arena),
                                          &config->share_auto_offset_reset);
        ASSERT(is_sound);
        arena_free(&arena);
    }
}

struct group_config group_config_defaults(const struct broker_config *broker, struct arena *arena) {
    struct group_config config = {0};
    for (size_t i = 0; i < group_settings.count; i++) {
        const struct setting *setting = &group_settings.rows[i];
        store(setting, broker_config_default_for(broker, setting, arena), broker, &config);
    }
    return config;
}

struct group_config group_config_resolve(const struct broker_config *broker,
                                         const struct properties *overrides) {
    struct group_config config = broker->group_defaults;
    for (size_t i = 0; overrides && i < overrides->entries.count; i++) {
        const struct property *entry = &overrides->entries.items[i];
        const struct setting *setting = setting_find(&group_settings, entry->key);
        struct err ignored;
        if (setting && setting_check(setting, entry, &ignored))
            store(setting, entry->value, broker, &config);
    }
    return config;
}

struct text_list group_rack_aware_tags(const struct broker_config *broker,
                                       const struct properties *overrides, struct arena *arena) {
    const struct setting *setting =
        setting_find(&group_settings, "streams.rack.aware.assignment.tags");
    const struct property *own = properties_find(overrides, setting->name);
    struct err ignored;
    return text_list_split(own && setting_check(setting, own, &ignored)
                               ? own->value
                               : broker_config_default_for(broker, setting, arena),
                           arena);
}

static bool check_bounds(const struct setting *setting, const struct property *property,
                         const struct broker_config *broker, struct err *err) {
    if (!is_bounded(setting))
        return true;
    long number = strtol(property->value, NULL, 10);
    int32_t floor = broker_number(broker, setting->floor_key, INT32_MIN);
    int32_t ceiling = broker_number(broker, setting->ceiling_key, INT32_MAX);
    if (number < floor)
        return setting_reject(property, err, "at least %s, which is %d", setting->floor_key, floor);
    return number <= ceiling ||
           setting_reject(property, err, "at most %s, which is %d", setting->ceiling_key, ceiling);
}

static bool check_heartbeat(const char *prefix, const char *kind, int32_t interval_ms,
                            int32_t timeout_ms, struct err *err) {
    return interval_ms < timeout_ms ||
           fail(err, INVALID_CONFIG,
                "%s%s.heartbeat.interval.ms is %d; expected less than %s%s.session.timeout.ms, "
                "which is %d",
                prefix, kind, interval_ms, prefix, kind, timeout_ms);
}

static bool check_heartbeats(const struct group_config *config, const char *prefix,
                             struct err *err) {
    return check_heartbeat(prefix, "consumer", config->consumer_heartbeat_interval_ms,
                           config->consumer_session_timeout_ms, err) &&
           check_heartbeat(prefix, "share", config->share_heartbeat_interval_ms,
                           config->share_session_timeout_ms, err) &&
           check_heartbeat(prefix, "streams", config->streams_heartbeat_interval_ms,
                           config->streams_session_timeout_ms, err);
}

bool group_settings_check(const struct properties *settings, const struct broker_config *broker,
                          struct err *err) {
    for (size_t i = 0; i < settings->entries.count; i++) {
        const struct property *entry = &settings->entries.items[i];
        if (!check_bounds(setting_find(&group_settings, entry->key), entry, broker, err))
            return false;
    }
    struct group_config config = group_config_resolve(broker, settings);
    return check_heartbeats(&config, "", err);
}

bool group_defaults_check(const struct broker_config *broker, struct err *err) {
    for (size_t i = 0; i < group_settings.count; i++) {
        const struct setting *setting = &group_settings.rows[i];
        if (!is_bounded(setting))
            continue;
        const struct property initial = {setting->synonyms[0].name, setting->default_value};
        const struct property *given = broker_config_find(broker, initial.key);
        if (!check_bounds(setting, given ? given : &initial, broker, err))
            return false;
    }
    return check_heartbeats(&broker->group_defaults, "group.", err);
}
