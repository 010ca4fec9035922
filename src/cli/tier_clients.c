/* klamm tier clients: what a broker's file comes to for each client of the metadata manager. */
#include "base/logger.h"
#include "cli/output.h"
#include "cli/settings_files.h"
#include "cli/tier.h"
#include "tier/metadata/settings.h"

static const char *shown_value(const struct client_entry *entry) {
    return client_entry_is_secret(entry) ? "[hidden]" : entry->property.value;
}

static json_t *json_of_client(const struct catalog_client *client) {
    json_t *object = json_object();
    for (size_t i = 0; i < client->entries.count; i++) {
        const struct client_entry *entry = &client->entries.items[i];
        json_t *key = json_of_text(entry->property.key);
        json_t *item = json_pack("{s:o, s:s}", "value", json_of_text(shown_value(entry)), "source",
                                 entry->source);
        if (entry->is_ignored)
            json_object_set_new(item, "ignored", json_true());
        json_object_set_new(object, json_string_value(key), item);
        json_decref(key);
    }
    return object;
}

static void print_json(const struct catalog_settings *settings) {
    json_t *all = json_object();
    for (int role = 0; role < CLIENT_ROLE_COUNT; role++)
        json_object_set_new(all, settings->clients[role].name,
                            json_of_client(&settings->clients[role]));
    output_json_print_take(all);
}

static void print_table(const struct catalog_settings *settings) {
    struct text_table table =
        text_table_with((const char *[]){"CLIENT", "KEY", "SOURCE", "VALUE", NULL});
    for (int role = 0; role < CLIENT_ROLE_COUNT; role++) {
        const struct catalog_client *client = &settings->clients[role];
        for (size_t i = 0; i < client->entries.count; i++) {
            const struct client_entry *entry = &client->entries.items[i];
            text_table_add(&table, "%s", client->name);
            text_table_add(&table, "%s", entry->property.key);
            text_table_add(&table, "%s", entry->source);
            text_table_add(&table, "%s%s", shown_value(entry),
                           entry->is_ignored ? " (ignored)" : "");
        }
    }
    text_table_print_and_free(&table);
}

int command_tier_clients(int argc, char **argv) {
    word_array overrides = {0};
    bool wants_json = false;
    const struct command_option options[] = {
        {"override", 0, "KEY=VALUE", "Set a key, over the file and the environment.",
         .texts = &overrides},
        {"json", 0, NULL, "Print JSON.", .flag = &wants_json},
        {0},
    };
    const struct command_syntax syntax = {
        .path = "klamm tier clients",
        .operands = "FILE",
        .min_operands = 1,
        .max_operands = 1,
        .summary = "Shows the settings that a broker's server.properties FILE gives the admin\n"
                   "client, producer and consumer of the remote log metadata manager, and where\n"
                   "each comes from. It connects to nothing.",
        .options = options,
    };
    command_parse(&syntax, argc, argv);

    struct err err;
    logger_set_level(LOGGER_WARN);
    struct broker_config *config = settings_load_broker(argv[0], &overrides, &err);
    struct catalog_settings *settings = config ? catalog_settings_read(config, &err) : NULL;
    ARRAY_FREE(&overrides);
    int status = settings ? EXIT_SUCCESS : command_fail(&err);
    if (settings) {
        for (size_t i = 0; i < settings->warnings.count; i++)
            command_note("%s", settings->warnings.items[i]);
        if (!config->tiering_enable)
            command_note("these clients do not run: remote.log.storage.system.enable is false");
        (wants_json ? print_json : print_table)(settings);
    }
    catalog_settings_free(settings);
    shared_unref(config);
    return status;
}
