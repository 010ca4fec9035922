/* connect/sdk/arena.h: a plug-in's arena is one of ours, and its bytes are ours by another name. */
#pragma once

#include "base/arena.h"

#include <klamm/data.h>

struct klamm_arena {
    struct arena arena;
    /* Used first, and kept by klamm_arena_clear(), so that most records never call malloc(). */
    uint64_t first_block[1024];
};

static inline klamm_bytes public_bytes(struct bytes bytes) {
    return (klamm_bytes){bytes.data, bytes.size};
}

static inline struct bytes private_bytes(klamm_bytes bytes) {
    return (struct bytes){bytes.data, bytes.size};
}
