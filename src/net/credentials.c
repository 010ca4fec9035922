#include "net/credentials.h"

#include "base/text.h"
#include "net/openssl_library.h"
#include "net/sasl/login_options.h"

static void credentials_destroy(void *value) {
    struct credentials *credentials = value;
    shared_unref(credentials->tls);
    properties_free(&credentials->options);
    token_supply_close(credentials->tokens);
    free(credentials);
}

static bool open_sasl(struct credentials *credentials, const struct properties *settings,
                      const char *listener, const char *mechanism_key, const char *mechanism,
                      struct err *err) {
    const struct properties *options = &credentials->options;
    credentials->has_sasl = true;
    if (!sasl_mechanism_parse(mechanism, &credentials->mechanism))
        return security_reject(settings, mechanism_key, err,
                               "expected " SASL_MECHANISM_NAMES ", not %s",
                               mechanism ? mechanism : "nothing");
    if (!openssl_load(err) ||
        !security_check_class(settings, "sasl.client.callback.handler.class", err) ||
        !security_check_class(settings, "sasl.login.callback.handler.class", err) ||
        !security_check_class(settings, "sasl.login.class", err) ||
        !login_options_read(settings, listener, credentials->mechanism, &credentials->options, err))
        return false;
    if (credentials->mechanism == SASL_OAUTHBEARER)
        return (credentials->tokens = token_supply_open(settings, options, err)) != NULL;
    if (text_equal(properties_get(options, "tokenauth"), "true"))
        return security_reject(settings, "sasl.jaas.config", err, "Klamm has no delegation tokens");
    return (properties_get(options, "username") && properties_get(options, "password")) ||
           security_reject(settings, "sasl.jaas.config", err,
                           "logging in with %s needs the options username and password", mechanism);
}

static bool open_all(enum security_protocol protocol, const struct properties *settings,
                     const char *listener, const char *mechanism_key, const char *mechanism,
                     struct credentials **out, struct err *err) {
    *out = NULL;
    if (protocol == SECURITY_PLAINTEXT)
        return true;
    struct credentials *credentials = NEW(struct credentials);
    shared_init(&credentials->shared, credentials_destroy);
    if ((!protocol_has_tls(protocol) ||
         (credentials->tls = tls_source_open(TLS_CLIENT, settings, err))) &&
        (!protocol_has_sasl(protocol) ||
         open_sasl(credentials, settings, listener, mechanism_key, mechanism, err)))
        *out = credentials;
    else
        shared_unref(credentials);
    return *out != NULL;
}

bool credentials_of_client(const struct properties *properties, enum security_protocol protocol,
                           struct credentials **out, struct err *err) {
    const char *mechanism = properties_get(properties, "sasl.mechanism");
    return open_all(protocol, properties, NULL, "sasl.mechanism", mechanism ? mechanism : "GSSAPI",
                    out, err);
}

static bool open_for_node(const struct broker_config *config,
                          const struct listener_config *listener, const char *mechanism_key,
                          struct credentials **out, struct err *err) {
    const char *mechanism = properties_get(&config->static_settings, mechanism_key);
    mechanism = mechanism ? mechanism : "GSSAPI";
    struct properties settings = security_of_listener(config, listener->name, mechanism);
    bool ok =
        open_all(listener->protocol, &settings, listener->name, mechanism_key, mechanism, out, err);
    properties_free(&settings);
    return ok || err_prefix(err, "for connections to other nodes' listener %s", listener->name);
}

bool credentials_for_brokers(const struct broker_config *config, struct credentials **out,
                             struct err *err) {
    *out = NULL;
    const struct listener_config *listener = listener_configs_inter_broker(&config->listeners);
    return !listener ||
           open_for_node(config, listener, "sasl.mechanism.inter.broker.protocol", out, err);
}

bool credentials_for_controllers(const struct broker_config *config, struct credentials **out,
                                 struct err *err) {
    *out = NULL;
    const struct listener_config *listener = &config->listeners.of_controllers;
    return !listener->name ||
           open_for_node(config, listener, "sasl.mechanism.controller.protocol", out, err);
}
