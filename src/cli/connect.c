/* klamm connect: runs a Connect worker. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/settings_files.h"
#include "connect/worker.h"
#include "os/signals.h"
#include "os/supervisor.h"

#include <unistd.h>

enum { MAX_CONNECTOR_FILES = 1000 };

static bool announce(void *path, const char *worker_id, const char *url, struct err *err) {
    if (path && !output_ready_file_take(path,
                                        json_pack("{so so}", "url", json_of_text(url), "worker_id",
                                                  json_of_text(worker_id)),
                                        err))
        return false;
    supervisor_notify_ready();
    return true;
}

int command_connect(int argc, char **argv) {
    word_array overrides = {0};
    const char *ready_file = NULL;
    const struct command_option options[] = {
        {"override", 0, "KEY=VALUE", "Set a key, over the worker's file.", .texts = &overrides},
        {"ready-file", 0, "FILE", "Write the REST API's address here as JSON, once serving.",
         .text = &ready_file},
        {0},
    };
    const struct command_syntax syntax = {
        .path = "klamm connect",
        .operands = "WORKER_FILE [CONNECTOR_FILE]...",
        .min_operands = 1,
        .max_operands = 1 + MAX_CONNECTOR_FILES,
        .summary =
            "Runs a Connect worker: distributed if its file has a group.id, else standalone.\n"
            "Each CONNECTOR_FILE, of properties or JSON, is a connector to create.",
        .options = options,
    };
    int count = command_parse(&syntax, argc, argv);

    struct err err;
    settings_govern_logging();
    struct worker_config *config = settings_load_worker(argv[0], &overrides, &err);
    ARRAY_FREE(&overrides);
    if (!config)
        return command_fail(&err);
    if (ready_file) /* One from an earlier run must not be taken for this one's. */
        unlink(ready_file);
    supervisor_find();
    struct worker_options wanted = {
        .connector_files = {(const char **)argv + 1, (size_t)count - 1},
        .stop_fd = signals_catch_stop(),
        .ready = announce,
        .context = (void *)ready_file,
    };
    return worker_run_take(config, &wanted, &err) ? EXIT_SUCCESS : command_fail(&err);
}
