/* cli/settings_files.h: feeds the pure code of config/ from real files and the real environment. */
#pragma once

#include "cli/command.h"
#include "config/broker_config.h"
#include "connect/setup/worker_config.h"

/* A node's. `contents` gets the file, which the sources borrow. */
MUST_USE bool settings_read_sources(const char *path, const word_array *overrides,
                                    struct buffer *contents, struct config_sources *sources,
                                    struct err *err);
void settings_fit_to_worker(struct config_sources *sources);

/* `path` is null when there is no file. */
MUST_USE struct broker_config *settings_load_broker(const char *path, const word_array *overrides,
                                                    struct err *err);
MUST_USE struct worker_config *settings_load_worker(const char *path, const word_array *overrides,
                                                    struct err *err);
/* For a process that will run by the settings that it loads next: their logger.* keys then hold
 * from the first message on. */
void settings_govern_logging(void);
/* Adds a file of client properties, with its config providers resolved. */
MUST_USE bool settings_load_client(const char *path, struct properties *properties,
                                   struct err *err);
