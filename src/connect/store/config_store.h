/* connect/store/config_store.h: the connectors that exist, their tasks, and what is asked of them.
 *
 * The records are those of Kafka's config topic. Keys are text and values JSON:
 *
 *     connector-NAME          {"properties":{...}}, or null to delete it
 *     task-NAME-N             {"properties":{...}}, which waits for the next commit
 *     commit-NAME             {"tasks":COUNT}
 *     tasks-fencing-NAME      {"task-count":COUNT}, once the tasks of earlier commits are fenced
 *     target-state-NAME       {"state":"PAUSED","state.v2":"STOPPED"}
 *     restart-connector-NAME  {"include-tasks":true,"only-failed":false}
 *     logger-cluster-NAME     {"level":"DEBUG"}
 *
 * Others are passed over. What is known follows from the last record of each key, in any order but
 * that of tasks, their commit and its fencing, so that workers agree whether or not they read
 * before compaction. Threads: any. */
#pragma once

#include "base/tree.h"
#include "config/properties.h"
#include "connect/store/keyed_log.h"
#include "connect/unit.h"

enum target_state { TARGET_STARTED, TARGET_PAUSED, TARGET_STOPPED };

/* As typed: references to secrets are not filled in. A task whose settings stay the same from one
 * commit to the next keeps the same one of these. */
struct stored_settings {
    struct shared shared;
    struct properties properties;
};

/* The positions of the last requests to restart. */
struct restart_requests {
    int64_t of_any, of_failed;
};

struct connector {
    struct shared shared;
    char *name;
    const struct stored_settings *settings; /* Null only inside the store. */
    enum target_state target;
    int64_t target_position; /* Of the last record that set it; or 0. */
    const struct stored_settings **tasks;
    int32_t committed_count; /* See connector_task_count(). */
    int64_t tasks_position;  /* Of the last record that changed which tasks there are; or 0. */
    bool has_commit;         /* The log holds one, though it may be of an earlier namesake. */
    struct restart_requests connector_restarts, task_restarts;
    int64_t commit_position, fencing_position; /* Of the last such records; or 0. */
    /* No task from this number on can be writing transactions. It outlasts a deletion. */
    int32_t unfenced_count;
};

static inline bool connector_awaits_fencing(const struct connector *connector) {
    return connector->fencing_position < connector->commit_position;
}

static inline int32_t connector_task_count(const struct connector *connector) {
    return connector->target == TARGET_STOPPED ? 0 : connector->committed_count;
}

/* All of it at one moment. */
struct config_view {
    struct tree connectors;
    int64_t position;       /* How far the log has been read. */
    int64_t units_position; /* Of the last one that added, removed or replaced a unit. */
    bool has_lost_records;  /* The log has gone back, so the view holds what others' may not. */
};

const struct connector *config_view_find(const struct config_view *view, const char *name);
/* NULL if there is no such unit. */
const struct stored_settings *config_view_settings(const struct config_view *view,
                                                   struct unit unit);
void config_view_free(struct config_view *view);

struct config_listener {
    void (*changed)(void *context);
    void (*set_log_level)(void *context, const char *logger, const char *level);
    void *context;
};

struct config_store;

struct config_store *config_store_new_take(struct keyed_log *log);
/* Reads what is stored. The listener hears only of what comes later. */
MUST_USE bool config_store_start(struct config_store *store, struct config_listener listener,
                                 struct patience patience, struct err *err);
/* Takes NULL. */
void config_store_free(struct config_store *store);

struct config_view config_store_view(struct config_store *store);
MUST_USE bool config_store_catch_up(struct config_store *store, struct patience patience,
                                    struct err *err);

/* Each of these returns once its change shows in new views. */

MUST_USE bool config_store_create(struct config_store *store, const char *name,
                                  const struct properties *settings, enum target_state target,
                                  struct patience patience, struct err *err);
MUST_USE bool config_store_reconfigure(struct config_store *store, const char *name,
                                       const struct properties *settings, struct patience patience,
                                       struct err *err);
MUST_USE bool config_store_delete(struct config_store *store, const struct connector *connector,
                                  struct patience patience, struct err *err);
MUST_USE bool config_store_set_target(struct config_store *store, const char *name,
                                      enum target_state target, struct patience patience,
                                      struct err *err);
/* These two commit the transaction, if there is one. */
MUST_USE bool config_store_set_tasks(struct config_store *store, const char *name,
                                     const struct properties *tasks, size_t count,
                                     struct producer *transaction, struct patience patience,
                                     struct err *err);
MUST_USE bool config_store_note_fencing(struct config_store *store,
                                        const struct connector *connector,
                                        struct producer *transaction, struct patience patience,
                                        struct err *err);
MUST_USE bool config_store_restart(struct config_store *store, const char *name,
                                   bool includes_tasks, bool is_only_for_failed,
                                   struct patience patience, struct err *err);
MUST_USE bool config_store_set_log_level(struct config_store *store, const char *logger,
                                         const char *level, struct patience patience,
                                         struct err *err);
