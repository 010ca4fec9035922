/* tier/reader.h: serves fetches from the tier, through a cache that a pool fills.
 *
 * A read never blocks: it finds its chunk in the cache, or has it loaded and is woken to ask again.
 * Threads: any. */
#pragma once

#include "log/read.h"
#include "tier/lineage.h"
#include "tier/tier.h"

struct tier_reader;

struct tier_reader *tier_reader_new(struct tier *tier, const struct broker_config *config);
/* After tier_interrupt(), and once nothing reads or holds a range. Takes NULL. */
void tier_reader_free(struct tier_reader *reader);

struct tier_query {
    struct remote_partition partition;
    const struct log_outline *outline;
    struct log_query log;
    /* A shared value, which is held until `wake` has been called with it, on another thread. */
    void *subject;
    void (*wake)(void *subject);
};

enum tier_read_result {
    TIER_READ_DONE,
    /* Ask again when woken. With the cache or the pool full, or the quota spent, nobody is. */
    TIER_READ_WAITS,
    TIER_READ_FAILED, /* With REPLICA_NOT_AVAILABLE or KAFKA_STORAGE_ERROR; it has been logged. */
};

/* As log_read(). */
MUST_USE enum tier_read_result tier_read(struct tier_reader *reader, const struct tier_query *query,
                                         struct log_range *range, struct err *err);
/* Call it now and then. It lets go of what has not been used for a minute. */
void tier_reader_age(struct tier_reader *reader);
int64_t tier_reader_size_bytes(struct tier_reader *reader);
