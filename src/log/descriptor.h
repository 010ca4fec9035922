/* log/descriptor.h: an open segment file, and the budget of those that logs keep open between
 * uses. A descriptor stays readable after its segment is deleted or compacted. Threads: any. */
#pragma once

#include "base/err.h"
#include "base/shared.h"

/* Release it with shared_unref(). */
struct descriptor {
    struct shared shared;
    int fd;
    const uint8_t *memory; /* If it is set, it stands in for the file. Never in a log's own. */
};

/* One for all the logs of a process, which it outlives. Set `limit` (half of the open-file limit
 * suits) and zero the rest. A log that finds it spent opens its file for each use. */
struct descriptor_budget {
    int64_t limit;
    atomic_int_fast64_t used;
};

NEVER_NULL struct descriptor *descriptor_take(int fd);
MUST_USE bool descriptor_read(const struct descriptor *descriptor, int64_t position, void *into,
                              size_t size, struct err *err);

MUST_USE bool descriptor_budget_claim(struct descriptor_budget *budget);
void descriptor_budget_return(struct descriptor_budget *budget);
