/* server/share/service.h: share groups on the brokers that lead their partitions (KIP-932).
 *
 * On each broker, a group's sessions and queues all belong to one shard, its home, and need no
 * lock. A ShareFetch or ShareAcknowledge goes there as a visit and comes back. What a queue must
 * not forget goes by courier to the coordinator of the group's state.
 *
 * server/broker.h says when the node calls the first four functions. */
#pragma once

#include "base/table.h"
#include "server/share/courier.h"

struct share_service;

struct share_service *share_service_new(const struct broker *broker);
void share_service_view_changed(struct share_service *service, struct shard *shard,
                                const struct view *before);
void share_service_stop(struct share_service *service, struct shard *shard);
/* Takes NULL. */
void share_service_free(struct share_service *service);

/* As coordinator_peek(). */
const struct share_states *share_service_peek(const struct shard *shard, int32_t partition_index);

/* Of the whole broker. */
struct share_totals {
    atomic_int session_count, partition_count;
};

/* One shard's part. Threads: that shard's loop. */
struct share_home {
    struct shard *shard;
    struct courier *courier;
    struct table groups;  /* Of struct share_group. */
    struct list sessions; /* Of struct share_session. */
    struct share_totals *totals;
    uint64_t last_holder;
    bool is_stopped;
};

struct share_home *share_home_on(const struct shard *shard);
/* From any thread. */
struct share_home *share_home_of(const struct broker *broker, const char *group_id);
