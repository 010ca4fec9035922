/* server/producer_ids.h: a shard's block of producer ids, which the controller hands out. One is
 * kept in hand, so that producers can start while there is no controller. Threads: that shard's. */
#pragma once

#include "server/request.h"

struct producer_ids *producer_ids_new(struct shard *shard);
void producer_ids_free(struct producer_ids *ids);

/* Asks for a block unless there is one in hand, or on its way. */
void producer_ids_replenish(struct producer_ids *ids);
/* Calls `granted`, now or later, with an id that nobody has had, or with -1 if no controller has
 * answered for a while. */
void producer_ids_take(struct request *req, void (*granted)(void *context, int64_t id),
                       void *context);
