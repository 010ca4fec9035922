/* Measuring and reporting rounds. */
#pragma once

#include "connection.h"

double clock_seconds(clockid_t clock);
/* Has the kernel write back what earlier rounds left, so that the next does not share the machine
 * with that. */
void await_write_back(const struct options *options);
/* Runs the warm-up rounds and the measured ones. `request_bytes` counts record values alone. */
void run_rounds(const struct options *options, const struct pipeline *pipeline,
                int64_t request_bytes);
