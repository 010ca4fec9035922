/* server/replication/follower_session.h: a leader's side of its followers' fetches.
 *
 * On the wire it is an ordinary fetch session (KIP-227). But where a consumer's reads all of its
 * partitions for each request, this one stays tied to them between requests, and reads only those
 * that the follower names or that have changed. It belongs to the shard that has the follower's
 * connection, so a follower that connects again starts another.
 * Threads: one shard's loop. */
#pragma once

#include "base/table.h"
#include "schema/fetch.h"
#include "server/replication/proposals.h"
#include "server/replication/throttle.h"
#include "server/request.h"

/* One shard's. Set the first three, and zero the rest. */
struct follower_sessions {
    struct shard *shard;
    struct proposals *proposals;
    struct throttle *throttle;

    struct table by_id;
    bool is_stopped;
};

/* Serves and ends a request that has a replica state, and is authorized. */
void follower_sessions_serve(struct follower_sessions *sessions, struct request *req,
                             const struct fetch_request *in);
/* A session holds the shard until its request, if it has one, has ended. */
void follower_sessions_stop(struct follower_sessions *sessions);
