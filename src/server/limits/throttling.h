/* server/limits/throttling.h: holds requests to their clients' quotas. A client that is over one is
 * answered at once and told how long to wait, and its connection starts nothing meanwhile
 * (KIP-219). Threads: the request's loop. */
#pragma once

#include "server/controller_call.h"
#include "server/limits/meters.h"
#include "server/request.h"

static inline bool shard_has_quotas(const struct shard *shard) {
    return shard->view->image.quotas.count > 0;
}

/* Charges bytes produced or fetched. Returns whether the client is over its quota, which a charge
 * of 0 merely asks. */
bool request_charge(struct request *req, enum quota_kind kind, int64_t size_bytes);
/* No more than the client's quota could ever let it fetch at once. */
int32_t request_limit_fetch(const struct request *req, int32_t max_bytes);

/* For server/peer.c, as a request ends: charges the loop's time, and puts the wait in the reply. */
void request_settle_quotas(struct request *req, int64_t work_us);

/* For `decide`, once a change to so many partitions has been found valid. A client that is over its
 * quota fails with THROTTLING_QUOTA_EXCEEDED if it `may_be_refused`, and is else only told to wait.
 * The wait goes in `*throttle_time_ms`. */
MUST_USE bool controller_call_charge(const struct controller_call *call, int32_t partition_count,
                                     bool may_be_refused, int32_t *throttle_time_ms,
                                     struct err *err);
