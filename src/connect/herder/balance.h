/* connect/herder/balance.h: spreads units over workers, so that any two workers' counts are within
 * one of each other both for each family and in total, and as few as possible have to move. Pure.
 */
#pragma once

#include "base/base.h"

enum { NO_WORKER = -1, MAX_WORKERS = 1000 };

struct placed_unit {
    int32_t family; /* A family's units are next to each other. */
    int32_t holder; /* The worker that runs it now, or NO_WORKER. */
    int32_t worker; /* The result. */
};

void balance(struct placed_unit *units, size_t count, int32_t worker_count);
