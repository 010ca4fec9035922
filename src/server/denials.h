/* server/denials.h: the log of what the authorizer refuses. A client that is refused tends to ask
 * again at once, so a loop logs only a few denials in each while, and none of them twice.
 * Threads: one loop. */
#pragma once

#include "access/authorize.h"

enum { DENIALS_PER_PERIOD = 20, DENIAL_PERIOD_MS = 10 * 1000 };

/* Starts zeroed. */
struct denials {
    int64_t period_end_ms, unlogged_count;
    int logged_count;
    uint64_t logged[DENIALS_PER_PERIOD]; /* Hashes. */
};

struct denial {
    struct access access;
    enum acl_operation operation;
    struct resource resource;
    const char *api_name;
};

void denials_note(struct denials *denials, const struct denial *denial, int64_t now_ms);
