/* connect/run/dead_letters.h: a sink task's copies of its bad records (KIP-298).
 * Threads: the task's. */
#pragma once

#include "connect/run/loan.h"
#include "connect/run/pipeline.h"

/* A zeroed one has no topic, and does nothing. */
struct dead_letters {
    klamm_context *context;
    const char *topic;
    struct producer *producer; /* It goes with the context's other loans. */
};

/* Creates the topic if the connector names one that is missing. */
MUST_USE bool dead_letters_open(struct dead_letters *letters, klamm_context *context,
                                struct err *err);
/* `origin` gives the topic and partition. */
MUST_USE bool dead_letters_send(struct dead_letters *letters, const struct consumed *origin,
                                const struct record *record, const struct fault *fault,
                                struct err *err);
MUST_USE bool dead_letters_flush(struct dead_letters *letters, int64_t deadline_ms,
                                 struct err *err);
