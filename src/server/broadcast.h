/* server/broadcast.h: has every shard do something, and hears when all have. */
#pragma once

#include "server/shard.h"

/* `visit` runs on each shard's loop, and calls `finished->run(finished)` there, then or later.
 * After the last has, `done` runs on the control loop, from which this is called. */
void broadcast(struct broker *broker,
               void (*visit)(void *context, struct shard *shard, struct task *finished),
               void (*done)(void *context), void *context);
