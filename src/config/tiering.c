#include "config/tiering.h"

#include "base/text.h"

#include <inttypes.h>
#include <strings.h>

#define SWITCH_KEY "remote.log.storage.system.enable"
#define STORE_CLASS_KEY "remote.log.storage.manager.class.name"
#define STORE_PREFIX_KEY "remote.log.storage.manager.impl.prefix"
#define CATALOG_PREFIX_KEY "remote.log.metadata.manager.impl.prefix"
#define CATALOG_CLASS "TopicBasedRemoteLogMetadataManager"

enum { NO_LIMIT = -1, AS_TOTAL = -2, MAX_POOL_THREADS = 1024 };

/* A topic's limits by size, or by time. */
struct limits {
    const char *unit; /* As their keys end. */
    int64_t total, local, copy_lag;
};

static int64_t local_limit(int64_t local, int64_t total) {
    return local == AS_TOTAL ? MAX(total, NO_LIMIT) : local;
}

int64_t topic_local_retention_ms(const struct topic_config *config) {
    return local_limit(config->local_retention_ms, config->retention_ms);
}

int64_t topic_local_retention_bytes(const struct topic_config *config) {
    return local_limit(config->local_retention_bytes, config->retention_bytes);
}

/* `prefix` makes a broker's key of a topic's. */
static bool check_limits(struct limits limits, bool is_copy_disabled, const char *prefix,
                         struct err *err) {
    int64_t total = MAX(limits.total, NO_LIMIT);
    int64_t local = local_limit(limits.local, total);
    const char *unit = limits.unit;
    if (total != NO_LIMIT && (local == NO_LIMIT || local > total))
        return fail(err, INVALID_CONFIG,
                    "%slocal.retention.%s is %" PRId64 "%s; expected at most %sretention.%s, which "
                    "is %" PRId64,
                    prefix, unit, local, local == NO_LIMIT ? ", or no limit" : "", prefix, unit,
                    total);
    if (local != NO_LIMIT && limits.copy_lag > local)
        return fail(err, INVALID_CONFIG,
                    "%sremote.copy.lag.%s is %" PRId64 "; expected at most %slocal.retention.%s, "
                    "which comes to %" PRId64,
                    prefix, unit, limits.copy_lag, prefix, unit, local);
    if (is_copy_disabled && local != total)
        return fail(err, INVALID_CONFIG,
                    "local.retention.%s is %" PRId64 ", but with remote.log.copy.disable nothing "
                    "leaves local disk early; expected -2, or the same as retention.%s",
                    unit, local, unit);
    return true;
}

static bool check_retention(const struct topic_config *config, const char *prefix,
                            struct err *err) {
    struct limits by_size = {"bytes", config->retention_bytes, config->local_retention_bytes,
                             config->remote_copy_lag_bytes};
    struct limits by_time = {"ms", config->retention_ms, config->local_retention_ms,
                             config->remote_copy_lag_ms};
    return check_limits(by_size, config->remote_log_copy_disable, prefix, err) &&
           check_limits(by_time, config->remote_log_copy_disable, prefix, err);
}

bool tiering_check_topic(const struct properties *settings, const struct broker_config *broker,
                         struct err *err) {
    struct topic_config config = topic_config_resolve(broker, settings);
    if (!config.remote_storage_enable)
        return true;
    if (!broker->tiering_enable)
        return fail(err, INVALID_CONFIG,
                    "remote.storage.enable is true, but tiered storage is off; set " SWITCH_KEY
                    "=true on every node, the controllers included");
    const char *policy = properties_get(settings, "cleanup.policy");
    if (policy ? strstr(policy, "compact") != NULL
               : (broker->topic_defaults.cleanup_policy & CLEANUP_COMPACT) != 0)
        return fail(err, INVALID_CONFIG,
                    "cleanup.policy has compact, but a topic with remote.storage.enable cannot be "
                    "compacted; expected delete");
    return check_retention(&config, "", err);
}

bool tiering_check_defaults(const struct broker_config *config, struct err *err) {
    return !config->tiering_enable || check_retention(&config->topic_defaults, "log.", err);
}

static bool check_catalog_class(const struct broker_config *config, struct err *err) {
    const char *name = config->tier_catalog_class;
    return (name && (text_equal(name, CATALOG_CLASS) || text_ends_with(name, "." CATALOG_CLASS))) ||
           setting_reject(broker_config_find(config, "remote.log.metadata.manager.class.name"), err,
                          CATALOG_CLASS ", since Klamm cannot load Java classes");
}

static bool check_catalog_listener(const struct broker_config *config, struct err *err) {
    if (!config->tier_catalog_listener)
        return true;
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        if (!listener->is_controller &&
            strcasecmp(listener->name, config->tier_catalog_listener) == 0)
            return true;
    }
    return setting_reject(broker_config_find(config, "remote.log.metadata.manager.listener.name"),
                          err, "the name of one of this broker's listeners");
}

bool tiering_check_node(const struct broker_config *config, struct err *err) {
    if (!config->tiering_enable)
        return true;
    if (!config->tier_store_prefix || !config->tier_catalog_prefix)
        return setting_reject(broker_config_find(config, config->tier_store_prefix
                                                             ? CATALOG_PREFIX_KEY
                                                             : STORE_PREFIX_KEY),
                              err, "a prefix that is not empty");
    if (!config->is_broker) /* A controller reaches neither the store nor its metadata. */
        return tiering_check_defaults(config, err);
    if (!config->tier_store_class)
        return fail(err, INVALID_CONFIG,
                    SWITCH_KEY " is true, so " STORE_CLASS_KEY " must be S3RemoteStorageManager, "
                               "FileSystemRemoteStorageManager or the path of a shared library");
    return check_catalog_class(config, err) && check_catalog_listener(config, err) &&
           tiering_check_defaults(config, err);
}

bool tiering_has_key(const struct properties *settings, const char *key) {
    static const char *const names[] = {"remote.log.storage.manager.impl.prefix",
                                        "remote.log.metadata.manager.impl.prefix"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *given = properties_get(settings, names[i]);
        const char *prefix =
            given ? given : setting_find(&broker_settings, names[i])->default_value;
        if (*prefix && text_starts_with(key, prefix))
            return true;
    }
    return false;
}

/* Files written for Kafka 3.9 have -1, which stood for remote.log.manager.thread.pool.size. That
 * was 10 unless set. */
void tiering_settle_pools(struct broker_config *config) {
    const struct property *older =
        broker_config_find(config, "remote.log.manager.thread.pool.size");
    long inherited = older ? MAX(strtol(older->value, NULL, 10), 1) : 10;
    int32_t *pools[] = {&config->tier_copier_threads, &config->tier_expiration_threads,
                        &config->tier_follower_threads, &config->tier_reader_threads};
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        *pools[i] = (int32_t)MIN(*pools[i] == -1 ? inherited : *pools[i], MAX_POOL_THREADS);
}

void tiering_fit_to_one_broker(struct properties *settings) {
    static const char *const keys[] = {"replication.factor", "min.isr"};
    const char *is_on = properties_get(settings, SWITCH_KEY);
    if (!is_on || !strcasestr(is_on, "true"))
        return;
    struct arena arena = {0};
    const char *given = properties_get(settings, CATALOG_PREFIX_KEY);
    const char *prefix = given ? text_trimmed(given, strlen(given), &arena) : "rlmm.config.";
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *key = arena_printf(&arena, "%sremote.log.metadata.topic.%s", prefix, keys[i]);
        if (!properties_find(settings, key))
            properties_set(settings, key, "1");
    }
    arena_free(&arena);
}
