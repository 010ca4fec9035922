#include "config/security.h"

#include "base/text.h"
#include "config/setting_rows.h"

#include <strings.h>

static const struct setting rows[] = {
#include "config/security.def"
#include "config/security_node.def"
};

static const struct setting_table table = {rows, COUNT_OF(rows)};

static const char *const mechanism_names[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512",
                                              "OAUTHBEARER"};

const char *sasl_mechanism_name(enum sasl_mechanism mechanism) {
    return mechanism_names[mechanism];
}

bool sasl_mechanism_parse(const char *name, enum sasl_mechanism *mechanism) {
    for (*mechanism = 0; *mechanism < SASL_MECHANISM_COUNT; (*mechanism)++)
        if (text_equal(name, mechanism_names[*mechanism]))
            return true;
    return false;
}

bool security_has_key(const char *key) { return setting_find(&table, key) != NULL; }

const struct setting *security_find_prefixed(const char *key) {
    const struct setting *row = NULL;
    for (key = text_starts_with(key, LISTENER_PREFIX) ? key + strlen(LISTENER_PREFIX) : NULL;
         !row && key && (key = strchr(key, '.'));)
        row = setting_find(&table, ++key);
    return row;
}

const struct setting *security_find_dynamic(const char *key) {
    const struct setting *row = security_find_prefixed(key);
    return row && (text_starts_with(row->name, "ssl.key") ||
                   text_starts_with(row->name, "ssl.truststore."))
               ? row
               : NULL;
}

/* What follows `word` and a dot, in whatever case; or NULL. */
static const char *after_word(const char *key, const char *word) {
    size_t length = word ? strlen(word) : 0;
    return key && word && strncasecmp(key, word, length) == 0 && key[length] == '.'
               ? key + length + 1
               : NULL;
}

/* `depth` is how many of the listener and the mechanism the keys name. */
static void add_layer(struct properties *settings, const struct properties *layer, int depth,
                      const char *listener, const char *mechanism) {
    for (size_t i = 0; i < layer->entries.count; i++) {
        struct property entry = layer->entries.items[i];
        if (depth > 0)
            entry.key = after_word(after_word(entry.key, "listener.name"), listener);
        if (depth > 1)
            entry.key = after_word(entry.key, mechanism);
        if (entry.key && security_has_key(entry.key))
            properties_put(settings, entry);
    }
}

static const struct listener_config *find_listener(const struct broker_config *config,
                                                   const char *name) {
    for (size_t i = 0; i < config->listeners.count; i++)
        if (text_equal(config->listeners.items[i].name, name))
            return &config->listeners.items[i];
    return NULL;
}

struct properties security_of_listener(const struct broker_config *config, const char *listener,
                                       const char *mechanism) {
    struct properties settings = {0};
    add_layer(&settings, &config->static_settings, 0, listener, mechanism);
    /* As in Kafka (KIP-684), SASL clients need a certificate only if their own listener says so. */
    const struct listener_config *own = find_listener(config, listener);
    if (own && protocol_has_sasl(own->protocol))
        properties_remove(&settings, "ssl.client.auth");
    add_layer(&settings, &config->static_settings, 1, listener, mechanism);
    add_layer(&settings, &config->broker_settings, 1, listener, mechanism);
    add_layer(&settings, &config->static_settings, 2, listener, mechanism);
    return settings;
}

const char *security_text(const struct properties *settings, const char *key) {
    const struct setting *row = setting_find(&table, key);
    ASSERT(row);
    const struct property *property = properties_find(settings, key);
    const char *value = property ? property->value : row->default_value;
    return value && *value ? value : NULL;
}

int64_t security_number(const struct properties *settings, const char *key) {
    const char *text = security_text(settings, key);
    return text ? strtoll(text, NULL, 10) : 0;
}

bool security_flag(const struct properties *settings, const char *key) {
    const char *text = security_text(settings, key);
    return text && strcasestr(text, "true");
}

void security_set_error(const struct properties *settings, const char *key, struct err *err,
                        const char *format, ...) {
    struct buffer complaint = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&complaint, format, arguments);
    va_end(arguments);
    err_set(err, INVALID_CONFIG, "%s: %s", key, buffer_text(&complaint));
    const struct property *property = properties_find(settings, key);
    if (property && property->origin)
        err_add_context(err, "%s", property->origin);
    buffer_free(&complaint);
}

bool security_check_class(const struct properties *settings, const char *key, struct err *err) {
    const char *class = security_text(settings, key);
    return !class || text_starts_with(class, "org.apache.kafka.common.security.") ||
           security_reject(settings, key, err, "Klamm cannot load the Java class %s", class);
}
