/* connect/worker.h: a Connect worker, standalone or distributed, from its start to its end. */
#pragma once

#include "connect/setup/worker_config.h"

struct worker_options {
    struct text_list connector_files;
    int stop_fd; /* It stops once this is readable. */
    /* Called when it serves, and has created those connectors. */
    bool (*ready)(void *context, const char *worker_id, const char *url, struct err *err);
    void *context;
};

/* True if it ended because it was asked to. A plug-in that will not stop is left running, so the
 * process should then exit. */
MUST_USE bool worker_run_take(struct worker_config *config, const struct worker_options *options,
                              struct err *err);

/* The steps of that start which settings alone can make fail. It loads the plug-ins, but reaches no
 * cluster and takes no port. */
MUST_USE bool worker_check(const struct worker_config *config, struct err *err);
