#include "connect/setup/worker_config.h"

#include "base/logger.h"
#include "base/text.h"
#include "config/logging.h"
#include "config/security.h"
#include "config/setting_rows.h"
#include "connect/setup/client_settings.h"

#include <strings.h>

#define NO_JAVA "Klamm's worker cannot load Java classes."
#define NO_SIGNING "Workers have no routes of their own to sign requests for."

#define BASIC_AUTH_CLASS                                                                           \
    "org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension"

enum { MAX_ALLOWED_PATHS = 1000 };

#define CONFIG worker_config
static const struct setting rows[] = {
#include "connect/setup/worker.def"
};

static const struct setting_table worker_settings = {rows, COUNT_OF(rows)};

/* Keys under these are for a converter, a client, a topic or a provider to read. */
static const char *const prefixes[] = {
    "key.converter.",  "value.converter.", "header.converter.", "producer.",
    "consumer.",       "admin.",           "config.providers.", "config.storage.",
    "offset.storage.", "status.storage.",
};

static const char *const policy_names[] = {"All", "None", "Principal", "Allowlist"};

const char *override_policy_name(enum override_policy policy) { return policy_names[policy]; }

bool worker_allows_override(const struct worker_config *config, const char *key) {
    switch (config->override_policy) {
    case OVERRIDE_ALL: return true;
    case OVERRIDE_NONE: return false;
    case OVERRIDE_PRINCIPAL:
        return text_equal(key, "security.protocol") || text_equal(key, "sasl.mechanism") ||
               text_equal(key, "sasl.jaas.config");
    case OVERRIDE_ALLOWLIST: return text_list_holds(config->override_allowlist, key);
    }
    UNREACHABLE();
}

static bool read_policy(struct worker_config *config, struct err *err) {
    for (size_t i = 0; i < COUNT_OF(policy_names); i++) {
        const char *class =
            arena_printf(&config->arena, "%sConnectorClientConfigOverridePolicy", policy_names[i]);
        if (text_equal(config->override_policy_name, policy_names[i]) ||
            text_ends_with(config->override_policy_name, class)) {
            config->override_policy = (enum override_policy)i;
            return true;
        }
    }
    return setting_reject(
        properties_find(&config->properties, "connector.client.config.override.policy"), err,
        "All, None, Principal or Allowlist");
}

static bool read_exactly_once(struct worker_config *config, struct err *err) {
    static const char *const names[] = {"disabled", "preparing", "enabled"};
    const struct property *property =
        properties_find(&config->properties, "exactly.once.source.support");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(config->exactly_once_name, names[i]) != 0)
            continue;
        config->exactly_once = (enum exactly_once)i;
        return i == EXACTLY_ONCE_DISABLED || worker_is_distributed(config) ||
               setting_reject(property, err,
                              "disabled. Only a distributed worker, which has a group.id, keeps "
                              "offsets where a transaction can hold them.");
    }
    return setting_reject(property, err, "disabled, preparing or enabled");
}

static bool add_listeners(struct worker_config *config, const char *key, struct text_list urls,
                          struct rest_listener listener, struct err *err) {
    const struct property *property = properties_find(&config->properties, key);
    for (size_t i = 0; i < urls.count; i++) {
        char *url = arena_text(&config->arena, urls.items[i]);
        if (text_ends_with(url, "/"))
            url[strlen(url) - 1] = '\0';
        listener.is_https = strncasecmp(url, "https://", strlen("https://")) == 0;
        const char *scheme = listener.is_https ? "https://" : "http://";
        if (strncasecmp(url, scheme, strlen(scheme)) != 0 ||
            !host_port_parse(url + strlen(scheme), &config->arena, &listener.address))
            return setting_reject(property, err, "a list of http://HOST:PORT or https://HOST:PORT");
        if (config->listener_count == MAX_REST_LISTENERS)
            return setting_reject(property, err, "at most %d listeners", MAX_REST_LISTENERS);
        config->listeners[config->listener_count++] = listener;
    }
    return true;
}

/* As in Kafka, an empty admin.listeners turns the admin routes off. */
static bool read_listeners(struct worker_config *config, struct err *err) {
    bool is_admin_apart = properties_find(&config->properties, "admin.listeners") != NULL;
    if (config->listener_urls.count == 0)
        return setting_reject(properties_find(&config->properties, "listeners"), err,
                              "at least one http://HOST:PORT");
    return add_listeners(
               config, "listeners", config->listener_urls,
               (struct rest_listener){.serves_connectors = true, .serves_admin = !is_admin_apart},
               err) &&
           add_listeners(config, "admin.listeners", config->admin_listener_urls,
                         (struct rest_listener){.serves_admin = true}, err);
}

static bool advertise(struct worker_config *config, bool is_https) {
    config->advertises_https = is_https;
    for (size_t i = 0; i < config->listener_urls.count; i++) {
        if (config->listeners[i].is_https == is_https) {
            config->advertised_listener = i;
            return true;
        }
    }
    return false;
}

/* As in Kafka, it is http where there is a choice. A proxy may speak what no listener does. */
static bool read_advertised(struct worker_config *config, struct err *err) {
    const char *scheme = config->advertised_scheme;
    if (!scheme || !*scheme)
        return advertise(config, false) || advertise(config, true);
    const struct property *property =
        properties_find(&config->properties, "rest.advertised.listener");
    bool is_https = strcasecmp(scheme, "https") == 0;
    if (!is_https && strcasecmp(scheme, "http") != 0)
        return setting_reject(property, err, "http or https");
    return advertise(config, is_https) || config->advertised_port != 0 ||
           setting_reject(property, err,
                          "the protocol of one of `listeners`, or else a rest.advertised.port");
}

static bool check_extensions(const struct worker_config *config, struct err *err) {
    for (size_t i = 0; i < config->extension_classes.count; i++)
        if (!text_equal(config->extension_classes.items[i], BASIC_AUTH_CLASS))
            return setting_reject(properties_find(&config->properties, "rest.extension.classes"),
                                  err, "none, or " BASIC_AUTH_CLASS ". " NO_JAVA);
    return true;
}

static void warn_of_open_providers(struct worker_config *config) {
    struct arena *arena = &config->arena;
    const struct properties *all = &config->properties;
    struct text_list names = text_list_split(properties_get(all, "config.providers"), arena);
    for (size_t i = 0; i < names.count; i++) {
        const char *prefix = arena_printf(arena, "config.providers.%s.", names.items[i]);
        const char *class = properties_get(all, arena_printf(arena, "%sclass", prefix));
        const char *key = arena_printf(arena, "%sparam.allowed.paths", prefix);
        if (!text_ends_with(class, "EnvVarConfigProvider") &&
            text_list_split(properties_get(all, key), arena).count == 0)
            LOG_WARN("connectors can read any file through the config provider %s, whatever "
                     "connector.allowed.paths says; set %s",
                     names.items[i], key);
    }
}

/* An empty list allows no file. */
static bool read_confinement(struct worker_config *config, struct err *err) {
    const struct property *property =
        properties_find(&config->properties, "connector.allowed.paths");
    if (!property)
        return true;
    struct text_list paths = config->allowed_paths;
    bool ok = paths.count <= MAX_ALLOWED_PATHS;
    for (size_t i = 0; i < paths.count; i++)
        ok = ok && *paths.items[i] == '/';
    if (!ok)
        return setting_reject(property, err, "at most %d absolute paths", MAX_ALLOWED_PATHS);
    struct confinement *confinement = ARENA_NEW(&config->arena, struct confinement);
    *confinement = confinement_of(paths.items, paths.count, &config->arena);
    config->confinement = confinement;
    warn_of_open_providers(config);
    return true;
}

static bool require(const char *value, const char *key, const char *who, struct err *err) {
    return (value && *value) || fail(err, INVALID_CONFIG, "%s needs %s to be set", who, key);
}

static bool check_mode(const struct worker_config *config, struct err *err) {
    if (!require(config->key_converter, "key.converter", "a worker", err) ||
        !require(config->value_converter, "value.converter", "a worker", err))
        return false;
    if (!worker_is_distributed(config))
        return require(config->offset_file, "offset.storage.file.filename",
                       "a worker without a group.id is standalone, and", err);
    const char *who = "a worker with a group.id is distributed, and";
    if (!require(config->group_id, "group.id", "a distributed worker", err) ||
        !require(config->config_topic, "config.storage.topic", who, err) ||
        !require(config->offset_topic, "offset.storage.topic", who, err) ||
        !require(config->status_topic, "status.storage.topic", who, err))
        return false;
    if (text_equal(config->config_topic, config->offset_topic) ||
        text_equal(config->config_topic, config->status_topic) ||
        text_equal(config->offset_topic, config->status_topic))
        return fail(err, INVALID_CONFIG,
                    "config.storage.topic, offset.storage.topic and status.storage.topic must be "
                    "three different topics");
    return config->client.heartbeat_interval_ms < config->session_timeout_ms ||
           fail(err, INVALID_CONFIG,
                "heartbeat.interval.ms is %d; expected less than "
                "session.timeout.ms, which is %d",
                config->client.heartbeat_interval_ms, config->session_timeout_ms);
}

static bool read_values(struct worker_config *config, struct err *err) {
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct property *property = properties_find(&config->properties, rows[i].name);
        if (property && !setting_check(&rows[i], property, err))
            return false;
        if (!rows[i].has_field)
            continue;
        setting_store(&rows[i], property ? property->value : rows[i].default_value, config,
                      &config->arena);
        /* A blank is stored as null, which a field that has a default must never be. */
        const char **text = (const char **)((char *)config + rows[i].offset);
        if (rows[i].type == SETTING_STRING && rows[i].default_value && *rows[i].default_value &&
            !*text)
            return setting_reject(property, err, "a value, or no such line");
    }
    if (!client_settings_check(&config->properties, err) ||
        !client_config_parse(&config->properties, &config->arena, &config->client, err))
        return false;
    config->client.is_patient = true;
    config->client.session_timeout_ms = config->session_timeout_ms;
    config->client.max_poll_interval_ms = config->rebalance_timeout_ms;
    config->client.group_instance_id = NULL;
    if (!properties_find(&config->properties, "client.id"))
        config->client.client_id = "connect-worker";
    return true;
}

static bool is_read_elsewhere(const char *key) {
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts_with(key, prefixes[i]))
            return true;
    }
    return setting_find(&client_settings, key) ||
           (text_starts_with(key, HTTPS_PREFIX) && security_has_key(key + strlen(HTTPS_PREFIX)));
}

static const struct setting_table *table_nearest_to(const char *key) {
    return setting_find_nearest(&client_settings, key) ? &client_settings : &worker_settings;
}

struct key_verdict worker_judge_key(const struct property *entry, struct arena *arena) {
    const struct setting *row = setting_find(&worker_settings, entry->key);
    if (!row)
        row = setting_find(&client_settings, entry->key);
    if (!row && is_read_elsewhere(entry->key))
        return (struct key_verdict){KEY_HONOURED};
    return key_verdict_of(table_nearest_to(entry->key), row, entry, arena);
}

static void report_idle_keys(const struct properties *properties) {
    for (size_t i = 0; i < properties->entries.count; i++) {
        const struct property *entry = &properties->entries.items[i];
        const struct setting *row = setting_find(&worker_settings, entry->key);
        if (row && row->support == SETTING_IGNORED)
            LOG_INFO("%s: %s is ignored. %s", entry->origin, entry->key, row->doc);
        if (!row && !is_read_elsewhere(entry->key))
            setting_report_unknown(table_nearest_to(entry->key), entry);
    }
}

struct worker_config *worker_config_load(const struct config_sources *sources, struct err *err) {
    struct worker_config *config = NEW(struct worker_config);
    config->host = sources->host;
    if (config_sources_gather(sources, &config->properties, err)) {
        if (!sources->is_quiet)
            report_idle_keys(&config->properties);
        if (read_values(config, err) && read_policy(config, err) && read_listeners(config, err) &&
            read_advertised(config, err) && check_extensions(config, err) &&
            read_confinement(config, err) && read_exactly_once(config, err) &&
            check_mode(config, err))
            return config;
    }
    worker_config_free(config);
    return NULL;
}

void worker_config_free(struct worker_config *config) {
    if (!config)
        return;
    properties_free(&config->properties);
    arena_free(&config->arena);
    free(config);
}
