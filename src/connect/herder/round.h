/* connect/herder/round.h: what the workers' leader decides in one rebalance. Pure.
 *
 * Units stay where they are unless balance needs them elsewhere. One that moves is first given to
 * nobody; its holder stops it, all join again, and the next round hands it on (KIP-415). Those of a
 * worker that has gone wait for a while, in case it or another takes its place. */
#pragma once

#include "base/arena.h"
#include "connect/herder/balance.h"
#include "connect/unit.h"

struct round_member {
    const char *member_id;
    int32_t generation; /* In which it was given what it holds. */
    struct unit_list held;
    struct unit_list given; /* The result. */
};

/* What a leader knows of its last round. A zeroed one is a new leader's. */
struct round_memory {
    const char **member_ids; /* Sorted. */
    size_t member_count;
    struct remembered_unit *units;
    size_t unit_count;
    bool is_waiting; /* With lost units; it has to start a round at `wait_until_ms`. */
    int64_t wait_until_ms;
    struct arena arena;
};

struct round {
    struct round_member *members;
    int32_t member_count;
    struct unit_list units; /* All that exist. The results borrow their names. */
    int64_t now_ms, delay_ms;
    bool needs_another; /* A result: something is on the move. */
};

void round_decide(struct round *round, struct round_memory *memory, struct arena *arena);
void round_memory_free(struct round_memory *memory);
