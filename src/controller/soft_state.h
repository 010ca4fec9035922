/* controller/soft_state.h: what an active controller knows but does not record: brokers' sessions,
 * and when its next duty is due. A successor starts afresh. */
#pragma once

#include "base/table.h"
#include "base/uuid.h"

/* A broker has one while its registered run is taken to be alive. */
struct broker_session {
    struct table_entry entry;
    int32_t broker_id;
    int64_t deadline_ms;
    int64_t size_bytes; /* As of its last heartbeat, or -1. */
    bool has_shut_down; /* So a heartbeat that was overtaken on its way cannot unfence it. */
};

/* The pass over all partitions that gives leadership back to preferred replicas. */
struct rebalance {
    int64_t due_ms;
    struct uuid next_topic_id;
    int32_t next_index, moved_count;
};

struct soft_state {
    struct table sessions;
    struct rebalance rebalance;
    struct balancer *balancer; /* While it is enabled. */
};

/* Takes NULL. */
void soft_state_free(struct soft_state *soft);

struct broker_session *broker_session_find(const struct soft_state *soft, int32_t broker_id);
/* Starts one if there is none. */
struct broker_session *broker_session_renew(struct soft_state *soft, int32_t broker_id,
                                            int64_t deadline_ms);
/* Does nothing if there is none. */
void broker_session_end(struct soft_state *soft, int32_t broker_id);
