#include "config/alter.h"

#include "base/text.h"
#include "base/utf8.h"
#include "config/connections.h"
#include "config/security.h"
#include "config/tiering.h"

#include <inttypes.h>

static const struct setting *find_row(enum settings_scope scope, const char *key, struct err *err) {
    const struct setting_table *table = scope == SCOPE_TOPIC   ? &topic_settings
                                        : scope == SCOPE_GROUP ? &group_settings
                                                               : &broker_settings;
    const struct setting *setting = setting_find(table, key);
    if (setting || (table == &broker_settings && ((setting = security_find_dynamic(key)) ||
                                                  (setting = connections_find_prefixed(key)))))
        return setting;
    const struct setting *nearest = setting_find_nearest(table, key);
    err_set(err, INVALID_CONFIG, "Unknown %s config name: %.*s",
            scope == SCOPE_TOPIC   ? "topic"
            : scope == SCOPE_GROUP ? "group"
                                   : "broker",
            utf8_prefix_length(key, 200), key);
    if (nearest)
        err_set(err, INVALID_CONFIG, "%s; did you mean %s?", err->message, nearest->name);
    return NULL;
}

static bool check_size(const char *key, const char *value, struct err *err) {
    size_t size = strlen(value);
    return size <= SETTING_MAX_VALUE_BYTES ||
           fail(err, INVALID_CONFIG, "the value of %s is %zu bytes long; the limit is %d", key,
                size, SETTING_MAX_VALUE_BYTES);
}

static const char *edit_list(const char *old_value, bool is_append, const char *value,
                             struct arena *arena) {
    struct text_list old = text_list_split(old_value, arena), given = text_list_split(value, arena);
    struct text_list result = {ARENA_ARRAY(arena, const char *, old.count + given.count)};
    struct properties left_out = {0};
    struct text_list excluded = is_append ? old : given, candidates = is_append ? given : old;
    for (size_t i = 0; i < excluded.count; i++) {
        properties_set(&left_out, excluded.items[i], "");
        if (is_append)
            result.items[result.count++] = excluded.items[i];
    }
    for (size_t i = 0; i < candidates.count; i++) {
        if (properties_find(&left_out, candidates.items[i]))
            continue;
        result.items[result.count++] = candidates.items[i];
        properties_set(&left_out, candidates.items[i], "");
    }
    properties_free(&left_out);
    return text_list_join(result, arena);
}

bool settings_apply(struct properties *settings, enum settings_scope scope, int operation,
                    const char *key, const char *value, struct err *err) {
    if (operation < CONFIG_SET || operation > CONFIG_SUBTRACT)
        return fail(err, INVALID_REQUEST, "the config operation is %d; expected one from 0 to 3",
                    operation);
    if (operation == CONFIG_DELETE) {
        properties_remove(settings, key);
        return true;
    }
    if (!value)
        return fail(err, INVALID_REQUEST, "the value of %s is null; to unset it, delete it", key);
    const struct setting *setting = find_row(scope, key, err);
    if (!setting || !check_size(key, value, err))
        return false;
    if (operation == CONFIG_SET) {
        properties_set(settings, key, value);
        return true;
    }
    if (setting->type != SETTING_LIST)
        return fail(err, INVALID_CONFIG, "%s is not a list, so it can only be set or deleted", key);
    struct arena arena = {0};
    const char *old = properties_get(settings, key);
    value =
        edit_list(old ? old : setting->default_value, operation == CONFIG_APPEND, value, &arena);
    bool ok = check_size(key, value, err);
    if (ok)
        properties_set(settings, key, value);
    arena_free(&arena);
    return ok;
}

static bool check_for_broker(const struct setting *setting, const struct property *entry,
                             enum settings_scope scope, const struct broker_config *config,
                             struct err *err) {
    if (security_find_dynamic(entry->key))
        return scope == SCOPE_BROKER ||
               fail(err, INVALID_REQUEST, "%s can be set only for one broker at a time",
                    entry->key);
    if (!setting->is_dynamic && setting->support == SETTING_HONOURED)
        return fail(
            err, INVALID_REQUEST,
            "%s cannot change while the broker runs; set it in the broker's file and restart",
            entry->key);
    if (!setting->is_dynamic)
        return fail(err, INVALID_REQUEST, "%s cannot be set. %s", entry->key, setting->doc);
    if (!setting_check(setting, entry, err)) {
        err->code = INVALID_REQUEST;
        return false;
    }
    /* As in Kafka (KIP-966): a partition's guarantee must not depend on which broker leads it. */
    if (scope == SCOPE_BROKER && text_equal(entry->key, "min.insync.replicas"))
        return fail(err, INVALID_CONFIG,
                    "min.insync.replicas cannot be set for one broker; set the cluster's default");
    if (scope == SCOPE_CLUSTER && text_equal(entry->key, CORDONS_KEY))
        return fail(err, INVALID_REQUEST, CORDONS_KEY " can be set only for one broker at a time");
    if (scope == SCOPE_BROKER && text_starts_with(entry->key, "auto.replica.rebalance."))
        return fail(err, INVALID_REQUEST,
                    "%s cannot be set for one broker; set the cluster's default", entry->key);
    return !text_equal(entry->key, "auto.replica.rebalance.enable") ||
           balancing_check(config, entry, err);
}

static bool check_compaction_lags(const struct properties *settings,
                                  const struct broker_config *broker, struct err *err) {
    /* Defaults that clash are not this topic's doing, and must not block its creation. */
    if (!properties_find(settings, "min.compaction.lag.ms") &&
        !properties_find(settings, "max.compaction.lag.ms"))
        return true;
    struct topic_config config = topic_config_resolve(broker, settings);
    return config.min_compaction_lag_ms <= config.max_compaction_lag_ms ||
           fail(err, INVALID_CONFIG,
                "min.compaction.lag.ms is %" PRId64 "; expected at most max.compaction.lag.ms, "
                "which is %" PRId64,
                config.min_compaction_lag_ms, config.max_compaction_lag_ms);
}

/* Dynamic values are held against this node's static ones, as the nearest thing to any broker's. */
static bool check_combination(const struct properties *settings, enum settings_scope scope,
                              const struct broker_config *config, struct err *err) {
    struct broker_config *changed =
        scope == SCOPE_CLUSTER
            ? broker_config_with_dynamic(config, settings, NULL)
            : broker_config_with_dynamic(config, &config->cluster_settings, settings);
    bool ok = tiering_check_defaults(changed, err) && connections_check(changed, err);
    shared_unref(changed);
    if (!ok)
        err->code = INVALID_REQUEST;
    return ok;
}

bool settings_check(const struct properties *settings, enum settings_scope scope,
                    const struct broker_config *config, struct err *err) {
    for (size_t i = 0; i < settings->entries.count; i++) {
        const struct property *entry = &settings->entries.items[i];
        const struct setting *setting = find_row(scope, entry->key, err);
        if (!setting || !check_size(entry->key, entry->value, err) ||
            !(scope == SCOPE_TOPIC || scope == SCOPE_GROUP
                  ? setting_check(setting, entry, err)
                  : check_for_broker(setting, entry, scope, config, err)))
            return false;
    }
    if (scope == SCOPE_GROUP)
        return group_settings_check(settings, config, err);
    if (scope != SCOPE_TOPIC)
        return check_combination(settings, scope, config, err);
    return check_compaction_lags(settings, config, err) &&
           tiering_check_topic(settings, config, err);
}
