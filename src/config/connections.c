#include "config/connections.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>

const char *numeric_host_normalize(const char *text, struct arena *arena) {
    size_t length = strlen(text);
    if (text[0] == '[' && text[length - 1] == ']')
        text = arena_text_n(arena, text + 1, length - 2);
    struct in6_addr v6;
    char out[INET6_ADDRSTRLEN];
    if (inet_pton(AF_INET, text, &v6) == 1)
        return arena_text(arena, text);
    if (inet_pton(AF_INET6, text, &v6) != 1)
        return NULL;
    return arena_text(arena, IN6_IS_ADDR_V4MAPPED(&v6)
                                 ? inet_ntop(AF_INET, &v6.s6_addr[12], out, sizeof(out))
                                 : inet_ntop(AF_INET6, &v6, out, sizeof(out)));
}

static bool parse_overrides(const char *value, struct properties *counts) {
    struct arena arena = {0};
    struct text_list items = text_list_split(value, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++) {
        const char *item = items.items[i], *colon = strrchr(item, ':');
        if (!*item)
            continue;
        const char *host =
            colon
                ? numeric_host_normalize(text_trimmed(item, (size_t)(colon - item), &arena), &arena)
                : NULL;
        const char *count = host ? text_trimmed(colon + 1, strlen(colon + 1), &arena) : "";
        int32_t number;
        ok = text_to_i32(count, &number) && number >= 0;
        if (ok)
            properties_set(counts, host, count);
    }
    arena_free(&arena);
    return ok;
}

struct properties connection_overrides_read(const char *value) {
    struct properties counts = {0};
    ASSERT(parse_overrides(value, &counts));
    return counts;
}

bool connection_overrides_are_valid(const char *value) {
    struct properties counts = {0};
    bool ok = parse_overrides(value, &counts);
    properties_free(&counts);
    return ok;
}

bool connections_check(const struct broker_config *config, struct err *err) {
    return config->max_connections_per_ip > 0 || config->connection_overrides.entries.count > 0 ||
           setting_reject(broker_config_find(config, PER_ADDRESS_KEY), err,
                          "at least 1, unless " OVERRIDES_KEY " lets some address in");
}

static int32_t number_or(const struct property *property, int32_t otherwise) {
    return property ? (int32_t)strtol(property->value, NULL, 10) : otherwise;
}

int32_t connections_allowed_from(const struct broker_config *config, const char *host) {
    return number_or(properties_find(&config->connection_overrides, host),
                     config->max_connections_per_ip);
}

int32_t connections_limit_of(const struct broker_config *config, const char *listener,
                             const char *key) {
    char *name = text_printf(LISTENER_PREFIX "%s.%s", listener, key);
    const struct property *as_written = broker_config_find(config, name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    int32_t limit = number_or(broker_config_find(config, name), number_or(as_written, INT32_MAX));
    free(name);
    return limit;
}

const struct setting *connections_find_prefixed(const char *key) {
    const char *dot =
        text_starts_with(key, LISTENER_PREFIX) ? strchr(key + strlen(LISTENER_PREFIX), '.') : NULL;
    return dot && (text_equal(dot + 1, MAX_CONNECTIONS_KEY) ||
                   text_equal(dot + 1, CONNECTION_RATE_KEY))
               ? setting_find(&broker_settings, dot + 1)
               : NULL;
}
