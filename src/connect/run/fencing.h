/* connect/run/fencing.h: makes sure that a task is the only one that can commit its work.
 * Threads: the task's. */
#pragma once

#include "connect/run/context.h"

/* Returns once every task of the connector's earlier commits is fenced. */
MUST_USE bool fencing_await(klamm_context *context, struct err *err);
/* Once the task's producer is initialized: fails if the task has been replaced meanwhile. */
MUST_USE bool fencing_confirm(klamm_context *context, struct err *err);
