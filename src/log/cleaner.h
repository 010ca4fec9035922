/* log/cleaner.h: compaction, which keeps the latest record of each key. log.h explains Locked and
 * Worker. */
#pragma once

#include "log/log.h"

struct log_dirtiness {
    /* By min.cleanable.dirty.ratio or max.compaction.lag.ms, or for tombstones whose time is up. */
    bool is_due;
    double ratio; /* Of the bytes that may be cleaned, the share that never was. */
};

/* Locked. It does no I/O. A log that is not compacted, or is being cleaned, is never due. */
struct log_dirtiness log_dirtiness(const struct log *log, int64_t high_watermark, int64_t wall_ms);

struct cleaner_options {
    int64_t high_watermark, wall_ms;
    size_t max_map_bytes; /* log.cleaner.dedupe.buffer.size; only what is needed is allocated. */
    uint64_t hash_seed;   /* Random, so that no client can choose keys that slow the map. */
    /* Called with no lock after each megabyte or so that was read or written. It may sleep, to
     * limit the rate, and returns false to abandon the pass, as at shutdown. May be NULL. */
    bool (*pace)(void *context, size_t bytes);
    void *context;
};

/* Worker. Makes one pass, and logs what it did. If the keys did not all fit in the map, the log is
 * due again at once. An abandoned pass succeeds. After a failure, such as damage in a segment, the
 * log is whole, and is not due for some minutes, or seconds if room was lacking. */
MUST_USE bool log_clean(struct log *log, const struct cleaner_options *options, struct err *err);
