/* klamm configs */
#include "base/text.h"
#include "cli/invocation.h"
#include "cli/output.h"

#include <limits.h>
#include <stdio.h>

struct subject {
    klamm_resource resource;
    const char *name;
};

static const char *const resource_names[] = {
    [KLAMM_RESOURCE_TOPIC] = "topic",     [KLAMM_RESOURCE_BROKER] = "broker",
    [KLAMM_RESOURCE_CLUSTER] = "cluster", [KLAMM_RESOURCE_GROUP] = "group",
    [KLAMM_RESOURCE_LOGGERS] = "loggers",
};

static const char *const source_names[] = {
    [KLAMM_SOURCE_OTHER] = "other",   [KLAMM_SOURCE_TOPIC] = "topic",
    [KLAMM_SOURCE_BROKER] = "broker", [KLAMM_SOURCE_CLUSTER] = "cluster",
    [KLAMM_SOURCE_STATIC] = "static", [KLAMM_SOURCE_DEFAULT] = "default",
    [KLAMM_SOURCE_GROUP] = "group",
};

/* `extra` is one more option, or a zeroed one. */
static int parse(struct invocation *call, struct command_syntax syntax, struct command_option extra,
                 struct subject *subject, int argc, char **argv) {
    const char *topic = NULL, *group = NULL;
    int64_t broker = -1, loggers = -1;
    bool is_cluster = false;
    const struct command_option options[] = {
        {"topic", 't', "TOPIC", "The settings of this topic,", .text = &topic},
        {"group", 'g', "GROUP", "or of this group,", .text = &group},
        {"broker", 0, "ID", "or of this broker,", .number = &broker, .max = INT32_MAX},
        {"loggers", 0, "ID", "or the levels of its loggers,", .number = &loggers, .max = INT32_MAX},
        {"cluster", 0, NULL, "or the dynamic defaults of all brokers.", .flag = &is_cluster},
        extra,
        {0},
    };
    syntax.options = options;
    int count = invocation_parse(call, syntax, argc, argv);
    if ((topic != NULL) + (group != NULL) + (broker >= 0) + (loggers >= 0) + is_cluster != 1)
        command_usage_error(syntax.path,
                            "'%s' needs one of --topic TOPIC, --group GROUP, --broker ID, "
                            "--loggers ID and --cluster",
                            syntax.path);
    *subject = (struct subject){topic ? KLAMM_RESOURCE_TOPIC : KLAMM_RESOURCE_CLUSTER, topic};
    if (group)
        *subject = (struct subject){KLAMM_RESOURCE_GROUP, group};
    if (broker >= 0)
        *subject =
            (struct subject){KLAMM_RESOURCE_BROKER, arena_printf(&call->arena, "%d", (int)broker)};
    if (loggers >= 0)
        *subject = (struct subject){KLAMM_RESOURCE_LOGGERS,
                                    arena_printf(&call->arena, "%d", (int)loggers)};
    return count;
}

static json_t *setting_json(const klamm_setting *setting) {
    return json_pack("{so so ss sb sb}", "key", json_of_text(klamm_setting_key(setting)), "value",
                     json_of_text(klamm_setting_value(setting)), "source",
                     source_names[klamm_setting_source(setting)], "read_only",
                     (klamm_setting_flags(setting) & KLAMM_SETTING_READ_ONLY) != 0, "sensitive",
                     (klamm_setting_flags(setting) & KLAMM_SETTING_SENSITIVE) != 0);
}

static void print_settings(const struct invocation *call, const klamm_setting *const *settings,
                           size_t count) {
    if (call->wants_json) {
        json_t *array = json_array();
        for (size_t i = 0; i < count; i++)
            json_array_append_new(array, setting_json(settings[i]));
        output_json_print_take(array);
        return;
    }
    struct text_table table = {.column_count = 3};
    text_table_add(&table, "KEY");
    text_table_add(&table, "SOURCE");
    text_table_add(&table, "VALUE");
    for (size_t i = 0; i < count; i++) {
        const char *absent =
            klamm_setting_flags(settings[i]) & KLAMM_SETTING_SENSITIVE ? "(hidden)" : "(none)";
        text_table_add(&table, "%s", klamm_setting_key(settings[i]));
        text_table_add(&table, "%s", source_names[klamm_setting_source(settings[i])]);
        text_table_add(&table, "%s",
                       klamm_setting_value(settings[i]) ? klamm_setting_value(settings[i])
                                                        : absent);
    }
    text_table_print_and_free(&table);
}

static bool fetch_settings(struct invocation *call, struct subject subject,
                           klamm_setting_list **list) {
    return invocation_check(call, klamm_admin_describe_settings(call->admin, subject.resource,
                                                                subject.name, NULL, list));
}

static const klamm_setting *find_setting(struct invocation *call, struct subject subject,
                                         const klamm_setting_list *list, const char *key) {
    const klamm_setting *setting;
    for (size_t i = 0; (setting = klamm_setting_list_get(list, i)); i++) {
        if (text_equal(klamm_setting_key(setting), key))
            return setting;
    }
    err_set(&call->err, INVALID_CONFIG,
            "the %s has no setting %s; 'klamm configs describe --all' shows those it has",
            resource_names[subject.resource], key);
    return NULL;
}

static int describe(int argc, char **argv) {
    struct invocation call = {0};
    struct subject subject;
    bool wants_all = false;
    const struct command_syntax syntax = {"klamm configs describe", "[KEY]...", 0, INT_MAX,
                                          "Shows the settings named, or those that are not at "
                                          "their defaults, and where each is set."};
    struct command_option all = {"all", 'a', NULL, "Include the defaults.", .flag = &wants_all};
    size_t key_count = (size_t)parse(&call, syntax, all, &subject, argc, argv);
    klamm_setting_list *list = NULL;
    bool ok = invocation_open_admin(&call) && fetch_settings(&call, subject, &list);

    ARRAY(const klamm_setting *) shown = {0};
    const klamm_setting *setting;
    for (size_t i = 0; ok && i < key_count; i++) {
        if ((ok = (setting = find_setting(&call, subject, list, argv[i]))))
            ARRAY_PUSH(&shown, setting);
    }
    for (size_t i = 0; key_count == 0 && (setting = klamm_setting_list_get(list, i)); i++) {
        if (wants_all || klamm_setting_source(setting) != KLAMM_SOURCE_DEFAULT)
            ARRAY_PUSH(&shown, setting);
    }
    if (ok)
        print_settings(&call, shown.items, shown.count);
    ARRAY_FREE(&shown);
    klamm_setting_list_free(list);
    return invocation_end(&call, ok);
}

static bool apply(struct invocation *call, struct subject subject, const klamm_property *changes,
                  size_t count) {
    if (!invocation_check(call, klamm_admin_alter_settings(call->admin, subject.resource,
                                                           subject.name, changes, count, NULL)))
        return false;
    const char *kind = resource_names[subject.resource];
    if (call->wants_json)
        output_json_print_take(json_pack("{ss so ss}", "resource", kind, "name",
                                         json_of_text(subject.name), "result", "changed"));
    else
        fprintf(stderr, "Settings of %s %s changed.\n", subject.name ? kind : "the",
                subject.name ? subject.name : kind);
    return true;
}

static int set(int argc, char **argv) {
    struct invocation call = {0};
    struct subject subject;
    const struct command_syntax syntax = {
        "klamm configs set", "KEY=VALUE...", 1, INT_MAX,
        "Changes settings while the cluster runs: all of them, or none."};
    size_t count = (size_t)parse(&call, syntax, (struct command_option){0}, &subject, argc, argv);
    klamm_property *changes =
        invocation_pairs(&call, syntax.path, (const char *const *)argv, count);
    bool ok = invocation_open_admin(&call) && apply(&call, subject, changes, count);
    return invocation_end(&call, ok);
}

/* A broker takes the deletion of any key, so a slip would look like a success. */
static bool check_keys_exist(struct invocation *call, struct subject subject,
                             const klamm_property *changes, size_t count) {
    if (subject.resource == KLAMM_RESOURCE_CLUSTER)
        return true; /* It lists only what is set, and unsetting twice must be harmless. */
    klamm_setting_list *list = NULL;
    bool ok = fetch_settings(call, subject, &list);
    for (size_t i = 0; ok && i < count; i++)
        ok = find_setting(call, subject, list, changes[i].key);
    klamm_setting_list_free(list);
    return ok;
}

static int unset(int argc, char **argv) {
    struct invocation call = {0};
    struct subject subject;
    const struct command_syntax syntax = {
        "klamm configs unset", "KEY...", 1, INT_MAX,
        "Returns settings to the values that they would otherwise have."};
    size_t count = (size_t)parse(&call, syntax, (struct command_option){0}, &subject, argc, argv);
    klamm_property *changes = ARENA_ARRAY(&call.arena, klamm_property, count);
    for (size_t i = 0; i < count; i++) {
        if (strchr(argv[i], '='))
            command_usage_error(syntax.path, "found '%s'; expected a key with no value", argv[i]);
        changes[i].key = argv[i];
    }
    bool ok = invocation_open_admin(&call) && check_keys_exist(&call, subject, changes, count) &&
              apply(&call, subject, changes, count);
    return invocation_end(&call, ok);
}

int command_configs(int argc, char **argv) {
    static const struct command verbs[] = {
        {"describe", describe, "Show settings and where they come from."},
        {"set", set, "Change settings."},
        {"unset", unset, "Undo changes."},
        {"check", command_configs_check, "Check a node's or a worker's file before a restart."},
        {0},
    };
    return command_dispatch(
        "klamm configs",
        "Shows and changes the settings of a topic, a group, a broker or the cluster.", verbs, argc,
        argv);
}
