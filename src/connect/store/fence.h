/* connect/store/fence.h: takes over a transactional id. Whoever had it can commit nothing more, and
 * its last transaction has ended, so what is read afterwards is all that it has ever written.
 * Threads: one at a time. */
#pragma once

#include "connect/setup/spec.h"
#include "connect/store/patience.h"
#include "connect/unit.h"

struct fence {
    struct producer *producer; /* With a transaction open, which the next to take the id aborts. */
    struct client_config config;
    struct arena arena;
};

/* A task's is GROUP-CONNECTOR-TASK, as in Kafka. A connector's is connect-cluster-GROUP-CONNECTOR,
 * and is for what is written of its tasks to the config topic. */
char *fence_id(const struct worker_config *worker, struct unit unit, struct arena *arena);

/* A task's id is in the cluster that the spec's source writes to; a connector's in the worker's. */
MUST_USE struct fence *fence_open(const struct worker_config *worker, const struct spec *spec,
                                  struct unit unit, struct patience patience, struct err *err);
/* Aborts what has not been committed. Takes NULL. */
void fence_close(struct fence *fence);
/* Both of those, for one that has nothing to write. */
MUST_USE bool fence_off(const struct worker_config *worker, const struct spec *spec,
                        struct unit unit, struct patience patience, struct err *err);
