/* connect/herder/seat.h: a distributed worker's place in its group. A thread of its own joins
 * whenever the members or the units change, and hands the herder what it is assigned.
 * Threads: any. */
#pragma once

#include "connect/herder/herder.h"
#include "connect/herder/leader.h"

struct seat;

struct seat *seat_new(const struct services *services, struct herder *herder);
/* `on_failure` is called, on the seat's thread, if the worker can never be in the group. */
void seat_start(struct seat *seat, void (*on_failure)(void *context, const struct err *why),
                void *context);
/* It joins no more, but keeps its place while the worker's runners stop. */
void seat_halt(struct seat *seat);
/* After that, and once they have. */
void seat_leave(struct seat *seat);
/* After that. Takes NULL. */
void seat_free(struct seat *seat);

/* The config store has changed. */
void seat_wake(struct seat *seat);

/* The group as of the last rebalance. */
struct standing {
    struct worker_address leader;
    const struct roster *roster; /* Null unless this worker leads. */
    struct unit_list units;      /* This worker's. */
};

/* Waits out any rebalance, and until every worker has stopped what the config store had replaced
 * by that position. The standing lasts as long as the arena. False at the deadline, or once halted.
 */
MUST_USE bool seat_await(struct seat *seat, int64_t config_position, int64_t deadline_ms,
                         struct arena *arena, struct standing *standing);
