#include "connect/setup/client_settings.h"

#include "base/text.h"
#include "connect/sdk/config.h"

static const struct {
    const char *prefix, *override_prefix, *client_id;
} roles[] = {
    [ROLE_PRODUCER] = {"producer.", "producer.override.", "connector-producer"},
    [ROLE_DEAD_LETTER_PRODUCER] = {"producer.", "producer.override.", "connector-dlq-producer"},
    [ROLE_CONSUMER] = {"consumer.", "consumer.override.", "connector-consumer"},
    [ROLE_ADMIN] = {"admin.", "admin.override.", "connector-adminclient"},
};

/* A task waits for its cluster for ever, as in Kafka. Its buffers are smaller than Java's: a full
 * one only makes the task wait, and each task has its own. */
static const struct property defaults[] = {
    {"max.block.ms", "9223372036854775807"},
    {"delivery.timeout.ms", "2147483647"},
    {"buffer.memory", "4194304"},
    {"fetch.max.bytes", "4194304"},
    {"enable.auto.commit", "false"},
    {"auto.offset.reset", "earliest"},
};

const char *client_override_prefix(enum client_role role) { return roles[role].override_prefix; }

struct properties client_settings_defaults(struct unit unit, enum client_role role) {
    struct properties properties = {0};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        properties_put(&properties, defaults[i]);
    char *id = unit.task == NO_TASK
                   ? text_printf("%s-%s", roles[role].client_id, unit.connector)
                   : text_printf("%s-%s-%d", roles[role].client_id, unit.connector, unit.task);
    properties_set(&properties, "client.id", id);
    free(id);
    return properties;
}

struct properties client_settings_for(const struct worker_config *worker,
                                      const struct properties *connector, struct unit unit,
                                      enum client_role role) {
    struct properties properties = client_settings_defaults(unit, role);
    /* In Kafka the second is the whole process's. */
    static const char *const inherited[] = {"bootstrap.servers", "java.security.auth.login.config"};
    for (size_t i = 0; i < COUNT_OF(inherited); i++) {
        const struct property *property = properties_find(&worker->properties, inherited[i]);
        if (property)
            properties_put(&properties, *property);
    }
    if (role == ROLE_CONSUMER) {
        char *group_id = text_printf("connect-%s", unit.connector);
        properties_set(&properties, "group.id", group_id);
        free(group_id);
    }
    properties_add_under(&properties, &worker->properties, roles[role].prefix);
    if (connector)
        properties_add_under(&properties, connector, roles[role].override_prefix);
    return properties;
}

struct properties client_settings_for_store(const struct worker_config *worker,
                                            const struct properties *connector, const char *name) {
    struct properties properties =
        client_settings_for(worker, connector, (struct unit){name, NO_TASK}, ROLE_PRODUCER);
    properties_set(&properties, "max.block.ms", "5000"); /* A stop cannot interrupt these waits. */
    return properties;
}

static bool is_taken(const struct properties *properties, struct err *err) {
    struct arena arena = {0};
    struct client_config config;
    bool ok = client_config_parse(properties, &arena, &config, err);
    arena_free(&arena);
    return ok;
}

bool client_settings_check(const struct properties *properties, struct err *err) {
    const struct property *id = properties_find(properties, "transactional.id");
    if (id && *id->value)
        return setting_reject(id, err, "none. The worker names its own transactions.");
    return is_taken(properties, err);
}

bool client_settings_check_transactional(const struct properties *properties, struct err *err) {
    struct properties copy = properties_copy(properties);
    client_settings_make_transactional(&copy, "any");
    bool ok = client_settings_check(properties, err) &&
              (is_taken(&copy, err) ||
               fail(err, INVALID_CONFIG,
                    "with exactly.once.source.support enabled, a source's producer needs acks=all, "
                    "retries above 0 and max.in.flight.requests.per.connection at most 5"));
    properties_free(&copy);
    return ok;
}

/* As in Kafka, this overrules enable.idempotence. */
void client_settings_make_transactional(struct properties *properties, const char *id) {
    properties_set(properties, "transactional.id", id);
    properties_set(properties, "enable.idempotence", "true");
}
