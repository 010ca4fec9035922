/* server/shard.h: one data loop and what belongs to it alone. Threads: that loop's, except that any
 * may read the first three members and the counters. */
#pragma once

#include "base/list.h"
#include "base/metrics.h"
#include "base/rng.h"
#include "net/inbox.h"
#include "os/loop.h"
#include "server/api.h"
#include "server/broker.h"
#include "server/denials.h"
#include "server/limits/holdings.h"

struct shard {
    struct broker *broker;
    struct loop *loop;
    int index;

    /* Never null. It is replaced only between callbacks; shared_ref() keeps one longer. */
    const struct view *view;
    struct workspace *workspace;
    struct rng rng;
    struct producer_ids *producer_ids;
    struct broker_links *links;
    int64_t next_creation_warning_ms;
    struct denials denials;

    struct spare_buffers spares;
    struct append_run *run; /* Of the connection whose turn it is. */
    struct list peers;
    struct holdings holdings;
    struct timer idle_timer;
    struct counter requests[API_KEY_LIMIT], received_bytes, sent_bytes, throttled_requests;
    struct histogram *_Atomic durations[API_KEY_LIMIT]; /* NULL until the first request. */
    struct list load_sheets;                            /* See server/monitor/load_sheet.h. */

    int64_t hold_count;
    struct task *stopped; /* Run, on this loop, when the last hold goes. */
};

enum { CONTROL_SHARD = -1 };
/* Takes a reference to the view. The index CONTROL_SHARD gives one on the control loop. */
struct shard *shard_new(struct broker *broker, int index, const struct view *view);
/* After its loop has stopped. Takes NULL. */
void shard_free(struct shard *shard);

void shard_set_view(struct shard *shard, const struct view *view);

/* Logs it, and words it for the client. */
void shard_deny(struct shard *shard, const struct denial *denial, struct err *err);

/* The node's loops and pools keep running while any shard is held. A connection holds its shard
 * until its last request has ended; other work that will come back to the loop, such as a job in a
 * pool, must hold it too. */
void shard_hold(struct shard *shard);
void shard_release(struct shard *shard);
/* Closes the connections, and calls `stopped->run` once nothing holds the shard. */
void shard_stop(struct shard *shard, struct task *stopped);
