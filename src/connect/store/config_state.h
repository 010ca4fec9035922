/* connect/store/config_state.h: what config_replay.c builds, and config_store.c guards. */
#pragma once

#include "base/table.h"
#include "connect/json.h"
#include "connect/store/config_store.h"

#define CONNECTOR_PREFIX "connector-"
#define TASK_PREFIX "task-"
#define COMMIT_PREFIX "commit-"
#define FENCING_PREFIX "tasks-fencing-"
#define TARGET_PREFIX "target-state-"
#define RESTART_PREFIX "restart-connector-"
#define LOGGER_PREFIX "logger-cluster-"

/* A zeroed one is empty. */
struct config_state {
    struct config_view view;
    struct tree remnants; /* Connectors that have records, but no settings. */
    struct table drafts;  /* Tasks that wait for their commit. */
};

/* The key may be cut up. `value` is NULL for a removal. False if the record is malformed. */
bool config_state_replay(struct config_state *state, char *key, const json_t *value,
                         int64_t position);
/* One with or without settings. */
const struct connector *config_state_find(const struct config_state *state, const char *name);
void config_state_free(struct config_state *state);
