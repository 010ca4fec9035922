#include "config/sources.h"

#include "base/arena.h"
#include "base/text.h"
#include "config/setting.h"

#include <ctype.h>

#define VARIABLE_PREFIX "KAFKA_"

/* Variables that Kafka's scripts read for themselves, and those that Kubernetes makes for a service
 * called kafka or kafka-anything. `name` has lost its prefix. */
static bool is_for_others(const char *name, const char *value) {
    static const char *const names[] = {"CLUSTER_ID", "DEBUG", "HOME", "OPTS", "PORT", "VERSION"};
    static const char *const prefixes[] = {"JMX_", "LOG4J_", "PORT_", "SERVICE_", "TOOLS_LOG4J_"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_equal(name, names[i]))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts_with(name, prefixes[i]))
            return true;
    }
    const char *port = strstr(name, "_PORT_");
    return text_ends_with(name, "_OPTS") || text_ends_with(name, "_SERVICE_HOST") ||
           strstr(name, "_SERVICE_PORT") || (port && isdigit((unsigned char)port[6])) ||
           (text_ends_with(name, "_PORT") && text_starts_with(value, "tcp://"));
}

/* One underscore is a dot, two are an underscore and three are a dash. */
static const char *key_of_variable(const char *name, struct arena *arena) {
    char *key = arena_text(arena, name), *end = key;
    while (*name) {
        size_t underscores = MIN(strspn(name, "_"), 3);
        *end++ = (char)(underscores ? "._-"[underscores - 1] : tolower((unsigned char)*name));
        name += MAX(underscores, 1);
    }
    *end = '\0';
    return key;
}

/* Kafka's manual has some settings among the options for Java, as -DKEY=VALUE. */
static void add_java_option(const char *options, const char *key, struct properties *properties,
                            struct arena *arena) {
    const char *option = arena_printf(arena, "-D%s=", key), *value = strstr(options, option);
    if (!value)
        return;
    value += strlen(option);
    value += *value == '=';
    properties_put(properties,
                   (struct property){key, arena_text_n(arena, value, strcspn(value, " \t\r\n")),
                                     "environment variable KAFKA_OPTS"});
}

static void add_java_options(const struct config_sources *sources, struct properties *properties) {
    struct arena arena = {0};
    for (const char *const *variable = sources->host.environment; variable && *variable; variable++)
        for (size_t i = 0; i < sources->java_options.count; i++)
            if (text_starts_with(*variable, "KAFKA_OPTS="))
                add_java_option(*variable, sources->java_options.items[i], properties, &arena);
    arena_free(&arena);
}

static void add_variable(const char *variable, struct properties *properties, struct arena *arena) {
    const char *equals = strchr(variable, '=');
    if (!equals || !text_starts_with(variable, VARIABLE_PREFIX))
        return;
    const char *name = arena_text_n(arena, variable, (size_t)(equals - variable));
    if (text_equal(name, "KAFKA_OPTS"))
        add_java_option(equals + 1, "java.security.auth.login.config", properties, arena);
    if (is_for_others(name + strlen(VARIABLE_PREFIX), equals + 1))
        return;
    properties_put(properties, (struct property){
                                   .key = key_of_variable(name + strlen(VARIABLE_PREFIX), arena),
                                   .value = text_trimmed(equals + 1, strlen(equals + 1), arena),
                                   .origin = arena_printf(arena, "environment variable %s", name),
                               });
}

static bool add_override(const char *override, struct properties *properties, struct arena *arena,
                         struct err *err) {
    const char *equals = strchr(override, '=');
    if (!equals || equals == override)
        return fail(err, INVALID_CONFIG, "--override takes KEY=VALUE, as in num.partitions=3");
    properties_put(properties,
                   (struct property){
                       .key = text_trimmed(override, (size_t)(equals - override), arena),
                       .value = text_trimmed(equals + 1, strlen(equals + 1), arena),
                       .origin = "--override",
                   });
    return true;
}

bool config_sources_gather(const struct config_sources *sources, struct properties *properties,
                           struct err *err) {
    add_java_options(sources, properties);
    if (sources->file_name &&
        !properties_parse(properties, sources->file_name, sources->file_contents, err))
        return false;
    struct arena arena = {0};
    for (const char *const *variable = sources->ignores_variables ? NULL
                                                                  : sources->host.environment;
         variable && *variable; variable++)
        add_variable(*variable, properties, &arena);
    bool ok = true;
    for (size_t i = 0; ok && i < sources->override_count; i++)
        ok = add_override(sources->overrides[i], properties, &arena, err);
    arena_free(&arena);
    ok = ok && config_providers_resolve(properties, &sources->host, err);
    if (ok && sources->gathered)
        sources->gathered(properties);
    return ok;
}
