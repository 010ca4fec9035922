#include "server/limits/inflation.h"

#include "base/gauge.h"
#include "protocol/batch.h"
#include "protocol/compression.h"
#include "server/peer.h"

/* Growth by this factor is free. What goes beyond it is held to the rate, and in one request to
 * the size of one batch. */
enum { FREE_RATIO = 32 };
#define EXCESS_BYTES_PER_SECOND (128.0 * MIB)
#define BURST_SECONDS 0.25

struct inflation inflation_begin(struct request *req) {
    return (struct inflation){req, workspace_unpacked_bytes(req->shard->workspace)};
}

static int64_t excess_bytes(const struct inflation *inflation) {
    const struct request *req = inflation->req;
    return workspace_unpacked_bytes(req->shard->workspace) - inflation->start_bytes -
           (int64_t)FREE_RATIO * req->size_bytes;
}

size_t inflation_room_bytes(const struct inflation *inflation) {
    int64_t cap_bytes = inflation->req->shard->broker->memory_cap->limit_bytes;
    int64_t batch_bytes = MIN(cap_bytes, BATCH_MAX_PLAIN_BYTES);
    int64_t used_bytes = excess_bytes(inflation);
    return (size_t)(batch_bytes - MIN(MAX(used_bytes, 0), batch_bytes));
}

void inflation_end(const struct inflation *inflation) {
    struct request *req = inflation->req;
    int64_t size_bytes = excess_bytes(inflation);
    if (size_bytes > 0)
        request_throttle(req, gauge_charge(peer_inflation(req->peer), EXCESS_BYTES_PER_SECOND,
                                           BURST_SECONDS, (double)size_bytes,
                                           loop_now_ms(req->shard->loop)));
}
