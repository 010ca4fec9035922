/* api/leader_hint.h: saves a client whose idea of the leader is stale a Metadata request, by naming
 * the new one with the error (KIP-951). */
#pragma once

#include "server/request.h"

struct leader_hint {
    int32_t leader_id, leader_epoch;
    const char *host, *rack; /* Of the request's view. */
    int32_t port;
};

/* False if the error is of another kind, or no leader is known on the request's listener. */
bool request_find_leader_hint(const struct request *req, enum kafka_code code, struct uuid topic_id,
                              int32_t index, struct leader_hint *hint);
