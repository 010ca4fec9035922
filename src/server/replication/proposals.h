/* server/replication/proposals.h: takes changes of in-sync sets to the controller, in batches, and
 * again until the metadata shows what became of them. Threads: one shard's loop. */
#pragma once

#include "server/replication/partition_id.h"
#include "server/shard.h"
#include "server/view.h"

struct proposals;

struct proposals *proposals_new(struct shard *shard);
/* Once it has been stopped and the shard is no longer held, or if it was never used. */
void proposals_free(struct proposals *proposals);
void proposals_stop(struct proposals *proposals);

/* Has the partition, if it is led here, consider its in-sync set. The topic is of the shard's view.
 */
void proposals_review(struct proposals *proposals, const struct hosted_topic *topic,
                      const struct partition_state *state);
/* The same for all. */
void proposals_review_all(struct proposals *proposals);
