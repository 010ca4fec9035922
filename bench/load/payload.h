/* The batches that are produced. Each partition has a few of its own, and gets them in a ring, so
 * what it must hold is known from how many were sent. */
#pragma once

#include "base/arena.h"
#include "load.h"

enum { PAYLOAD_RING_SIZE = 7 };

struct payload {
    const struct options *options;
    struct bytes *batches;
    struct arena arena;
};

/* The same options give the same bytes. */
struct payload payload_build(const struct options *options);
void payload_free(struct payload *payload);

static inline struct bytes payload_batch(const struct payload *payload, int32_t partition,
                                         int64_t number) {
    if (payload->options->shares_partition)
        return payload->batches[0];
    return payload->batches[partition * PAYLOAD_RING_SIZE + number % PAYLOAD_RING_SIZE];
}
