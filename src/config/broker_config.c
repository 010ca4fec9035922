/* Builds a config from its layers of settings. broker_load.c gathers the static layer. */
#include "config/broker_config.h"

#include "base/text.h"
#include "config/broker_build.h"
#include "config/connections.h"
#include "config/security.h"
#include "config/tiering.h"

#include <inttypes.h>

const struct property *broker_config_find(const struct broker_config *config, const char *key) {
    const struct property *property = properties_find(&config->broker_settings, key);
    if (!property)
        property = properties_find(&config->cluster_settings, key);
    return property ? property : properties_find(&config->static_settings, key);
}

const char *broker_config_value(const struct broker_config *config, const struct setting *setting) {
    const struct property *property = broker_config_find(config, setting->name);
    return property ? property->value : setting->default_value;
}

const char *broker_config_default_for(const struct broker_config *config,
                                      const struct setting *setting, struct arena *arena) {
    for (size_t i = 0; i < COUNT_OF(setting->synonyms) && setting->synonyms[i].name; i++) {
        const struct setting_synonym *synonym = &setting->synonyms[i];
        const struct property *property = broker_config_find(config, synonym->name);
        if (!property)
            continue;
        if (setting->type != SETTING_LONG)
            return property->value;
        /* A broker's retention may be any negative time, where a topic's must be -1. */
        int64_t number = strtoll(property->value, NULL, 10) * MAX(synonym->unit_ms, 1);
        return arena_printf(arena, "%" PRId64,
                            setting->has_range ? MAX(number, setting->min) : number);
    }
    return setting->default_value;
}

bool names_a_library(const char *value) {
    return strchr(value, '/') || text_ends_with(value, ".so");
}

bool balancing_check(const struct broker_config *config, const struct property *property,
                     struct err *err) {
    return !broker_config_has_placer_plugin(config) || !strcasestr(property->value, "true") ||
           setting_reject(property, err,
                          "false, since balancing would undo the choices of the placer plug-in");
}

static void store_fields(struct broker_config *config) {
    for (size_t i = 0; i < broker_settings.count; i++) {
        const struct setting *setting = &broker_settings.rows[i];
        if (setting->has_field)
            setting_store(setting, broker_config_value(config, setting), config, &config->arena);
    }
    for (size_t i = 0; i < topic_settings.count; i++) {
        const struct setting *setting = &topic_settings.rows[i];
        if (setting->has_field)
            setting_store(setting, broker_config_default_for(config, setting, &config->arena),
                          &config->topic_defaults, NULL);
    }
    config->group_defaults = group_config_defaults(config, &config->arena);
    if (!config->metadata_etcd_program)
        config->metadata_etcd_program = "etcd";
    config->connection_overrides =
        connection_overrides_read(config->max_connections_per_ip_overrides);
    tiering_settle_pools(config);
}

static bool read_roles(struct broker_config *config, struct err *err) {
    const struct property *property = broker_config_find(config, "process.roles");
    struct text_list roles = text_list_split(property ? property->value : NULL, &config->arena);
    config->is_broker = !property || text_list_holds(roles, "broker");
    config->is_controller = !property || text_list_holds(roles, "controller");
    return config->is_broker || config->is_controller ||
           setting_reject(property, err, "broker, controller or both");
}

static const char *without_final_slash(const char *path, struct arena *arena) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return arena_text_n(arena, path, length);
}

/* Java takes quotes and a trailing comment as part of a path. Whoever wrote them meant another
 * folder, and their data should not go to this one. */
static bool is_plain_path(const char *path) {
    return *path && !strchr("\"'", *path) && !strstr(path, " #") && !strstr(path, "\t#");
}

static bool read_folders(struct broker_config *config, struct err *err) {
    struct arena *arena = &config->arena;
    const struct property *property = broker_config_find(config, "log.dirs");
    if (!property)
        property = broker_config_find(config, "log.dir");
    struct property initial = {"log.dir", setting_find(&broker_settings, "log.dir")->default_value};
    if (!property)
        property = &initial;
    struct text_list folders = text_list_split(property->value, arena);
    if (folders.count == 0 || folders.count > MAX_LOG_DIRS)
        return setting_reject(property, err, "from 1 to %d folders", MAX_LOG_DIRS);
    for (size_t i = 0; i < folders.count; i++) {
        if (!is_plain_path(folders.items[i]))
            return setting_reject(property, err, "a list of folders");
        folders.items[i] = without_final_slash(folders.items[i], arena);
        if (text_list_holds((struct text_list){folders.items, i}, folders.items[i]))
            return setting_reject(property, err, "each folder once");
    }
    config->log_dirs = folders;
    const char *journal = config->metadata_log_dir;
    if (journal && !is_plain_path(journal))
        return setting_reject(broker_config_find(config, "metadata.log.dir"), err, "a folder");
    config->metadata_log_dir = journal ? without_final_slash(journal, arena) : folders.items[0];
    if (!config->is_broker) /* It has no partitions. */
        config->log_dirs = (struct text_list){&config->metadata_log_dir, 1};
    return true;
}

static bool read_http_listener(struct broker_config *config, struct err *err) {
    const struct property *property = broker_config_find(config, "http.listener");
    if (!property || !*property->value)
        return true;
    const struct property *users = broker_config_find(config, "http.basic.auth.file");
    config->is_http_listener_auto = text_equal(property->value, "auto");
    if (users && !*users->value) /* A template's variable may be missing. */
        return config->is_http_listener_auto || setting_reject(users, err, "a file of users");
    const char *address = config->is_http_listener_auto ? "127.0.0.1:9580" : property->value;
    config->is_http_listener_https = text_starts_with(address, "https://");
    if (config->is_http_listener_https || text_starts_with(address, "http://"))
        address = strstr(address, "://") + strlen("://");
    return host_port_parse(address, &config->arena, &config->http_listener) ||
           setting_reject(property, err, "HOST:PORT or https://HOST:PORT, as in localhost:9404");
}

static void broker_config_destroy(void *value) {
    struct broker_config *config = value;
    properties_free(&config->static_settings);
    properties_free(&config->cluster_settings);
    properties_free(&config->broker_settings);
    properties_free(&config->connection_overrides);
    arena_free(&config->arena);
    free(config);
}

static struct properties usable_dynamic_settings(const struct properties *stored) {
    struct properties usable = {0};
    for (size_t i = 0; stored && i < stored->entries.count; i++) {
        const struct property *entry = &stored->entries.items[i];
        const struct setting *setting = setting_find(&broker_settings, entry->key);
        if (!setting)
            setting = connections_find_prefixed(entry->key);
        struct err ignored;
        if (security_find_dynamic(entry->key) ||
            (setting && setting->is_dynamic && setting_check(setting, entry, &ignored)))
            properties_put(&usable, *entry);
    }
    return usable;
}

struct broker_config *broker_config_build(const struct properties *static_settings,
                                          const struct properties *cluster,
                                          const struct properties *broker, struct err *err) {
    struct broker_config *config = NEW(struct broker_config);
    shared_init(&config->shared, broker_config_destroy);
    config->static_settings = properties_copy(static_settings);
    config->cluster_settings = usable_dynamic_settings(cluster);
    config->broker_settings = usable_dynamic_settings(broker);
    store_fields(config);
    if (read_roles(config, err) && broker_config_read_access(config, err) &&
        listener_configs_parse(static_settings, config->is_broker, config->is_controller,
                               &config->arena, &config->listeners, err) &&
        broker_config_read_voters(config, err) && read_folders(config, err) &&
        read_http_listener(config, err))
        return config;
    shared_unref(config);
    return NULL;
}

struct broker_config *broker_config_with_dynamic(const struct broker_config *base,
                                                 const struct properties *cluster,
                                                 const struct properties *broker) {
    struct err err;
    struct broker_config *config =
        broker_config_build(&base->static_settings, cluster, broker, &err);
    ASSERT(config); /* Only static settings can make it fail, and these have passed before. */
    return config;
}
