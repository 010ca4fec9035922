/* connect/setup/delivery.h: what a source's settings say of transactions and of its offsets. */
#pragma once

#include "connect/setup/spec.h"

enum boundary { BOUNDARY_POLL, BOUNDARY_INTERVAL, BOUNDARY_CONNECTOR };

/* Adds a complaint to the spec for each thing that is asked for and cannot be had. */
void delivery_check(struct spec *spec, const struct worker_config *worker);

enum boundary delivery_boundary(const struct spec *spec);
int64_t delivery_interval_ms(const struct spec *spec, const struct worker_config *worker);
/* Whether the class says that it delivers exactly once with these settings. */
bool delivery_is_promised(const struct spec *spec);
/* NULL if it keeps its offsets with the worker's. */
const char *delivery_offsets_topic(const struct spec *spec, const struct worker_config *worker);
