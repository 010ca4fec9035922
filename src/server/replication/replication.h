/* server/replication/replication.h: what a broker does for its replicas' sake: fetching from their
 * leaders, and asking the controller to change the in-sync sets of those that it leads. */
#pragma once

#include "server/shard.h"
#include "server/view.h"

struct replication;

/* Before the loops start, once the shards exist. */
struct replication *replication_new(struct broker *broker);
/* After they have stopped. Takes NULL. */
void replication_free(struct replication *replication);

/* On each shard, once its view is new. `before` is the view that it had. */
void replication_view_changed(struct replication *replication, struct shard *shard,
                              const struct view *before);
/* On each shard. Whatever is still to come back to its loop holds the shard. */
void replication_stop(struct replication *replication, struct shard *shard);
