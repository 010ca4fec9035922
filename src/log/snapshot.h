/* log/snapshot.h: the N.snapshot files of a partition, whose format producers.h describes. */
#pragma once

#include "log/directory.h"
#include "log/producers.h"

/* An offset as of which the producers are known without reading the log. A zeroed one is true of
 * every log. */
struct snapshot {
    int64_t offset;
    bool has_file; /* If not, there were none. */
};

static inline bool snapshot_is_file(struct snapshot snapshot, int64_t offset) {
    return snapshot.has_file && snapshot.offset == offset;
}

/* What is kept besides the latest while that is above the high watermark, below which no truncation
 * is expected: the last one that is not above it, and the next, to take its place in time. */
struct fallbacks {
    struct snapshot items[2];
};

struct fallbacks fallbacks_choose(struct snapshot latest, struct fallbacks old,
                                  int64_t high_watermark, int64_t end_offset);
/* The last of them all that is not above the offset. */
struct snapshot snapshot_before(struct snapshot latest, struct fallbacks fallbacks, int64_t offset);
bool fallbacks_have_file(struct fallbacks fallbacks, int64_t offset);

/* Fills an empty `producers`. Fails with KAFKA_STORAGE_ERROR, or another code for damage. */
MUST_USE bool snapshot_read(const struct directory *directory, int64_t offset,
                            struct producers *producers, struct err *err);
