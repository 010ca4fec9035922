/* cli/cluster_health.h: the verbs of `klamm cluster` that report on its health. */
#pragma once

#include "cli/invocation.h"
#include "survey/health.h"

MUST_USE static inline bool cluster_health_read(struct cluster_health *health,
                                                struct invocation *call) {
    return cluster_health_survey(health, &call->survey);
}

int cluster_describe(int argc, char **argv);
int cluster_can_stop(int argc, char **argv);
