/* server/producer_ids.h: ids for idempotent producers, from blocks that the controller grants. Each
 * shard has its own block, so that taking an id needs no lock. Threads: the shard's loop. */
#pragma once

#include "server/request.h"

struct producer_ids *producer_ids_new(struct shard *shard);
void producer_ids_free(struct producer_ids *ids);

/* Calls `granted`, now or once a new block has come, with an id that nobody has had. */
void producer_ids_take(struct request *req, void (*granted)(struct request *req, int64_t id));
