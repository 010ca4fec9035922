#include "server/security/gates.h"

#include "base/logger.h"
#include "metadata/levels.h"
#include "metadata/replay.h"
#include "os/clock.h"
#include "os/thread.h"
#include "server/security/scram_users.h"

enum { TEND_INTERVAL_MS = 500 };

struct gatekeeper {
    pthread_t thread;
    atomic_bool is_stopping;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    const struct broker_config *config;
    bool is_config_new;
};

static bool add_mechanism(struct gate *gate, const struct broker_config *config,
                          enum sasl_mechanism mechanism, struct err *err) {
    for (int i = 0; i < gate->mechanism_count; i++)
        if (gate->mechanisms[i].authority.mechanism == mechanism)
            return true;
    const char *listener = gate->listener->name;
    struct properties settings =
        security_of_listener(config, listener, sasl_mechanism_name(mechanism));
    struct gate_mechanism *added = &gate->mechanisms[gate->mechanism_count++];
    added->max_session_ms = MAX(security_number(&settings, "connections.max.reauth.ms"), 0);
    bool ok = sasl_authority_open(&added->authority, &settings, listener, mechanism, err);
    properties_free(&settings);
    return ok;
}

static bool open_sasl(struct gate *gate, const struct broker_config *config,
                      const struct properties *settings, struct err *err) {
    static const char key[] = "sasl.enabled.mechanisms";
    struct arena arena = {0};
    struct text_list names = text_list_split(security_text(settings, key), &arena);
    bool ok =
        names.count > 0 || security_reject(settings, key, err, "expected " SASL_MECHANISM_NAMES);
    for (size_t i = 0; ok && i < names.count; i++) {
        enum sasl_mechanism mechanism;
        ok = sasl_mechanism_parse(names.items[i], &mechanism)
                 ? add_mechanism(gate, config, mechanism, err)
                 : security_reject(settings, key, err, "expected " SASL_MECHANISM_NAMES ", not %s",
                                   names.items[i]);
    }
    arena_free(&arena);
    int64_t limit_bytes = security_number(settings, "sasl.server.max.receive.size");
    gate->max_login_bytes = limit_bytes < 0 ? INT32_MAX : (int32_t)limit_bytes;
    gate->failure_delay_ms = security_number(settings, "connection.failed.authentication.delay.ms");
    return ok;
}

static bool open_tls(struct gate *gate, const struct properties *settings, struct err *err) {
    static const char key[] = "ssl.principal.mapping.rules";
    return (gate->tls = tls_source_open(TLS_SERVER, settings, err)) &&
           ((gate->rules = principal_rules_parse(security_text(settings, key), err)) ||
            security_reject(settings, key, err, "%s", err->message));
}

static bool gate_open(struct gate *gate, const struct broker_config *config, struct err *err) {
    const struct listener_config *listener = gate->listener;
    struct properties settings = security_of_listener(config, listener->name, NULL);
    bool ok = (!protocol_has_tls(listener->protocol) || open_tls(gate, &settings, err)) &&
              (!protocol_has_sasl(listener->protocol) || open_sasl(gate, config, &settings, err));
    properties_free(&settings);
    return ok || err_prefix(err, "the listener %s", listener->name);
}

static void refresh(struct tls_source *source, const struct broker_config *config,
                    const struct listener_config *listener, const char *use) {
    struct properties settings = security_of_listener(config, listener->name, NULL);
    struct err err;
    enum tls_refresh outcome = tls_source_refresh(source, &settings, &err);
    if (outcome == TLS_RELOADED)
        LOG_INFO("connections %s the listener %s have new certificates from now on", use,
                 listener->name);
    else if (outcome == TLS_REFUSED)
        LOG_ERROR("connections %s the listener %s keep their last certificates: %s", use,
                  listener->name, err.message);
    properties_free(&settings);
}

static void tend(const struct gates *gates, const struct broker_config *config) {
    for (const struct gate *gate = gates->items; gate < gates->items + gates->count; gate++) {
        if (gate->tls)
            refresh(gate->tls, config, gate->listener, "on");
        if (gate->listener->is_inter_broker && gates->to_brokers && gates->to_brokers->tls)
            refresh(gates->to_brokers->tls, config, gate->listener, "to other brokers by");
        for (int i = 0; i < gate->mechanism_count; i++)
            if (gate->mechanisms[i].authority.tokens)
                token_judge_tend(gate->mechanisms[i].authority.tokens, &gates->keeper->is_stopping);
    }
}

/* NULL once it is to stop. */
static const struct broker_config *await_turn(struct gatekeeper *keeper) {
    int64_t due_ms = clock_now_ms() + TEND_INTERVAL_MS;
    mutex_lock(&keeper->mutex);
    while (!keeper->is_stopping && !keeper->is_config_new &&
           condition_wait(&keeper->changed, &keeper->mutex, due_ms))
        ;
    keeper->is_config_new = false;
    const struct broker_config *config = keeper->is_stopping ? NULL : shared_ref(keeper->config);
    mutex_unlock(&keeper->mutex);
    return config;
}

static void *keep(void *argument) {
    const struct gates *gates = argument;
    for (const struct broker_config *config; (config = await_turn(gates->keeper));
         shared_unref(config))
        tend(gates, config);
    return NULL;
}

static void start_keeper(struct gates *gates, const struct broker_config *config) {
    struct gatekeeper *keeper = gates->keeper = NEW(struct gatekeeper);
    mutex_init(&keeper->mutex);
    condition_init(&keeper->changed);
    keeper->config = shared_ref(config);
    keeper->thread = thread_start("klamm-keys", keep, gates);
}

static void stop_keeper(struct gatekeeper *keeper) {
    if (!keeper)
        return;
    mutex_lock(&keeper->mutex);
    keeper->is_stopping = true;
    pthread_cond_broadcast(&keeper->changed);
    mutex_unlock(&keeper->mutex);
    thread_join(keeper->thread);
    condition_destroy(&keeper->changed);
    mutex_destroy(&keeper->mutex);
    shared_unref(keeper->config);
    free(keeper);
}

struct gates *gates_open(const struct broker_config *config, struct err *err) {
    struct gates *gates = NEW(struct gates);
    gates->items = NEW_ARRAY(struct gate, config->listeners.count);
    bool ok = true;
    for (size_t i = 0; ok && i < config->listeners.count; i++) {
        if (config->listeners.items[i].protocol == SECURITY_PLAINTEXT)
            continue;
        struct gate *gate = &gates->items[gates->count++];
        gate->listener = &config->listeners.items[i];
        ok = gate_open(gate, config, err);
    }
    gates->initial_users.level = ACCESS_LEVEL;
    /* A node that names no voters is the only one, but brokers may join it by a controller
     * listener. */
    bool has_voters = config->voter_count > 0;
    bool may_meet_brokers = has_voters || config->listeners.of_controllers.name;
    ok = ok && (!may_meet_brokers || credentials_for_brokers(config, &gates->to_brokers, err)) &&
         (!has_voters || credentials_for_controllers(config, &gates->to_controllers, err)) &&
         scram_users_write_initial(&gates->initial_records, &config->static_settings, err) &&
         image_replay(&gates->initial_users, buffer_bytes(&gates->initial_records), err);
    if (!ok) {
        gates_close(gates);
        return NULL;
    }
    if (gates->count > 0)
        start_keeper(gates, config);
    return gates;
}

void gates_close(struct gates *gates) {
    if (!gates)
        return;
    stop_keeper(gates->keeper);
    for (struct gate *gate = gates->items; gate < gates->items + gates->count; gate++) {
        shared_unref(gate->tls);
        principal_rules_free(gate->rules);
        for (int i = 0; i < gate->mechanism_count; i++)
            sasl_authority_close(&gate->mechanisms[i].authority);
    }
    shared_unref(gates->to_brokers);
    shared_unref(gates->to_controllers);
    buffer_free(&gates->initial_records);
    image_free(&gates->initial_users);
    free(gates->items);
    free(gates);
}

const struct gate *gates_find(const struct gates *gates, const struct listener_config *listener) {
    for (const struct gate *gate = gates->items; gate < gates->items + gates->count; gate++)
        if (gate->listener == listener)
            return gate;
    ASSERT(listener->protocol == SECURITY_PLAINTEXT);
    return NULL;
}

void gates_note_config(struct gates *gates, const struct broker_config *config) {
    struct gatekeeper *keeper = gates->keeper;
    if (!keeper)
        return;
    mutex_lock(&keeper->mutex);
    const struct broker_config *old = keeper->config;
    keeper->config = shared_ref(config);
    keeper->is_config_new |= config != old;
    pthread_cond_broadcast(&keeper->changed);
    mutex_unlock(&keeper->mutex);
    shared_unref(old);
}

bool gates_check_config(const struct broker_config *config, struct err *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < config->listeners.count; i++) {
        const struct listener_config *listener = &config->listeners.items[i];
        if (!protocol_has_tls(listener->protocol))
            continue;
        struct properties settings = security_of_listener(config, listener->name, NULL);
        struct tls_source *source = tls_source_open(TLS_SERVER, &settings, err);
        ok = source || err_prefix(err, "the listener %s", listener->name);
        shared_unref(source);
        properties_free(&settings);
    }
    return ok;
}
