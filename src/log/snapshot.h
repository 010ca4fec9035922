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

/* Fills an empty `producers`. Fails with KAFKA_STORAGE_ERROR, or another code for damage. */
MUST_USE bool snapshot_read(const struct directory *directory, int64_t offset,
                            struct producers *producers, struct err *err);
