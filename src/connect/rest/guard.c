/* What the worker's settings say of TLS and logins, for its listeners and its calls to others. */
#include "base/logger.h"
#include "base/text.h"
#include "config/jaas.h"
#include "connect/rest/call.h"
#include "connect/sdk/config.h"
#include "net/sasl/login_options.h"

#define JAAS_KEY "java.security.auth.login.config"
#define USERS_KEY "rest.basic.auth.file"

/* As in Kafka, if any key has the prefix then none without it counts. */
static struct properties tls_settings(const struct worker_config *config, const char *prefix) {
    struct properties settings = {0};
    properties_add_under(&settings, &config->properties, prefix);
    return settings.entries.count > 0 ? settings : properties_copy(&config->properties);
}

static struct tls_source *open_source(const struct worker_config *config, enum tls_side side,
                                      const char *prefix, struct err *err) {
    struct properties settings = tls_settings(config, prefix);
    if (side == TLS_SERVER && properties_find(&config->properties, "ssl.client.auth") &&
        !properties_find(&settings, "ssl.client.auth"))
        LOG_WARN("ssl.client.auth is ignored, since there are keys under %s; set %sssl.client.auth",
                 prefix, prefix);
    struct tls_source *source = tls_source_open(side, &settings, err);
    properties_free(&settings);
    return source;
}

bool guard_open_tls(const struct worker_config *config, const struct rest_listener *listener,
                    struct tls_source **source, struct err *err) {
    const char *prefix = listener->serves_connectors ? HTTPS_PREFIX : ADMIN_HTTPS_PREFIX;
    *source = listener->is_https ? open_source(config, TLS_SERVER, prefix, err) : NULL;
    return *source || !listener->is_https;
}

struct tls_source *guard_tls_to_workers(struct rest *rest, struct err *err) {
    mutex_lock(&rest->tls_mutex);
    if (!rest->tls_to_workers)
        rest->tls_to_workers = open_source(rest->config, TLS_CLIENT, HTTPS_PREFIX, err);
    else if (tls_source_refresh(rest->tls_to_workers, NULL, err) == TLS_REFUSED)
        LOG_WARN("calls to other workers keep their last certificates: %s", err->message);
    struct tls_source *source = rest->tls_to_workers;
    mutex_unlock(&rest->tls_mutex);
    return source;
}

static bool open_by_jaas(const struct worker_config *config, struct basic_auth **auth,
                         struct err *err) {
    const char *path = security_text(&config->properties, JAAS_KEY);
    if (!path)
        return fail(err, INVALID_CONFIG,
                    "rest.extension.classes asks for logins, but there are no users: set " USERS_KEY
                    ", or name a JAAS file by " JAAS_KEY " here or in KAFKA_OPTS");
    struct buffer text = {0};
    struct properties options = {0};
    bool ok = login_read_jaas_file(path, &text, err) &&
              (jaas_read_sole_module(buffer_text(&text), "KafkaConnect", "PropertyFileLoginModule",
                                     &options, err) ||
               err_prefix(err, "%s", path));
    const char *file = properties_get(&options, "file");
    ok = ok &&
         (file || fail(err, INVALID_CONFIG, "%s: KafkaConnect needs the option file", path)) &&
         (*auth = basic_auth_open(file, config->failed_login_delay_ms, err));
    properties_free(&options);
    buffer_free(&text);
    return ok || security_reject(&config->properties, JAAS_KEY, err, "%s", err->message);
}

bool guard_open_auth(const struct worker_config *config, struct basic_auth **auth,
                     struct err *err) {
    *auth = NULL;
    if (config->users_file)
        return (*auth = basic_auth_open(config->users_file, config->failed_login_delay_ms, err)) ||
               security_reject(&config->properties, USERS_KEY, err, "%s", err->message);
    const struct property *empty = properties_find(&config->properties, USERS_KEY);
    if (empty) /* A template's variable may be missing. That must not let everyone in. */
        return setting_reject(empty, err, "a file of users");
    return config->extension_classes.count == 0 || open_by_jaas(config, auth, err);
}
