/* Measuring and reporting rounds. */
#pragma once

#include "connection.h"

double clock_seconds(clockid_t clock);

enum round { NO_MORE_ROUNDS, WARM_UP_ROUND, MEASURED_ROUND };
/* Waits to be told of the next, once what was printed of the last has gone out. */
enum round round_await(void);
/* Plays each round that is asked for. `request_bytes` counts record values alone. */
void run_rounds(const struct options *options, const struct pipeline *pipeline,
                int64_t request_bytes);
