/* connect/herder/herder.h: keeps this worker's runners as the config store and its assignment say
 * they should be. Its thread looks at the whole of both whenever either changes, so no event can be
 * missed or come out of order. A standalone worker is assigned everything. Threads: any. */
#pragma once

#include "connect/services.h"

struct assignment {
    struct shared shared;
    struct unit_list units;
    int32_t generation;
    /* Every worker has stopped what was replaced up to here, so tasks stored by then may start. */
    int64_t config_position;
    struct arena arena;
};

/* An empty one. */
struct assignment *assignment_new(void);

struct herder;

struct herder *herder_open(const struct services *services);
/* Stops every runner, and starts no more. False if some would not stop: what they use, the herder
 * included, must then be left as it is. */
MUST_USE bool herder_halt(struct herder *herder);
/* After that. Takes NULL. */
void herder_free(struct herder *herder);

/* The config store has changed. */
void herder_wake(struct herder *herder);
void herder_assign(struct herder *herder, const struct assignment *assignment);
/* Does nothing if the unit is not running here. */
void herder_restart(struct herder *herder, struct unit unit);

/* Waits until nothing runs that should not, and gives the position in the config store as of which
 * that is so. The herder gives up on a runner in time, so the wait is bounded. */
int64_t herder_await_stops(struct herder *herder);
/* Waits until those of a connector's units that belong here have all recorded a state. */
void herder_await_connector(struct herder *herder, const char *name, int64_t deadline_ms);
