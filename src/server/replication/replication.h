/* server/replication/replication.h: what a broker does for its replicas' sake: fetching from their
 * leaders, and asking the controller to change the in-sync sets of those that it leads. */
#pragma once

#include "schema/fetch.h"
#include "server/request.h"

struct replication;

/* Before the loops start, once the shards exist. */
struct replication *replication_new(struct broker *broker);
/* After they have stopped, and before the shards are freed. Takes NULL. */
void replication_free(struct replication *replication);

/* On each shard, once its view is new. `before` is the view that it had. */
void replication_view_changed(struct replication *replication, struct shard *shard,
                              const struct view *before);
/* Serves and ends a follower's Fetch, which the caller has authorized. */
void replication_serve_fetch(struct request *req, const struct fetch_request *in);
/* On each shard. Whatever is still to come back to its loop holds the shard. */
void replication_stop(struct replication *replication, struct shard *shard);
