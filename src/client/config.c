#include "client/config.h"

#include "base/text.h"
#include "config/setting_rows.h"

/* A broker remembers this many of a producer's batches. */
enum { MAX_IDEMPOTENT_IN_FLIGHT = 5 };

#define NO_JAVA "Klamm's client cannot load Java classes."

static const struct setting_choice acks_choices[] = {
    {"all", ACKS_ALL}, {"-1", ACKS_ALL}, {"0", ACKS_NONE}, {"1", ACKS_LEADER}, {0}};

static const struct setting_choice codec_choices[] = {
    {"none", CODEC_NONE}, {"gzip", CODEC_GZIP}, {"snappy", CODEC_SNAPPY},
    {"lz4", CODEC_LZ4},   {"zstd", CODEC_ZSTD}, {0},
};

static const struct setting_choice reset_choices[] = {
    {"earliest", RESET_EARLIEST}, {"latest", RESET_LATEST}, {"none", RESET_NEVER}, {0}};

static const struct setting_choice isolation_choices[] = {
    {"read_uncommitted", CLIENT_READ_UNCOMMITTED}, {"read_committed", CLIENT_READ_COMMITTED}, {0}};

static bool is_protocol(const char *value) {
    enum security_protocol protocol;
    return !*value || security_protocol_parse(value, &protocol);
}

#define CONFIG client_config
static const struct setting rows[] = {
#include "client/config.def"
};

const struct setting_table client_settings = {rows, COUNT_OF(rows)};

static bool read_bootstrap_servers(const struct properties *properties, struct arena *arena,
                                   struct client_config *config, struct err *err) {
    struct text_list servers = config->bootstrap_servers;
    const struct property *property = properties_find(properties, "bootstrap.servers");
    if (servers.count == 0 || servers.count > MAX_BOOTSTRAP_SERVERS)
        return setting_reject(property, err, "from 1 to %d brokers", MAX_BOOTSTRAP_SERVERS);
    config->bootstrap_addresses = ARENA_ARRAY(arena, struct host_port, servers.count);
    for (size_t i = 0; i < servers.count; i++) {
        const char *scheme_end = strstr(servers.items[i], "://"); /* Java passes over a scheme. */
        if (!(config->credentials && config->credentials->tls) &&
            (text_starts_with(servers.items[i], "SSL://") ||
             text_starts_with(servers.items[i], "SASL_SSL://")))
            return setting_reject(property, err,
                                  "HOST:PORT; it is security.protocol that asks for TLS");
        struct host_port *address = &config->bootstrap_addresses[i];
        if (!host_port_parse(scheme_end ? scheme_end + 3 : servers.items[i], arena, address) ||
            address->port == 0)
            return setting_reject(property, err, "a list of HOST:PORT, as in localhost:9092");
        if (!*address->host)
            address->host = "localhost";
    }
    return true;
}

/* As in Java: idempotence gives way to the other settings, unless it was asked for. */
static bool settle_idempotence(const struct properties *properties, struct client_config *config,
                               struct err *err) {
    if (!config->enable_idempotence || (config->acks == ACKS_ALL && config->retries > 0 &&
                                        config->max_in_flight <= MAX_IDEMPOTENT_IN_FLIGHT))
        return true;
    config->enable_idempotence = false;
    const struct property *asked = properties_find(properties, "enable.idempotence");
    return !asked || setting_reject(asked, err,
                                    "false, unless acks is all, retries is above 0 and "
                                    "max.in.flight.requests.per.connection is at most %d",
                                    MAX_IDEMPOTENT_IN_FLIGHT);
}

static bool settle_transactions(const struct properties *properties, struct client_config *config,
                                struct err *err) {
    if (config->transactional_id && !*config->transactional_id)
        config->transactional_id = NULL;
    if (!config->transactional_id)
        return true;
    const struct property *property = properties_find(properties, "transactional.id");
    if (strlen(config->transactional_id) > INT16_MAX)
        return setting_reject(property, err, "at most %d bytes", INT16_MAX);
    return config->enable_idempotence ||
           setting_reject(property, err,
                          "none, unless enable.idempotence is true, acks is all, retries is above "
                          "0 and max.in.flight.requests.per.connection is at most %d",
                          MAX_IDEMPOTENT_IN_FLIGHT);
}

static bool read_credentials(const struct properties *properties, struct arena *arena,
                             struct client_config *config, struct err *err) {
    const char *name = properties_get(properties, "security.protocol");
    enum security_protocol protocol;
    if (!name || !security_protocol_parse(text_trimmed(name, strlen(name), arena), &protocol))
        return true;
    if (!credentials_of_client(properties, protocol, &config->credentials, err))
        return false;
    arena_hold(arena, config->credentials);
    return true;
}

bool client_config_parse(const struct properties *properties, struct arena *arena,
                         struct client_config *config, struct err *err) {
    *config = (struct client_config){0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct property *property = properties_find(properties, rows[i].name);
        if (property && !setting_check(&rows[i], property, err))
            return false;
        if (rows[i].has_field)
            setting_store(&rows[i], property ? property->value : rows[i].default_value, config,
                          arena);
    }
    return read_credentials(properties, arena, config, err) &&
           read_bootstrap_servers(properties, arena, config, err) &&
           settle_idempotence(properties, config, err) &&
           settle_transactions(properties, config, err);
}
