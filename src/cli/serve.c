/* klamm serve: runs a node. */
#include "cli/command.h"
#include "cli/settings_files.h"

int command_serve(int argc, char **argv) {
    word_array overrides = {0};
    const char *ready_file = NULL;
    const struct command_option options[] = {
        {"override", 0, "KEY=VALUE", "Set a key, over the file and the environment.",
         .texts = &overrides},
        {"ready-file", 0, "FILE", "Write the bound addresses here as JSON, once serving.",
         .text = &ready_file},
        {0},
    };
    const struct command_syntax syntax = {
        .path = "klamm serve",
        .operands = "[FILE]",
        .max_operands = 1,
        .summary =
            "Runs a node from a server.properties FILE. With none, it runs on localhost:9092\n"
            "and keeps its data in ./klamm-data.",
        .options = options,
    };
    const char *path = command_parse(&syntax, argc, argv) > 0 ? argv[0] : NULL;

    struct err err;
    struct broker_config *config = settings_load_broker(path, &overrides, &err);
    ARRAY_FREE(&overrides);
    if (!config)
        return command_fail(&err);
    shared_unref(config);
    return EXIT_SUCCESS;
}
