/* connect/run/runner.h: one unit running on a thread of its own, as its herder sees it. To the
 * plug-in it is a klamm_context. It records its own status while it lives.
 * Threads: the herder's. */
#pragma once

#include "connect/services.h"

/* Called from the runner's thread when its progress has changed. */
struct runner_listener {
    void (*changed)(void *context);
    void *context;
};

struct runner_progress {
    enum unit_state state; /* UNIT_UNASSIGNED until it has recorded one. */
    bool is_finished;      /* It has stopped or failed. */
};

/* The unit exists in `connector`. The generation is the group's, for its statuses. */
klamm_context *runner_start(const struct services *services, const struct connector *connector,
                            struct unit unit, int32_t generation, struct runner_listener listener);
/* Tells it of the connector as that is now. */
void runner_follow(klamm_context *runner, const struct connector *connector);
/* Whether it writes transactions, and will be fenced since its connector's tasks are stored anew.
 */
bool runner_is_outdated(const klamm_context *runner, const struct connector *connector);
struct runner_progress runner_progress(klamm_context *runner);

/* Asks it to commit what it can, and finish. */
void runner_stop(klamm_context *runner);
/* For one that takes too long over that. It stores no more offsets or statuses. */
void runner_abandon(klamm_context *runner);
/* Once it is finished. */
void runner_free(klamm_context *runner);
/* In place of that, for an abandoned one that the process will not wait for. */
void runner_detach(klamm_context *runner);
