/* store/census.h: asking every voter, this one included, what it has.
 * Threads: one, but for census_taker_interrupt(). */
#pragma once

#include "config/broker_config.h"
#include "schema/store_calls.h"

struct census_entry {
    struct host_port address;
    const char *label; /* For messages: "voter 2 at host:9093". */
    bool has_answered;
    struct voter_status_response status;
    const char *problem; /* If it has not. */
};

/* In the order of the settings. */
struct census {
    struct census_entry entries[MAX_VOTERS];
    size_t count;
};

struct census_taker;

/* The config is borrowed. */
MUST_USE struct census_taker *census_taker_new(const struct broker_config *config, struct err *err);
/* Takes NULL. */
void census_taker_free(struct census_taker *taker);
/* From any thread: no census waits for answers any more. */
void census_taker_interrupt(struct census_taker *taker);

enum { NO_SPONSOR = -1 };

/* Blocks for up to a second. `own` stands in if this node cannot reach its own address. The voter
 * whose index is `sponsor` is also asked to admit this one. */
void census_take(struct census_taker *taker, const struct voter_status_response *own, int sponsor,
                 struct arena *arena, struct census *census);
