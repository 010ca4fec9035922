#include "address.h"

#include "libpq.h"

#include <strings.h>

static size_t place_of(const struct pg_address *address, const char *keyword) {
    size_t i = 0;
    while (address->keywords[i] && !pg_equal(address->keywords[i], keyword))
        i++;
    return i;
}

const char *pg_address_get(const struct pg_address *address, const char *keyword) {
    return address->values[place_of(address, keyword)];
}

static void set(struct pg_address *address, const char *keyword, const char *value) {
    size_t i = place_of(address, keyword);
    if (i == PG_MAX_KEYWORDS || pg_is_blank(value))
        return;
    address->keywords[i] = pg_copy(address->arena, keyword, strlen(keyword));
    address->values[i] = pg_copy(address->arena, value, strlen(value));
}

static void set_default(struct pg_address *address, const char *keyword, const char *value) {
    if (!pg_address_get(address, keyword))
        set(address, keyword, value);
}

/* A row with a value is for that value alone. One with no keyword tunes the Java driver, and means
 * nothing here. */
static const struct property {
    const char *name, *keyword, *value, *libpq_value;
} properties[] = {
    {"user", "user"},
    {"password", "password"},
    {"options", "options"},
    {"sslmode", "sslmode"},
    {"sslcert", "sslcert"},
    {"sslkey", "sslkey"},
    {"sslrootcert", "sslrootcert"},
    {"sslpassword", "sslpassword"},
    {"gssEncMode", "gssencmode"},
    {"channelBinding", "channel_binding"},
    {"ApplicationName", "application_name"},
    {"connectTimeout", "connect_timeout"},
    {"loginTimeout", "connect_timeout"},
    {"tcpKeepAlive", "keepalives", "true", "1"},
    {"tcpKeepAlive", "keepalives", "false", "0"},
    {"targetServerType", "target_session_attrs", "any", "any"},
    {"targetServerType", "target_session_attrs", "primary", "read-write"},
    {"targetServerType", "target_session_attrs", "master", "read-write"},
    {"targetServerType", "target_session_attrs", "secondary", "read-only"},
    {"targetServerType", "target_session_attrs", "preferSecondary", "prefer-standby"},
    {"ssl", NULL, "false"},
    {"binaryTransfer"},
    {"defaultRowFetchSize"},
    {"prepareThreshold"},
    {"preparedStatementCacheQueries"},
    {"preparedStatementCacheSizeMiB"},
    {"reWriteBatchedInserts"},
    {"stringtype"},
};

static bool add_property(struct pg_address *address, const char *name, const char *value) {
    if (pg_equal(name, "ssl") && (!*value || strcasecmp(value, "true") == 0)) {
        set_default(address, "sslmode", "verify-full");
        return true;
    }
    if (pg_equal(name, "currentSchema")) {
        address->search_path = pg_copy(address->arena, value, strlen(value));
        return true;
    }
    for (size_t i = 0; i < PG_COUNT_OF(properties); i++) {
        const struct property *row = &properties[i];
        if (!pg_equal(row->name, name) || (row->value && strcasecmp(row->value, value) != 0))
            continue;
        if (row->keyword)
            set(address, row->keyword, row->value ? row->libpq_value : value);
        return true;
    }
    return false;
}

#define NO_EQUIVALENT "has no equivalent in libpq; remove it, or use a postgresql:// URL"

klamm_error *pg_address_add_property(struct pg_address *address, const char *name,
                                     const char *value) {
    return add_property(address, name, value)
               ? NULL
               : klamm_fail("the JDBC property %s, or its value, " NO_EQUIVALENT, name);
}

static klamm_error *malformed(void) {
    return klamm_fail("the URL is malformed, or has a parameter that libpq does not know; expected "
                      "postgresql://HOST:PORT/DATABASE?NAME=VALUE or jdbc:postgresql://..., with "
                      "%%XX for any of @ / ? & %% in a name or a password");
}

/* As Java decodes a form. */
static const char *decode(klamm_arena *arena, const char *data, size_t size) {
    char *copy = pg_copy(arena, data, size);
    for (char *plus = copy; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return pg_percent_decode(arena, copy, size);
}

static klamm_error *add_jdbc_properties(struct pg_address *address, const char *text) {
    bool is_after_password = false; /* What follows one with a bare "&" is more of it. */
    for (size_t number = 1; *text; number++) {
        size_t size = strcspn(++text, "&"), name_size = strcspn(text, "=&");
        const char *name = pg_copy(address->arena, text, name_size);
        const char *value = name_size < size
                                ? decode(address->arena, text + name_size + 1, size - name_size - 1)
                                : "";
        if (!value)
            return malformed();
        if (size > 0 && !add_property(address, name, value))
            return is_after_password
                       ? klamm_fail("the URL's property number %zu " NO_EQUIVALENT, number)
                       : pg_address_add_property(address, name, value);
        is_after_password = is_after_password || strstr(name, "password");
        text += size;
    }
    return NULL;
}

/* With a bare "@" or "/" in a password, libpq would take some of it for a host, a port or a
 * database, which its errors name. */
static bool has_stray_at_sign(const char *authority) {
    const char *rest = authority + strcspn(authority, "@/");
    return *rest && rest[1 + strcspn(rest + 1, "@?")] == '@';
}

static klamm_error *add_uri(struct pg_address *address, const char *uri) {
    const struct libpq *pq;
    klamm_error *error = libpq_load(&pq);
    if (error)
        return error;
    PQconninfoOption *options = pq->conninfoParse(uri, NULL);
    if (!options)
        return malformed();
    for (const PQconninfoOption *option = options; option->keyword; option++)
        set(address, option->keyword, option->val);
    pq->conninfoFree(options);
    const char *ports = pg_address_get(address, "port");
    return ports && ports[strspn(ports, "0123456789,")] ? malformed() : NULL;
}

/* After "jdbc:postgresql:" comes "//HOSTS/DATABASE", "DATABASE" or "/". */
static klamm_error *add_jdbc_url(struct pg_address *address, const char *rest) {
    klamm_arena *arena = address->arena;
    const char *query = rest + strcspn(rest, "?"), *database = rest;
    if (pg_starts_with(rest, "//")) {
        database += 2 + strcspn(rest + 2, "/?");
        const char *hosts = pg_copy(arena, rest, (size_t)(database - rest));
        if (memchr(rest, '@', (size_t)(query - rest)))
            return klamm_fail("a JDBC URL has no USER:PASSWORD@; set connection.user and "
                              "connection.password");
        klamm_error *error = add_uri(address, klamm_printf(arena, "postgresql:%s", hosts));
        if (error)
            return error;
    }
    database += *database == '/';
    const char *name = decode(arena, database, (size_t)(query - database));
    if (!name)
        return malformed();
    set(address, "dbname", name);
    set_default(address, "host", "localhost");
    return add_jdbc_properties(address, query);
}

klamm_error *pg_address_add_url(struct pg_address *address, const char *url) {
    static const char jdbc[] = "jdbc:postgresql:";
    if (pg_starts_with(url, jdbc))
        return add_jdbc_url(address, url + strlen(jdbc));
    if (!pg_starts_with(url, "postgresql://") && !pg_starts_with(url, "postgres://"))
        return klamm_fail("expected a URL that starts with postgresql:// or jdbc:postgresql:");
    return has_stray_at_sign(strchr(url, '/') + 2) ? malformed() : add_uri(address, url);
}

klamm_error *pg_address_add_config(struct pg_address *address, const klamm_config *config,
                                   const char **key) {
    static const char prefix[] = "connection.";
    static const char *const own[] = {"url", "attempts", "backoff.ms"};
    *key = "connection.url";
    klamm_error *error = pg_address_add_url(address, klamm_config_text(config, *key));
    size_t count;
    const klamm_property *settings = klamm_config_all(config, &count);
    for (size_t i = 0; i < count && !error; i++) {
        if (!pg_starts_with(settings[i].key, prefix))
            continue;
        const char *name = settings[i].key + strlen(prefix);
        if (pg_list_has((struct pg_list){own, PG_COUNT_OF(own)}, name))
            continue;
        *key = settings[i].key;
        error = pg_address_add_property(address, name, settings[i].value);
    }
    set(address, "client_encoding", "UTF8");
    set_default(address, "fallback_application_name", "klamm-connect");
    /* A server that has vanished in the middle of a query is noticed within two minutes. */
    set_default(address, "keepalives_idle", "60");
    set_default(address, "keepalives_interval", "10");
    set_default(address, "keepalives_count", "6");
    return error;
}
