/* server/limits/admissions.h: counts a node's connections, and says whether it may have another.
 * Threads: the control loop. */
#pragma once

#include "base/table.h"
#include "server/limits/meters.h"
#include "server/view.h"

/* What one listener has admitted. A zeroed one is ready. */
struct entrance {
    int64_t connection_count;
    struct gauge rate;
};

/* A zeroed one is ready once `broker` is set. */
struct admissions {
    struct broker *broker;
    int64_t connection_count;
    struct entrance brokers; /* All of the listeners but the controller's. */
    struct table hosts;
};

/* One connection's place in the counts. */
struct ticket {
    struct entrance *entrance;
    struct client_host *host; /* NULL on a controller's listener. */
};

/* Returns NULL and fills in the ticket, or else the name of the limit that has been reached.
 * `*pause_ms` is for how long the listener should then accept no other. */
const char *admissions_enter(struct admissions *admissions, const struct listener_config *listener,
                             struct entrance *entrance, const char *host, struct ticket *ticket,
                             int32_t *pause_ms);
void admissions_leave(struct admissions *admissions, struct ticket ticket);
