/* postgresql/source/planner.h: finds the tables that the settings choose, and divides them among
 * tasks. These are the callbacks of a klamm_planner. */
#pragma once

#include <klamm/connector.h>

klamm_error *pg_planner_start(klamm_context *context, const klamm_config *config, void **state);
klamm_error *pg_planner_plan(void *state, int32_t max_tasks);
klamm_error *pg_planner_tend(void *state);
void pg_planner_stop(void *state);
