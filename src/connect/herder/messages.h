/* connect/herder/messages.h: what workers and their leader say in a rebalance, as
 * schema/klamm/worker_protocol.schema lays it out. What is decoded lives in the arena. */
#pragma once

#include "base/arena.h"
#include "base/err.h"
#include "connect/unit.h"

struct subscription {
    const char *worker_id;
    int64_t config_position;
    int32_t generation;
    struct unit_list units;
    bool is_https;
};

struct verdict {
    const char *leader_id;
    int64_t config_position;
    bool must_rejoin;
    struct unit_list units;
    bool is_leader_https;
};

struct bytes subscription_encode(const struct subscription *subscription, struct arena *arena);
MUST_USE bool subscription_decode(struct bytes bytes, struct arena *arena,
                                  struct subscription *subscription, struct err *err);
struct bytes verdict_encode(const struct verdict *verdict, struct arena *arena);
MUST_USE bool verdict_decode(struct bytes bytes, struct arena *arena, struct verdict *verdict,
                             struct err *err);
