#include "connect/herder/herder.h"

#include "base/table.h"
#include "base/text.h"
#include "client/deadline.h"
#include "connect/run/runner.h"
#include "os/machine.h"
#include "os/thread.h"

#include <stdio.h>

enum { MAX_RUNNERS = 2000, DESCRIPTORS_PER_RUNNER = 32 };

/* A unit that has been started here. */
struct slot {
    struct table_entry entry;
    char *key;
    struct unit unit;
    const struct stored_settings *settings;
    klamm_context *runner; /* Null if the worker had no room for it. */
    int32_t generation;
    int64_t seen_position; /* Requests to restart up to here are dealt with. */
    bool is_stopping, is_restarting;
    int64_t stop_deadline_ms;
};

struct slot_key {
    char text[MAX_CONNECTOR_NAME_BYTES + 16];
};

/* How things stood at the end of a pass. */
struct outcome {
    int64_t number, config_position;
    bool has_stopping;
    struct properties busy; /* Its keys are connectors with units that are starting or stopping. */
};

struct herder {
    const struct services *services;
    pthread_t thread;
    /* The thread's own. */
    struct table slots;
    ARRAY(klamm_context *) abandoned;
    size_t runner_count, max_runners;

    pthread_mutex_t mutex; /* For the rest. */
    pthread_cond_t changed;
    const struct assignment *assignment; /* Null in a standalone worker. */
    struct properties restarts;          /* Its keys are those of slots. */
    bool is_woken, is_halting;
    int64_t begun_count; /* Of passes. */
    struct outcome last;
};

/* One look at everything. */
struct pass {
    struct herder *herder;
    struct config_view view;
    const struct assignment *assignment;
    struct properties restarts;
    bool is_halting;
    struct properties draining; /* Its keys are connectors with tasks that are stopping. */
    int64_t wake_ms;
    struct outcome outcome;
};

static void assignment_destroy(void *value) {
    arena_free(&((struct assignment *)value)->arena);
    free(value);
}

struct assignment *assignment_new(void) {
    struct assignment *assignment = NEW(struct assignment);
    shared_init(&assignment->shared, assignment_destroy);
    return assignment;
}

static struct slot_key key_of(struct unit unit) {
    struct slot_key key;
    snprintf(key.text, sizeof(key.text), "%d %s", unit.task, unit.connector);
    return key;
}

static void put_status(const struct pass *pass, const struct slot *slot, enum unit_state state,
                       const char *trace) {
    const struct services *services = pass->herder->services;
    status_store_put(services->statuses, &(struct status){.unit = slot->unit,
                                                          .state = state,
                                                          .worker_id = services->worker_id,
                                                          .generation = slot->generation,
                                                          .trace = trace});
}

static bool is_assigned(const struct pass *pass, struct unit unit) {
    return !pass->is_halting &&
           (!pass->assignment || unit_list_find(pass->assignment->units, unit));
}

/* Stopping */

static struct runner_progress progress_of(const struct slot *slot) {
    return slot->runner ? runner_progress(slot->runner)
                        : (struct runner_progress){UNIT_FAILED, true};
}

static bool is_asked_to_restart(const struct pass *pass, const struct slot *slot,
                                const struct connector *connector) {
    struct restart_requests requests =
        slot->unit.task == NO_TASK ? connector->connector_restarts : connector->task_restarts;
    return properties_find(&pass->restarts, slot->key) || requests.of_any > slot->seen_position ||
           (requests.of_failed > slot->seen_position && progress_of(slot).state == UNIT_FAILED);
}

static void begin_stop(const struct pass *pass, struct slot *slot) {
    const struct worker_config *config = pass->herder->services->config;
    slot->is_stopping = true;
    slot->stop_deadline_ms =
        add_saturating(deadline_in(config->graceful_timeout_ms), config->offset_flush_timeout_ms);
    if (slot->runner)
        runner_stop(slot->runner);
}

static void review(const struct pass *pass, struct slot *slot) {
    const struct connector *connector = config_view_find(&pass->view, slot->unit.connector);
    if (config_view_settings(&pass->view, slot->unit) != slot->settings ||
        !is_assigned(pass, slot->unit) ||
        (slot->runner && runner_is_outdated(slot->runner, connector))) {
        begin_stop(pass, slot);
    } else if (is_asked_to_restart(pass, slot, connector)) {
        slot->is_restarting = true;
        begin_stop(pass, slot);
        put_status(pass, slot, UNIT_RESTARTING, NULL);
    } else if (slot->runner) {
        runner_follow(slot->runner, connector);
    }
    slot->seen_position = pass->view.position;
}

/* A worker that was taken for dead must not overwrite what its successor has recorded, which it
 * may not have read yet. */
static bool may_have_successor(const struct pass *pass, const struct slot *slot) {
    const struct services *services = pass->herder->services;
    if (clock_now_ms() >= *services->session_end_ms)
        return true;
    struct status_view view = status_store_view(services->statuses);
    const struct status *status = status_view_find(&view, slot->unit);
    bool has_one = status && status->generation > slot->generation &&
                   !text_equal(status->worker_id, services->worker_id);
    status_view_free(&view);
    return has_one;
}

static void record_end(const struct pass *pass, const struct slot *slot) {
    struct status_store *statuses = pass->herder->services->statuses;
    if (!config_view_find(&pass->view, slot->unit.connector))
        status_store_forget_topics(statuses, slot->unit.connector);
    if (!config_view_settings(&pass->view, slot->unit))
        status_store_remove(statuses, slot->unit);
    else if (!(slot->is_restarting && is_assigned(pass, slot->unit)) &&
             !may_have_successor(pass, slot))
        put_status(pass, slot, UNIT_UNASSIGNED, NULL);
}

static void free_runner(struct herder *herder, klamm_context *runner) {
    runner_free(runner);
    herder->runner_count--;
}

/* False if it has to be waited for. */
static bool reap(struct pass *pass, struct slot *slot) {
    struct herder *herder = pass->herder;
    if (progress_of(slot).is_finished) {
        if (slot->runner)
            free_runner(herder, slot->runner);
    } else if (clock_now_ms() >= slot->stop_deadline_ms) {
        runner_abandon(slot->runner);
        ARRAY_PUSH(&herder->abandoned, slot->runner);
    } else {
        return false;
    }
    record_end(pass, slot);
    table_remove(&herder->slots, &slot->entry);
    shared_unref(slot->settings);
    free(slot->key);
    free(slot);
    return true;
}

static void tend_slot(struct pass *pass, struct slot *slot) {
    if (!slot->is_stopping)
        review(pass, slot);
    if (slot->is_stopping && reap(pass, slot))
        return;
    if (slot->is_stopping || progress_of(slot).state == UNIT_UNASSIGNED)
        properties_set(&pass->outcome.busy, slot->unit.connector, "");
    if (!slot->is_stopping)
        return;
    pass->outcome.has_stopping = true;
    pass->wake_ms = MIN(pass->wake_ms, slot->stop_deadline_ms);
    if (slot->unit.task != NO_TASK && !slot->is_restarting)
        properties_set(&pass->draining, slot->unit.connector, "");
}

static void reap_abandoned(struct herder *herder) {
    for (size_t i = herder->abandoned.count; i-- > 0;) {
        if (runner_progress(herder->abandoned.items[i]).is_finished) {
            free_runner(herder, herder->abandoned.items[i]);
            ARRAY_REMOVE(&herder->abandoned, i, 1);
        }
    }
}

/* Starting */

static void runner_changed(void *herder) { herder_wake(herder); }

/* A new task may have work that an old one had, so it waits until all of those have stopped. */
static bool may_start(const struct pass *pass, const struct connector *connector,
                      struct unit unit) {
    return unit.task == NO_TASK ||
           (!properties_find(&pass->draining, unit.connector) &&
            (!pass->assignment || connector->tasks_position <= pass->assignment->config_position));
}

static void start_if_due(struct pass *pass, struct unit unit) {
    struct herder *herder = pass->herder;
    const struct stored_settings *settings = config_view_settings(&pass->view, unit);
    struct slot_key key = key_of(unit);
    if (!settings || strlen(unit.connector) > MAX_CONNECTOR_NAME_BYTES ||
        TABLE_FIND_TEXT(&herder->slots, key.text, struct slot, entry))
        return;
    const struct connector *connector = config_view_find(&pass->view, unit.connector);
    properties_set(&pass->outcome.busy, unit.connector, "");
    if (!may_start(pass, connector, unit))
        return;
    struct slot *slot = NEW(struct slot);
    slot->key = text_copy(key.text);
    slot->unit = (struct unit){strchr(slot->key, ' ') + 1, unit.task};
    slot->settings = shared_ref(settings);
    slot->generation = pass->assignment ? pass->assignment->generation : 0;
    slot->seen_position = pass->view.position;
    table_add(&herder->slots, &slot->entry, slot->key, strlen(slot->key));
    if (herder->runner_count < herder->max_runners) {
        herder->runner_count++;
        slot->runner = runner_start(herder->services, connector, unit, slot->generation,
                                    (struct runner_listener){runner_changed, herder});
        return;
    }
    char *trace =
        text_printf("This worker runs %zu connectors and tasks, which is its limit: %d, or one "
                    "for every %d files that `ulimit -n` allows",
                    herder->max_runners, MAX_RUNNERS, DESCRIPTORS_PER_RUNNER);
    put_status(pass, slot, UNIT_FAILED, trace);
    free(trace);
    pass->wake_ms = 0;
}

static void start_missing(struct pass *pass) {
    if (pass->assignment) {
        for (size_t i = 0; i < pass->assignment->units.count; i++)
            start_if_due(pass, pass->assignment->units.items[i]);
        return;
    }
    TREE_EACH(&pass->view.connectors, struct connector, connector) {
        for (int32_t task = NO_TASK; task < connector_task_count(connector); task++)
            start_if_due(pass, (struct unit){connector->name, task});
    }
}

/* The thread */

static void run_pass(struct pass *pass) {
    struct herder *herder = pass->herder;
    pass->view = config_store_view(herder->services->configs);
    pass->outcome.config_position = pass->view.position;
    TABLE_EACH(&herder->slots, struct slot, slot, entry)
        tend_slot(pass, slot);
    reap_abandoned(herder);
    if (!pass->is_halting)
        start_missing(pass);
    config_view_free(&pass->view);
    shared_unref(pass->assignment);
    properties_free(&pass->restarts);
    properties_free(&pass->draining);
}

static void *herd(void *argument) {
    struct herder *herder = argument;
    mutex_lock(&herder->mutex);
    for (;;) {
        struct pass pass = {
            .herder = herder,
            .assignment = shared_ref(herder->assignment),
            .restarts = herder->restarts,
            .is_halting = herder->is_halting,
            .wake_ms = INT64_MAX,
            .outcome.number = ++herder->begun_count,
        };
        herder->restarts = (struct properties){0};
        herder->is_woken = false;
        mutex_unlock(&herder->mutex);
        run_pass(&pass);
        mutex_lock(&herder->mutex);
        properties_free(&herder->last.busy);
        herder->last = pass.outcome;
        pthread_cond_broadcast(&herder->changed);
        if (pass.is_halting && !pass.outcome.has_stopping)
            break;
        while (!herder->is_woken && condition_wait(&herder->changed, &herder->mutex, pass.wake_ms))
            continue;
    }
    mutex_unlock(&herder->mutex);
    return NULL;
}

struct herder *herder_open(const struct services *services) {
    struct herder *herder = NEW(struct herder);
    herder->services = services;
    herder->max_runners =
        (size_t)MIN(machine_raise_file_limit() / DESCRIPTORS_PER_RUNNER, MAX_RUNNERS);
    herder->assignment = worker_is_distributed(services->config) ? assignment_new() : NULL;
    mutex_init(&herder->mutex);
    condition_init(&herder->changed);
    herder->thread = thread_start("klamm-herder", herd, herder);
    return herder;
}

/* With the mutex. Gives the number of the first pass that will see all that is so now. */
static int64_t ask_for_pass(struct herder *herder) {
    herder->is_woken = true;
    pthread_cond_broadcast(&herder->changed);
    return herder->begun_count + 1;
}

bool herder_halt(struct herder *herder) {
    mutex_lock(&herder->mutex);
    herder->is_halting = true;
    ask_for_pass(herder);
    mutex_unlock(&herder->mutex);
    thread_join(herder->thread);
    for (size_t i = 0; i < herder->abandoned.count; i++)
        runner_detach(herder->abandoned.items[i]);
    return herder->abandoned.count == 0;
}

void herder_free(struct herder *herder) {
    if (!herder)
        return;
    ARRAY_FREE(&herder->abandoned);
    shared_unref(herder->assignment);
    properties_free(&herder->restarts);
    properties_free(&herder->last.busy);
    condition_destroy(&herder->changed);
    mutex_destroy(&herder->mutex);
    free(herder);
}

void herder_wake(struct herder *herder) {
    mutex_lock(&herder->mutex);
    ask_for_pass(herder);
    mutex_unlock(&herder->mutex);
}

void herder_assign(struct herder *herder, const struct assignment *assignment) {
    mutex_lock(&herder->mutex);
    const struct assignment *old = herder->assignment;
    herder->assignment = shared_ref(assignment);
    ask_for_pass(herder);
    mutex_unlock(&herder->mutex);
    shared_unref(old);
}

void herder_restart(struct herder *herder, struct unit unit) {
    mutex_lock(&herder->mutex);
    properties_set(&herder->restarts, key_of(unit).text, "");
    ask_for_pass(herder);
    mutex_unlock(&herder->mutex);
}

int64_t herder_await_stops(struct herder *herder) {
    mutex_lock(&herder->mutex);
    int64_t number = ask_for_pass(herder);
    while (herder->last.number < number || herder->last.has_stopping)
        condition_wait(&herder->changed, &herder->mutex, INT64_MAX);
    int64_t position = herder->last.config_position;
    mutex_unlock(&herder->mutex);
    return position;
}

void herder_await_connector(struct herder *herder, const char *name, int64_t deadline_ms) {
    mutex_lock(&herder->mutex);
    /* A pass can find a connector running, and yet have missed the tasks that it just stored. */
    for (int quiet_count = 0; quiet_count < 2; quiet_count++) {
        int64_t number = ask_for_pass(herder);
        while (!herder->is_halting &&
               (herder->last.number < number || properties_find(&herder->last.busy, name)) &&
               condition_wait(&herder->changed, &herder->mutex, deadline_ms))
            continue;
    }
    mutex_unlock(&herder->mutex);
}
