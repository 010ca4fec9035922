/* base/rng.h: seeded random numbers (xoshiro256**). Not for secrets. Threads: one at a time. */
#pragma once

#include "base/base.h"

struct rng {
    uint64_t state[4];
};

/* The same seed gives the same numbers on every machine. */
struct rng rng_from_seed(uint64_t seed);
uint64_t rng_next(struct rng *rng);
/* In [0, bound), for a bound above 0. */
uint64_t rng_below(struct rng *rng, uint64_t bound);
void rng_fill(struct rng *rng, void *memory, size_t size);
