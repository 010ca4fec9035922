/* connect/store/status_store.h: how each unit is doing, and which topics each connector has used.
 *
 * The records are those of Kafka's status topic, and null removes one:
 *
 *     status-connector-NAME, status-task-NAME-N
 * {"state","trace","worker_id","generation","version"} status-topic-TOPIC:connector-NAME
 * {"topic":{"name","connector","task",...}}
 *
 * Writes do not wait, and show in views once they have been read back. Threads: any. */
#pragma once

#include "base/tree.h"
#include "connect/store/keyed_log.h"
#include "connect/unit.h"

enum unit_state {
    UNIT_UNASSIGNED,
    UNIT_RUNNING,
    UNIT_PAUSED,
    UNIT_FAILED,
    UNIT_RESTARTING,
    UNIT_STOPPED,
};

const char *unit_state_name(enum unit_state state);

struct status {
    struct shared shared; /* For those in a view. */
    struct unit unit;
    enum unit_state state;
    const char *worker_id;
    int32_t generation;          /* Of the workers' group. */
    const char *trace, *version; /* Either may be null. */
};

struct used_topic {
    struct shared shared;
    const char *connector, *topic;
};

struct status_view {
    struct tree statuses; /* By unit. */
    struct tree topics;   /* By connector and topic. */
};

const struct status *status_view_find(const struct status_view *view, struct unit unit);
/* For tree_next(). They run on into later connectors'. */
struct tree_cursor status_view_seek(const struct status_view *view, struct unit unit);
struct tree_cursor status_view_seek_topics(const struct status_view *view, const char *connector);
/* Applies one record of the topic. True if it says to forget a topic. */
bool status_view_replay(struct status_view *view, struct keyed_record record);
void status_view_free(struct status_view *view);

struct status_store;

struct status_store *status_store_new_take(struct keyed_log *log);
MUST_USE bool status_store_start(struct status_store *store, struct patience patience,
                                 struct err *err);
/* Takes NULL. */
void status_store_free(struct status_store *store);

struct status_view status_store_view(struct status_store *store);
/* Waits for this worker's writes to be stored, and for all that is stored to show. */
MUST_USE bool status_store_sync(struct status_store *store, struct patience patience,
                                struct err *err);

void status_store_put(struct status_store *store, const struct status *status);
void status_store_remove(struct status_store *store, struct unit unit);

/* Does nothing if it is known already. */
void status_store_use_topic(struct status_store *store, struct unit unit, const char *topic);
void status_store_forget_topics(struct status_store *store, const char *connector);
/* It changes whenever a topic is forgotten, so that a task knows when to tell of its own again. */
int64_t status_store_forgotten_count(struct status_store *store);
