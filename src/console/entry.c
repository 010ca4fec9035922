#include "console/entry.h"

#include "base/text.h"
#include "survey/survey.h"

#include <arpa/inet.h>
#include <strings.h>

struct candidate {
    const struct console_endpoint *endpoint;
    bool identifies, needs_certificate;
    struct text_list mechanisms;
};

static struct candidate examine(const struct broker_config *config,
                                const struct console_endpoint *endpoint, struct arena *arena) {
    enum security_protocol protocol = endpoint->listener->protocol;
    struct properties settings = security_of_listener(config, endpoint->listener->name, NULL);
    const char *auth =
        protocol_has_tls(protocol) ? security_text(&settings, "ssl.client.auth") : NULL;
    struct candidate candidate = {
        endpoint, protocol_has_sasl(protocol) || (auth && strcasecmp(auth, "none") != 0),
        auth && strcasecmp(auth, "required") == 0};
    struct text_list all =
        text_list_split(security_text(&settings, "sasl.enabled.mechanisms"), arena);
    candidate.mechanisms.items = all.items;
    for (size_t i = 0; protocol_has_sasl(protocol) && i < all.count; i++) {
        enum sasl_mechanism mechanism;
        if (sasl_mechanism_parse(all.items[i], &mechanism) && mechanism != SASL_OAUTHBEARER)
            candidate.mechanisms.items[candidate.mechanisms.count++] = all.items[i];
    }
    properties_free(&settings);
    return candidate;
}

/* 0 if it will not do. People log in where clients do, since the brokers' own listener may have
 * users that only the network keeps from them. But that one is sure to be within this node's reach.
 */
static int merit_of(const struct candidate *candidate, bool is_secured, const char *wanted) {
    const struct listener_config *listener = candidate->endpoint->listener;
    if (wanted && strcasecmp(wanted, listener->name) != 0)
        return 0;
    if (!is_secured)
        return 1 + listener->is_inter_broker;
    bool takes_passwords = candidate->mechanisms.count > 0 && !candidate->needs_certificate;
    return takes_passwords ? 1 + !listener->is_inter_broker : 0;
}

static void describe_client(struct entry *entry, const struct broker_config *config,
                            const struct console_endpoint *endpoint) {
    const struct listener_config *listener = endpoint->listener;
    struct properties settings = security_of_listener(config, listener->name, NULL);
    for (size_t i = 0; protocol_has_tls(listener->protocol) && i < settings.entries.count; i++) {
        const struct property *setting = &settings.entries.items[i];
        if (text_starts_with(setting->key, "ssl.truststore.") ||
            text_equal(setting->key, "ssl.endpoint.identification.algorithm"))
            properties_put(&entry->client, *setting);
    }
    properties_free(&settings);
    properties_set(&entry->client, "bootstrap.servers",
                   host_and_port(endpoint->host, endpoint->port).text);
    properties_set(&entry->client, "security.protocol", security_protocol_name(listener->protocol));
    properties_set(&entry->client, "client.id", "klamm-console");
}

static bool is_private(const struct address *http) {
    struct address_text host = address_host(http);
    return host_is_loopback(host.text) && !text_equal(host.text, "0.0.0.0") &&
           !text_equal(host.text, "::");
}

/* A port that was opened for Prometheus must not begin to show records, or take passwords in the
 * clear, unless its owner says so. */
static const char *check_exposure(const struct broker_config *config, const struct address *http,
                                  bool is_secured) {
    if (is_private(http) || broker_config_is_set(config, "http.console.enable"))
        return NULL;
    if (!is_secured)
        return "Other machines can reach http.listener, and the console would show them every "
               "record. To allow that, set http.console.enable=true.";
    return config->is_http_listener_https
               ? NULL
               : "Other machines can reach http.listener, and passwords would cross the network in "
                 "the clear. Give it an https:// address; or, if a proxy adds TLS, set "
                 "http.console.enable=true.";
}

static const char *explain_lack(const char *wanted, bool is_secured, struct arena *arena) {
    if (wanted)
        return arena_printf(
            arena, "http.console.listener.name is %s; expected one of this node's listeners%s.",
            wanted,
            is_secured ? " that takes SASL by PLAIN or SCRAM, and needs no client "
                         "certificate"
                       : " for clients");
    return "This cluster is secured, so the console must ask it in your own name, and it can pass "
           "on only a password. Add a listener that takes SASL by PLAIN or SCRAM, and needs no "
           "client certificate. The node's own certificate is never used, since it would give "
           "every visitor the node's rights.";
}

static const char *choose(struct entry *entry, const struct broker_config *config,
                          const struct address *http, const struct console_endpoint *endpoints,
                          size_t count) {
    if (!config->http_console_enable)
        return "It is turned off by http.console.enable.";
    if (!config->is_broker)
        return "This node is only a controller. Open the console of any broker.";
    struct candidate *candidates = ARENA_ARRAY(&entry->arena, struct candidate, count);
    bool is_secured = config->has_authorizer;
    for (size_t i = 0; i < count; i++) {
        candidates[i] = examine(config, &endpoints[i], &entry->arena);
        is_secured |= candidates[i].identifies;
    }
    const char *wanted = config->http_console_listener_name;
    wanted = wanted && *wanted ? wanted : NULL;
    const struct candidate *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (merit_of(&candidates[i], is_secured, wanted) >
            (best ? merit_of(best, is_secured, wanted) : 0))
            best = &candidates[i];
    if (!best)
        return explain_lack(wanted, is_secured, &entry->arena);
    const char *refusal = check_exposure(config, http, is_secured);
    if (refusal)
        return refusal;
    entry->kind = is_secured ? ENTRY_BY_LOGIN : ENTRY_OPEN;
    entry->mechanisms = best->mechanisms;
    describe_client(entry, config, best->endpoint);
    return NULL;
}

void entry_decide(struct entry *entry, const struct broker_config *config,
                  const struct address *http, const struct console_endpoint *endpoints,
                  size_t endpoint_count) {
    entry->refusal = choose(entry, config, http, endpoints, endpoint_count);
    ARRAY_PUSH(&entry->hosts, "localhost");
    if (config->http_listener.host)
        ARRAY_PUSH(&entry->hosts, config->http_listener.host);
    for (size_t i = 0; i < endpoint_count; i++)
        ARRAY_PUSH(&entry->hosts, arena_text(&entry->arena, endpoints[i].host));
    for (size_t i = 0; i < config->http_console_hosts.count; i++)
        ARRAY_PUSH(&entry->hosts, config->http_console_hosts.items[i]);
}

void entry_free(struct entry *entry) {
    properties_free(&entry->client);
    ARRAY_FREE(&entry->hosts);
    arena_free(&entry->arena);
}

bool entry_knows_host(const struct entry *entry, const char *header, struct arena *arena) {
    struct host_port address;
    if (!header || !(host_port_parse(header, arena, &address) ||
                     host_port_parse(arena_printf(arena, "%s:80", header), arena, &address)))
        return false;
    struct in6_addr number;
    bool is_known = inet_pton(AF_INET, address.host, &number) == 1 ||
                    inet_pton(AF_INET6, address.host, &number) == 1;
    for (size_t i = 0; *address.host && i < entry->hosts.count; i++)
        is_known |= strcasecmp(address.host, entry->hosts.items[i]) == 0;
    return is_known;
}

static void append_option(struct buffer *module, const char *key, const char *value) {
    buffer_printf(module, " %s=\"", key);
    for (; *value; value++)
        buffer_printf(module, strchr("\"\\\n", *value) ? "\\%c" : "%c",
                      *value == '\n' ? 'n' : *value);
    buffer_printf(module, "\"");
}

struct properties entry_client_of(const struct entry *entry, const char *mechanism,
                                  const char *user, const char *password) {
    struct buffer module = {0};
    buffer_printf(&module, "org.apache.kafka.common.security.%s required",
                  text_equal(mechanism, "PLAIN") ? "plain.PlainLoginModule"
                                                 : "scram.ScramLoginModule");
    append_option(&module, "username", user);
    append_option(&module, "password", password);
    buffer_printf(&module, ";");
    struct properties client = properties_copy(&entry->client);
    properties_set(&client, "sasl.mechanism", mechanism);
    properties_set(&client, "sasl.jaas.config", buffer_text(&module));
    buffer_free(&module);
    return client;
}

klamm_admin *entry_open_admin(const struct properties *client, struct err *err) {
    klamm_property *pairs = NEW_ARRAY(klamm_property, client->entries.count);
    klamm_admin_options options = KLAMM_ADMIN_OPTIONS_INIT;
    options.properties = pairs;
    for (size_t i = 0; i < client->entries.count; i++)
        pairs[options.property_count++] =
            (klamm_property){client->entries.items[i].key, client->entries.items[i].value};
    klamm_admin *admin;
    bool ok = survey_check(&(struct survey){.err = err}, klamm_admin_open(&options, &admin));
    free(pairs);
    return ok ? admin : NULL;
}
