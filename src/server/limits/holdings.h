/* server/limits/holdings.h: keeps the memory that connections hold between their turns (part of a
 * request, parked requests, replies that have not been taken) within queued.max.request.bytes.
 *
 * To stop reading, as Kafka does, would leave everyone waiting for the clients that stall. So at
 * the cap, each shard that has more than its share closes those that have been stuck for longest.
 * Threads: the shard's loop. */
#pragma once

#include "base/list.h"
#include "base/metrics.h"
#include "config/broker_config.h"
#include "os/loop.h"

#include <stdatomic.h>

/* One for the node. */
struct memory_cap {
    int64_t limit_bytes;
    atomic_int_fast64_t claimed_bytes;
};

NEVER_NULL struct memory_cap *memory_cap_new(const struct broker_config *config);

/* One for each connection. Set the functions, and zero the rest. */
struct holding {
    /* Whether the connection could get on now, and only waits for its turn. */
    bool (*is_due)(struct holding *holding);
    /* It must set the holding to 0. There is a reason only when one is to be logged. */
    void (*evict)(struct holding *holding, const char *reason);
    struct link link;
    int64_t size_bytes;
};

/* One for each shard. A zeroed one is ready. */
struct holdings {
    struct list list; /* Those above 0, oldest first. */
    int64_t count, size_bytes;
    int64_t claimed_bytes; /* About the same: the shared total is changed only in large steps. */
    int64_t next_warning_ms;
    struct counter evictions;
    struct task task;
    atomic_bool is_posted;
};

struct shard;

/* This may evict any of the shard's holdings, also this one. */
void holding_set(struct shard *shard, struct holding *holding, int64_t size_bytes);
/* Its connection has got on, so it counts as new. */
void holding_renew(struct shard *shard, struct holding *holding);
