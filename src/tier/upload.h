/* tier/upload.h: copies a closed segment, or the part of it that the tier lacks.
 *
 *     the catalog hears of it -> batches, producers and aborts, all read back -> manifest ->
 * finished
 *
 * So every object is known to the catalog before it exists, and a manifest vouches for a whole
 * copy. Threads: a worker's, and one at a time for a partition. */
#pragma once

#include "tier/lineage.h"
#include "tier/tier.h"

struct upload {
    struct remote_partition partition;
    const struct remote_log *remote;
    const struct log_outline *outline;
    const struct closed_segment *segment;
    int64_t start_offset;
    int64_t producer_expiration_ms;
    bool verifies_all;
    /* The id of the last try, or zero. If that was at the same offsets it is used again, so that a
     * store which is down leaves no trail of records. */
    struct uuid id;
    bool has_met_damage; /* A result: the local segment is at fault. */
};

MUST_USE bool tier_upload(struct tier *tier, struct upload *upload, struct err *err);
