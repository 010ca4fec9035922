#include "base/rng.h"

struct rng rng_from_seed(uint64_t seed) {
    struct rng rng;
    for (size_t i = 0; i < COUNT_OF(rng.state); i++) { /* SplitMix64 spreads the seed. */
        seed += UINT64_C(0x9e3779b97f4a7c15);
        uint64_t mixed = (seed ^ (seed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
        mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
        rng.state[i] = mixed ^ (mixed >> 31);
    }
    return rng;
}

static uint64_t rotate_left(uint64_t value, int bits) {
    return (value << bits) | (value >> (64 - bits));
}

uint64_t rng_next(struct rng *rng) {
    uint64_t a = rng->state[0], b = rng->state[1];
    uint64_t c = rng->state[2] ^ a, d = rng->state[3] ^ b;
    *rng = (struct rng){{a ^ d, b ^ c, c ^ (b << 17), rotate_left(d, 45)}};
    return rotate_left(b * 5, 7) * 9;
}

uint64_t rng_below(struct rng *rng, uint64_t bound) {
    ASSERT(bound > 0);
    return rng_next(rng) % bound; /* The bias is bound / 2^64. */
}

void rng_fill(struct rng *rng, void *memory, size_t size) {
    uint8_t *bytes = memory;
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % sizeof(word) == 0)
            word = rng_next(rng);
        bytes[i] = (uint8_t)word;
    }
}
