/* server/replication/throttle.h: holds one direction of a broker's catching up to a rate (KIP-73).
 * Bytes are charged once they have passed, and no more pass until they are paid for.
 * Threads: any. */
#pragma once

#include "base/gauge.h"
#include "os/thread.h"
#include "server/replication/partition_id.h"
#include "server/view.h"

enum throttle_side { THROTTLE_LEADER, THROTTLE_FOLLOWER };

struct throttle {
    enum throttle_side side;
    pthread_mutex_t mutex;
    struct gauge debt;
};

void throttle_init(struct throttle *throttle, enum throttle_side side);
void throttle_destroy(struct throttle *throttle);

/* Whether a rate is set, the follower is out of sync, and the topic lists this broker's replica. In
 * a cluster that balances itself, every replica that is being added counts as listed. */
bool throttle_applies(const struct throttle *throttle, const struct view *view,
                      struct partition_id id, int32_t follower_id);

/* 0 if more may pass now; else how long to wait before asking again. */
int64_t throttle_delay_ms(struct throttle *throttle, const struct view *view, int64_t now_ms);
void throttle_charge(struct throttle *throttle, const struct view *view, int64_t size_bytes,
                     int64_t now_ms);
