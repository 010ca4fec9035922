#include "cli/invocation.h"

#include "base/text.h"
#include "cli/settings_files.h"

#include <errno.h>
#include <stdio.h>

int invocation_parse(struct invocation *call, struct command_syntax syntax, int argc, char **argv) {
    const struct command_option common[] = {
        {"bootstrap-server", 'b', "HOST:PORT",
         "The broker, or several with commas (localhost:9092).", .text = &call->bootstrap_servers},
        {"command-config", 0, "FILE", "Client properties, as for Java's clients.",
         .text = &call->config_file},
        {"command-property", 0, "KEY=VALUE", "One client property, over those in the file.",
         .texts = &call->given_properties},
        {"json", 0, NULL, "Print JSON.", .flag = &call->wants_json},
        {0},
    };
    syntax.more_options = common;
    int count = command_parse(&syntax, argc, argv);
    size_t given_count = call->given_properties.count;
    klamm_property *given =
        invocation_pairs(call, syntax.path, call->given_properties.items, given_count);
    for (size_t i = 0; i < given_count; i++)
        invocation_set(call, "--command-property", given[i].key, given[i].value);
    invocation_set(call, "--bootstrap-server", "bootstrap.servers", call->bootstrap_servers);
    return count;
}

void invocation_set(struct invocation *call, const char *option, const char *key,
                    const char *value) {
    if (value)
        properties_put(&call->from_options, (struct property){key, value, option});
}

bool invocation_check_item(struct invocation *call, const klamm_error *error) {
    return !error || fail(&call->err, klamm_error_code(error), "%s", klamm_error_message(error));
}

bool invocation_describe_topics(struct invocation *call, const char *const *names, size_t count,
                                klamm_topic_list **list) {
    bool ok =
        invocation_check(call, klamm_admin_describe_topics(call->admin, names, count, NULL, list));
    for (size_t i = 0; ok && i < klamm_topic_list_count(*list); i++)
        ok = invocation_check_item(call, klamm_topic_error(klamm_topic_list_get(*list, i)));
    return ok;
}

klamm_property *invocation_pairs(struct invocation *call, const char *path,
                                 const char *const *words, size_t count) {
    klamm_property *pairs = ARENA_ARRAY(&call->arena, klamm_property, count);
    for (size_t i = 0; i < count; i++) {
        const char *equals = strchr(words[i], '=');
        if (!equals || equals == words[i])
            command_usage_error(path, "found '%s'; expected KEY=VALUE", words[i]);
        pairs[i].key = text_trimmed(words[i], (size_t)(equals - words[i]), &call->arena);
        pairs[i].value = equals + 1;
    }
    return pairs;
}

/* A file is often shared with Java programs, so only what looks like a slip is pointed out. */
static void note_unknown_keys(const struct invocation *call) {
    for (size_t i = 0; i < call->properties.entries.count; i++) {
        const struct property *entry = &call->properties.entries.items[i];
        if (setting_find(&client_settings, entry->key))
            continue;
        const struct setting *nearest = setting_find_nearest(&client_settings, entry->key);
        if (nearest)
            command_note("%s: ignoring %s; the nearest property that is read is %s", entry->origin,
                         entry->key, nearest->name);
        else if (properties_find(&call->from_options, entry->key))
            command_note("%s: ignoring %s, which this client does not have", entry->origin,
                         entry->key);
    }
}

bool invocation_configure(struct invocation *call) {
    if (call->config_file &&
        !settings_load_client(call->config_file, &call->properties, &call->err))
        return false;
    for (size_t i = 0; i < call->from_options.entries.count; i++)
        properties_put(&call->properties, call->from_options.entries.items[i]);
    note_unknown_keys(call);
    return client_config_parse(&call->properties, &call->arena, &call->config, &call->err);
}

bool invocation_open_admin(struct invocation *call) {
    if (!invocation_configure(call))
        return false;
    klamm_property *properties = ARENA_ARRAY(&call->arena, klamm_property, client_settings.count);
    klamm_admin_options options = KLAMM_ADMIN_OPTIONS_INIT;
    options.properties = properties;
    for (size_t i = 0; i < client_settings.count; i++) {
        const struct property *entry =
            properties_find(&call->properties, client_settings.rows[i].name);
        if (entry)
            properties[options.property_count++] = (klamm_property){entry->key, entry->value};
    }
    bool ok = invocation_check(call, klamm_admin_open(&options, &call->admin));
    call->survey = (struct survey){call->admin, &call->arena, &call->err};
    return ok;
}

bool invocation_check(struct invocation *call, klamm_error *error) {
    if (!error)
        return true;
    err_set(&call->err, klamm_error_code(error), "%s", klamm_error_message(error));
    klamm_error_free(error);
    return false;
}

static const char *advice(enum kafka_code code) {
    switch (code) {
    case UNKNOWN_TOPIC_OR_PARTITION:
        return "; 'klamm topics list' shows the topics, and 'klamm topics create' makes one";
    default: return "";
    }
}

int invocation_end(struct invocation *call, bool ok) {
    /* A reader that has gone away has had all that it wanted. */
    if (ok && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        ok = fail_errno(&call->err, UNKNOWN_SERVER_ERROR, "cannot write to standard output");
    if (!ok)
        command_note("%s%s", call->err.message, advice(call->err.code));
    klamm_admin_close(call->admin);
    properties_free(&call->properties);
    properties_free(&call->from_options);
    ARRAY_FREE(&call->given_properties);
    arena_free(&call->arena);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
