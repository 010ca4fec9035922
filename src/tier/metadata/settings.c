#include "tier/metadata/settings.h"

#include "base/text.h"
#include "config/setting_rows.h"
#include "tier/metadata/event.h"

#include <klamm/remote_storage.h>
#include <strings.h>

#define FAMILY "remote.log.metadata."
#define BYTE_ARRAY "org.apache.kafka.common.serialization.ByteArray"

enum { MAX_SHARDS = 10000 };

static bool is_retention(const char *value) {
    int64_t number;
    return text_to_i64(value, &number) && (number == -1 || number > 0);
}

#define CONFIG catalog_settings
/* clang-format off */
static const struct setting rows[] = {
SETTING(INT, partition_count, PARTITION_COUNT_KEY, "50", BETWEEN(1, MAX_SHARDS))
SETTING(SHORT, replication_factor, REPLICATION_FACTOR_KEY, "3", AT_LEAST(1))
SETTING(SHORT, min_isr, FAMILY "topic.min.isr", "2", AT_LEAST(1))
SETTING(LONG, retention_ms, FAMILY "topic.retention.ms", "-1", .is_valid = is_retention,
        .expected = "-1, or a whole number above 0")
SETTING(LONG, consume_wait_ms, FAMILY "consume.wait.ms", "120000", AT_LEAST(0))
SETTING(LONG, init_timeout_ms, FAMILY "initialization.retry.max.timeout.ms", "120000", AT_LEAST(0))
SETTING(LONG, init_interval_ms, FAMILY "initialization.retry.interval.ms", "100", AT_LEAST(0))
};
/* clang-format on */
static const struct setting_table manager_settings = {rows, COUNT_OF(rows)};

static const struct {
    const char *name, *prefix;
} roles[CLIENT_ROLE_COUNT] = {
    [ADMIN_CLIENT] = {"admin", KLAMM_RLMM_ADMIN_PREFIX},
    [PRODUCER_CLIENT] = {"producer", KLAMM_RLMM_PRODUCER_PREFIX},
    [CONSUMER_CLIENT] = {"consumer", KLAMM_RLMM_CONSUMER_PREFIX},
};

enum {
    ADMIN = 1 << ADMIN_CLIENT,
    PRODUCER = 1 << PRODUCER_CLIENT,
    CONSUMER = 1 << CONSUMER_CLIENT,
    ALL = ADMIN | PRODUCER | CONSUMER,
};

/* The keys that have an effect, and in which clients. Those with a value are forced to it. */
static const struct client_key {
    const char *name;
    int roles;
    const char *forced;
} client_keys[] = {
    {"bootstrap.servers", ALL},
    {"client.id", ALL, "__remote_log_metadata_client"}, /* And then the broker and the client. */
    {"receive.buffer.bytes", ALL},
    {"request.timeout.ms", ALL},
    {"retry.backoff.max.ms", ALL},
    {"retry.backoff.ms", ALL},
    {"security.protocol", ALL},
    {"send.buffer.bytes", ALL},
    {"socket.connection.setup.timeout.ms", ALL},
    {"default.api.timeout.ms", ADMIN | CONSUMER},
    {"metadata.max.age.ms", PRODUCER | CONSUMER},

    {"acks", PRODUCER, "all"},
    {"enable.idempotence", PRODUCER, "true"},
    {"key.serializer", PRODUCER, BYTE_ARRAY "Serializer"},
    {"value.serializer", PRODUCER, BYTE_ARRAY "Serializer"},
    {"batch.size", PRODUCER},
    {"buffer.memory", PRODUCER},
    {"compression.gzip.level", PRODUCER},
    {"compression.lz4.level", PRODUCER},
    {"compression.type", PRODUCER},
    {"compression.zstd.level", PRODUCER},
    {"delivery.timeout.ms", PRODUCER},
    {"linger.ms", PRODUCER},
    {"max.block.ms", PRODUCER},
    {"max.in.flight.requests.per.connection", PRODUCER},
    {"max.request.size", PRODUCER},
    {"retries", PRODUCER},

    /* Kafka leaves the first alone, but a topic made that way has the wrong partition count. */
    {"allow.auto.create.topics", CONSUMER, "false"},
    {"auto.offset.reset", CONSUMER, "earliest"},
    {"enable.auto.commit", CONSUMER, "false"},
    {"exclude.internal.topics", CONSUMER, "false"},
    {"key.deserializer", CONSUMER, BYTE_ARRAY "Deserializer"},
    {"value.deserializer", CONSUMER, BYTE_ARRAY "Deserializer"},
    {"check.crcs", CONSUMER},
    {"fetch.max.bytes", CONSUMER},
    {"fetch.max.wait.ms", CONSUMER},
    {"fetch.min.bytes", CONSUMER},
    {"isolation.level", CONSUMER},
    {"max.partition.fetch.bytes", CONSUMER},
};

static bool is_of_security(const char *name) {
    return setting_find(&client_settings, name) &&
           (security_has_key(name) || text_equal(name, "sasl.mechanism"));
}

static const struct client_key *find_key(const char *name, int wanted_roles) {
    static const struct client_key of_security = {NULL, ALL};
    if (wanted_roles && is_of_security(name))
        return &of_security;
    for (size_t i = 0; i < COUNT_OF(client_keys); i++) {
        if ((client_keys[i].roles & wanted_roles) && text_equal(client_keys[i].name, name))
            return &client_keys[i];
    }
    return NULL;
}

/* The rest of the text, or NULL if it does not start so. */
static const char *after(const char *text, const char *prefix) {
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* For a key without rlmm.config.: the clients that it is for, if any, and their name for it. */
static int roles_of(const char *key, const char **name) {
    if ((*name = after(key, KLAMM_RLMM_COMMON_CLIENT_PREFIX)))
        return ALL;
    for (int role = 0; role < CLIENT_ROLE_COUNT; role++) {
        if ((*name = after(key, roles[role].prefix)))
            return 1 << role;
    }
    return 0;
}

static void warn(struct catalog_settings *settings, const struct property *property,
                 const char *reason) {
    const char *origin = property->origin;
    properties_set(&settings->idle_keys, property->key, reason);
    ARRAY_PUSH(&settings->warnings,
               arena_printf(&settings->arena, "%s%signoring %s: %s", origin ? origin : "",
                            origin ? ": " : "", property->key, reason));
}

/* Checking what was typed */

static const char *reason_to_ignore(const char *name, int for_roles, struct arena *arena) {
    if (find_key(name, ALL & ~for_roles))
        return "it is for another of the three clients";
    const struct setting *nearest = setting_find_nearest(&client_settings, name);
    if (!setting_find(&client_settings, name) && nearest && find_key(nearest->name, for_roles))
        return arena_printf(arena, "there is no such setting; is %s meant?", nearest->name);
    return "the remote log metadata manager's clients cannot honour it";
}

static bool check_client_key(struct catalog_settings *settings, const struct property *property,
                             const char *name, int for_roles, struct err *err) {
    struct arena *arena = &settings->arena;
    const struct client_key *key = find_key(name, for_roles);
    if (!key)
        warn(settings, property, reason_to_ignore(name, for_roles, arena));
    else if (!key->forced)
        return setting_check(setting_find(&client_settings, name), property, err);
    else if (strcasecmp(key->forced, property->value) != 0)
        warn(settings, property, "its value is forced; klamm tier clients shows to what");
    return true;
}

static bool check_key(struct catalog_settings *settings, const struct property *property,
                      struct err *err) {
    struct arena *arena = &settings->arena;
    const char *key = after(property->key, settings->prefix), *name;
    if (!key) {
        if (roles_of(property->key, &name) || setting_find(&manager_settings, property->key))
            warn(settings, property,
                 arena_printf(arena, "it lacks the prefix %s", settings->prefix));
        return true;
    }
    int for_roles = roles_of(key, &name);
    if (for_roles)
        return check_client_key(settings, property, name, for_roles, err);
    const struct setting *row = setting_find(&manager_settings, key);
    if (row) {
        if (!setting_check(row, property, err))
            return false;
        setting_store(row, property->value, settings, arena);
    } else if (find_key(key, ALL)) {
        warn(settings, property,
             arena_printf(arena, "a client's key goes after %s" KLAMM_RLMM_COMMON_CLIENT_PREFIX,
                          settings->prefix));
    } else if ((row = setting_find_nearest(&manager_settings, key))) {
        warn(settings, property,
             arena_printf(arena, "there is no such setting; is %s%s meant?", settings->prefix,
                          row->name));
    } else {
        warn(settings, property, "the remote log metadata manager has no such setting");
    }
    return true;
}

/* Layering */

static struct client_entry *find_entry(const struct catalog_client *client, const char *key) {
    for (size_t i = 0; i < client->entries.count; i++) {
        if (text_equal(client->entries.items[i].property.key, key))
            return &client->entries.items[i];
    }
    return NULL;
}

static void put(struct catalog_settings *settings, int role, struct property property,
                const char *source) {
    struct catalog_client *client = &settings->clients[role];
    struct client_entry entry = {property, source, !find_key(property.key, 1 << role)};
    struct client_entry *old = find_entry(client, property.key);
    if (old)
        *old = entry;
    else
        ARRAY_PUSH(&client->entries, entry);
}

static void put_defaults(struct catalog_settings *settings, int role) {
    for (size_t i = 0; i < client_settings.count; i++) {
        const struct setting *row = &client_settings.rows[i];
        if (find_key(row->name, 1 << role) && !is_of_security(row->name))
            put(settings, role, (struct property){row->name, row->default_value}, "default");
    }
}

/* NULL on a node that is no broker. */
static const struct listener_config *find_listener(const struct broker_config *config) {
    const char *name = config->tier_catalog_listener;
    for (size_t i = 0; i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        if (name ? strcasecmp(listener->name, name) == 0 : listener->is_inter_broker)
            return listener;
    }
    return NULL;
}

static void put_listener(struct catalog_settings *settings, int role,
                         const struct listener_config *listener, const char *source) {
    const char *host = *listener->advertised.host ? listener->advertised.host : "localhost";
    bool is_ipv6 = strchr(host, ':') != NULL;
    const char *address =
        arena_printf(&settings->arena, "%s%s%s:%d", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                     listener->advertised.port ? listener->advertised.port : listener->bind.port);
    put(settings, role, (struct property){"bootstrap.servers", address}, source);
    put(settings, role,
        (struct property){"security.protocol", security_protocol_name(listener->protocol)}, source);
}

static void put_typed(struct catalog_settings *settings, int role, const struct properties *typed,
                      const char *prefix, const char *source) {
    for (size_t i = 0; i < typed->entries.count; i++) {
        struct property property = typed->entries.items[i];
        const char *key = after(property.key, settings->prefix);
        if (!key || !(property.key = after(key, prefix)))
            continue;
        if (text_equal(property.key, "bootstrap.servers"))
            settings->clients[role].goes_to_own_address = false;
        put(settings, role, property, source);
    }
}

static void put_forced(struct catalog_settings *settings, int role, int32_t broker_id) {
    for (size_t i = 0; i < COUNT_OF(client_keys); i++) {
        struct property property = {client_keys[i].name, client_keys[i].forced};
        if (!property.value || !(client_keys[i].roles & (1 << role)))
            continue;
        if (text_equal(property.key, "client.id"))
            property.value = arena_printf(&settings->arena, "%s_%d_%s", property.value, broker_id,
                                          roles[role].name);
        put(settings, role, property, "forced");
    }
}

static int compare_entries(const void *a, const void *b) {
    const struct client_entry *left = a, *right = b;
    return strcmp(left->property.key, right->property.key);
}

static bool parse_client(struct catalog_client *client, struct arena *arena, struct err *err) {
    struct properties properties = {0};
    for (size_t i = 0; i < client->entries.count; i++) {
        if (!client->entries.items[i].is_ignored)
            properties_put(&properties, client->entries.items[i].property);
    }
    if (client->goes_to_own_address) /* Its port may not be known yet. */
        properties_remove(&properties, "bootstrap.servers");
    bool ok = client_config_parse(&properties, arena, &client->config, err);
    properties_free(&properties);
    client->config.is_patient = client->config.never_creates_topics = true;
    return ok || err_prefix(err, "the remote log metadata manager's %s client", client->name);
}

static bool layer_client(struct catalog_settings *settings, int role,
                         const struct broker_config *config, struct err *err) {
    const struct listener_config *listener = find_listener(config);
    struct catalog_client *client = &settings->clients[role];
    client->name = roles[role].name;
    client->goes_to_own_address = true;
    put_defaults(settings, role);
    if (listener)
        put_listener(settings, role, listener,
                     config->tier_catalog_listener ? "common" : "default");
    put_typed(settings, role, &config->static_settings, KLAMM_RLMM_COMMON_CLIENT_PREFIX, "common");
    put_typed(settings, role, &config->static_settings, roles[role].prefix, client->name);
    put_forced(settings, role, config->node_id);
    ARRAY_SORT(&client->entries, compare_entries);
    return parse_client(client, &settings->arena, err);
}

static void warn_if_unsecured(struct catalog_settings *settings, const struct property *property) {
    const char *key = after(property->key, settings->prefix), *name;
    int for_roles = key ? roles_of(key, &name) : 0;
    for (int role = 0; role < CLIENT_ROLE_COUNT; role++)
        if ((for_roles & (1 << role)) && settings->clients[role].config.credentials)
            return;
    if (for_roles && is_of_security(name))
        warn(settings, property, "security.protocol is PLAINTEXT");
}

struct catalog_settings *catalog_settings_read(const struct broker_config *config,
                                               struct err *err) {
    struct catalog_settings *settings = NEW(struct catalog_settings);
    settings->prefix = config->tier_catalog_prefix;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        setting_store(&rows[i], rows[i].default_value, settings, &settings->arena);
    /* With tiered storage on, the broker's config has checked this, the class and the listener. */
    bool ok = settings->prefix ||
              fail(err, INVALID_CONFIG, FAMILY "manager.impl.prefix is empty; expected a prefix");
    for (size_t i = 0; ok && i < config->static_settings.entries.count; i++)
        ok = check_key(settings, &config->static_settings.entries.items[i], err);
    for (int role = 0; ok && role < CLIENT_ROLE_COUNT; role++)
        ok = layer_client(settings, role, config, err);
    for (size_t i = 0; ok && i < config->static_settings.entries.count; i++)
        warn_if_unsecured(settings, &config->static_settings.entries.items[i]);
    if (ok)
        return settings;
    catalog_settings_free(settings);
    return NULL;
}

void catalog_settings_set_own_address(struct catalog_settings *settings, const char *address) {
    struct host_port own;
    bool is_valid = host_port_parse(address, &settings->arena, &own);
    ASSERT(is_valid);
    if (!*own.host)
        own.host = "localhost";
    for (int role = 0; role < CLIENT_ROLE_COUNT; role++) {
        if (settings->clients[role].goes_to_own_address)
            settings->clients[role].config.bootstrap_addresses[0] = own;
    }
}

bool catalog_explain_refusal(const struct catalog_settings *settings, enum client_role role,
                             const char *right, struct err *err) {
    if (err->code != TOPIC_AUTHORIZATION_FAILED && err->code != CLUSTER_AUTHORIZATION_FAILED)
        return false;
    const struct credentials *credentials = settings->clients[role].config.credentials;
    const char *user = credentials ? properties_get(&credentials->options, "username") : NULL;
    return fail(err, err->code,
                "its user%s%.100s lacks the right %s on topic '" CATALOG_TOPIC
                "' (%s); grant that, "
                "or log this client in as another user with keys under %s%s",
                user ? " " : "", user ? user : "", right, kafka_code_name(err->code),
                settings->prefix, roles[role].prefix);
}

void catalog_settings_free(struct catalog_settings *settings) {
    if (!settings)
        return;
    for (int role = 0; role < CLIENT_ROLE_COUNT; role++)
        ARRAY_FREE(&settings->clients[role].entries);
    ARRAY_FREE(&settings->warnings);
    properties_free(&settings->idle_keys);
    arena_free(&settings->arena);
    free(settings);
}

bool client_entry_is_secret(const struct client_entry *entry) {
    const struct property *property = &entry->property;
    if (property->is_secret)
        return true;
    if (is_of_security(property->key))
        return setting_find(&client_settings, property->key)->type == SETTING_PASSWORD;
    if (find_key(property->key, ALL))
        return false;
    /* Any other key may hold a credential, whatever it is called, unless it is a time or a size. */
    return !text_ends_with(property->key, ".ms") && !text_ends_with(property->key, ".bytes") &&
           !text_ends_with(property->key, ".records");
}
