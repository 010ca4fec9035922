/* server/broker_links.h: one shard's connections to other brokers, for requests that are not
 * replication. Threads: the shard's loop. */
#pragma once

#include "net/outbound.h"
#include "server/shard.h"

/* Replies come in order, so requests that must not wait for one another take different lanes, each
 * of which is a connection. */
struct lane {
    enum lane_use { LANE_PROMPT, LANE_SHARE_STATE, LANE_ENLISTING, LANE_MARKERS, LANE_LAG } use;
    int32_t index;
};

NEVER_NULL struct broker_links *broker_links_new(struct shard *shard);
/* Fails the exchanges with brokers that have been fenced or have restarted. */
void broker_links_view_changed(struct broker_links *links);
/* Fails all exchanges. */
void broker_links_stop(struct broker_links *links);
void broker_links_free(struct broker_links *links);

/* NULL if that broker is not active, or the links have stopped. */
struct outbound *broker_links_reach(struct broker_links *links, int32_t broker_id,
                                    struct lane lane);
