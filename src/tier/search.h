/* tier/search.h: finds records by time among those that are only in the tier. */
#pragma once

#include "log/read.h"
#include "tier/lineage.h"
#include "tier/tier.h"

struct tier_search {
    struct remote_partition partition;
    const struct remote_log *remote;
    const struct log_outline *outline;
    int64_t deadline_ms;
};

/* Pure. The largest timestamp of the segments that hold those records, or NO_TIMESTAMP. It stops at
 * the first that reaches `enough`. Fails with KAFKA_STORAGE_ERROR if it meets a hole first. */
MUST_USE bool tier_largest_timestamp(const struct tier_search *search, int64_t enough,
                                     int64_t *timestamp, struct err *err);
/* These block, and are as log_find_timestamp() and log_find_max_timestamp(). They leave the match
 * as it is unless they find one; the second, unless it finds one that is as late. */
MUST_USE bool tier_find_timestamp(struct tier *tier, const struct tier_search *search,
                                  int64_t timestamp, struct log_match *match, struct err *err);
MUST_USE bool tier_find_max_timestamp(struct tier *tier, const struct tier_search *search,
                                      struct log_match *match, struct err *err);
