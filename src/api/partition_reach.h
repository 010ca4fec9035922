/* api/partition_reach.h: which of a partition's replicas a client can reach, given its listener. */
#pragma once

#include "server/request.h"

struct partition_reach {
    enum kafka_code code; /* LEADER_NOT_AVAILABLE, LISTENER_NOT_FOUND or none. */
    int32_t leader;       /* NO_BROKER with an error. */
    int32_t *offline_replicas;
    int32_t offline_count;
};

struct partition_reach partition_reach_of(struct request *req,
                                          const struct partition_state *partition);
