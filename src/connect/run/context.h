/* connect/run/context.h: a runner, as the code on its own thread sees it. planner.c, source.c and
 * sink.c each drive one kind. */
#pragma once

#include "base/list.h"
#include "connect/run/runner.h"
#include "connect/sdk/error.h"
#include "connect/setup/spec.h"
#include "connect/store/connector_offsets.h"
#include "os/thread.h"

enum { TOUCH_CHECK_MS = 50 };

struct klamm_context {
    const struct services *services;
    struct unit unit;
    char *title; /* For the log. */
    int32_t generation;
    /* The unit's own settings, and its connector's. For a connector they are the same. */
    const struct stored_settings *settings, *connector_settings;
    struct runner_listener listener;
    pthread_t thread;
    atomic_bool is_stopping, is_abandoned, must_plan;
    _Atomic enum target_state target;
    /* Of the commit whose fencing a transactional task goes by; else 0. The next commit ends it. */
    _Atomic int64_t commit_position;

    /* The thread's own. */
    struct spec *spec; /* Null until context_prepare(). */
    void *plugin_state;
    bool is_started; /* The plug-in is owed a `stop`. */
    int64_t rest_until_ms;
    int trouble_count; /* Retriable errors in a row. */
    int64_t warning_due_ms;
    struct connector_offsets *offsets; /* Null until context_open_offsets(). */
    bool has_fresh_offsets;
    bool is_held;      /* It has said that the worker is out of touch. */
    struct plan *plan; /* At most one of these three is set. */
    struct source *source;
    struct sink *sink;

    pthread_mutex_t mutex; /* For the rest. */
    pthread_cond_t changed;
    bool has_news; /* Since the last context_wait(). */
    bool is_winding_up;
    struct runner_progress progress;
    int64_t target_position;
    struct list loans;
    int stop_fd;
};

typedef klamm_error *plugin_start(klamm_context *context, const klamm_config *config, void **state);

static inline const klamm_class *context_class(const klamm_context *context) {
    return context->spec->connector->class;
}

/* Fails, so that a wait can end with it. A unit that is stopping is not reported as failed. */
MUST_USE bool context_check_running(const klamm_context *context, struct err *err);
/* Fails once the herder has gone on without it, since another may then have its work. */
MUST_USE bool context_check_kept(const klamm_context *context, struct err *err);
/* False while the worker has not heard from its group for so long that another may have been given
 * the unit. It then reads and stores nothing, until it is either confirmed or stopped. */
bool context_is_in_touch(klamm_context *context);
/* Waits for that. */
MUST_USE bool context_await_touch(klamm_context *context, struct err *err);
/* Unless they are open. */
MUST_USE bool context_open_offsets(klamm_context *context, struct err *err);
/* Until the deadline, or news from the herder. */
void context_wait(klamm_context *context, int64_t deadline_ms);
/* Records the state, if it is new. */
void context_report(klamm_context *context, enum unit_state state);
/* Records that the unit has failed, and why. */
void context_report_failure(klamm_context *context, const char *cause);

/* Waits while the connector is paused or stopped, and then reads the settings. */
MUST_USE bool context_prepare(klamm_context *context, struct err *err);
/* Starts the plug-in, as often as it takes. */
MUST_USE bool context_start(klamm_context *context, plugin_start *start, void (*stop)(void *),
                            struct err *err);
/* Stops the plug-in if it is started, and takes back what it was lent. */
void context_stop(klamm_context *context, void (*stop)(void *));

/* After a failure: false unless it may pass. If it may, it is shown in the log and the status, and
 * `rest_until_ms` says when to try again. */
MUST_USE bool context_endure(klamm_context *context, const struct err *err);
/* After a success: ends any such trouble. */
void context_recover(klamm_context *context);
/* context_endure(), and then the wait. */
MUST_USE bool context_back_off(klamm_context *context, struct err *err);

/* When offsets are next to be committed. */
int64_t context_commit_due_ms(const klamm_context *context);

/* Each runs until the unit fails or is stopped, and says why it has ended. */
void planner_run(klamm_context *context, struct err *err);
void source_run(klamm_context *context, struct err *err);
void sink_run(klamm_context *context, struct err *err);
