/* server/share/courier.h: carries one shard's questions about share state to the coordinator that
 * has it, on this broker or another, and asks again while that moves or loads.
 * Threads: the shard's loop. */
#pragma once

#include "group/share/states.h"
#include "net/outbound.h"
#include "server/coordinator.h"

struct courier;

struct state_call {
    /* Set these, and zero the rest. */
    struct share_state_request in;
    bool stays_here; /* It is from another broker, which does the asking again. */
    /* Once, never from inside courier_send(). The arena is then the caller's to free. */
    void (*done)(struct state_call *call);

    /* After a failure of the whole, whether it took effect is unknown. Without one, there is a
     * result for each item, as group/share/states.h says. */
    struct share_state_response out;
    struct operation operation; /* `operation.call.arena` holds the answer. */

    /* The rest is the courier's. */
    struct courier *courier;
    struct exchange exchange;
    struct timer timer;
    struct task task;
    struct link link;
    int64_t deadline_ms;
};

static inline struct arena *state_call_arena(struct state_call *call) {
    return &call->operation.call.arena;
}

NEVER_NULL struct courier *courier_new(struct shard *shard, struct coordinator *coordinator);
/* Fails its calls, and all that come later. */
void courier_stop(struct courier *courier);
void courier_free(struct courier *courier);

/* It tries for share.coordinator.write.timeout.ms, and holds the shard meanwhile. */
void courier_send(struct courier *courier, struct state_call *call);
