/* server/replication/fetcher.h: copies some partitions from their leader, over one connection and
 * one fetch session. A request names only the partitions whose position has changed.
 * Threads: one shard's loop. */
#pragma once

#include "os/pool.h"
#include "server/replication/throttle.h"
#include "server/shard.h"

struct fetcher;

/* The pool looks up names, and cuts and flushes logs. It holds the shard until it is closed and
 * its jobs have come back. */
struct fetcher *fetcher_open(struct shard *shard, int32_t leader_id, struct pool *pool,
                             struct throttle *throttle);
/* It must not be used afterwards. */
void fetcher_close(struct fetcher *fetcher);

/* Starts copying the partition, or goes on in that epoch. */
void fetcher_put(struct fetcher *fetcher, struct partition_id id, struct partition *partition,
                 int32_t leader_epoch);
void fetcher_remove(struct fetcher *fetcher, struct partition_id id);
bool fetcher_is_empty(const struct fetcher *fetcher);

/* Acts on the calls above, and on what the shard's view says of the leader. */
void fetcher_refresh(struct fetcher *fetcher);
