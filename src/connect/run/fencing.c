/* Zombie fencing (KIP-618).
 *
 * A task's producer fences any earlier holder of the same task. But each commit of a connector's
 * tasks may deal the work out anew, so before any task of it reads an offset, all ids up to the
 * count in the last tasks-fencing record are fenced, and a new record says so. That finds every old
 * task that can commit: each waited for a record that counts it, then initialized its producer, and
 * only then saw that no later commit was there.
 *
 * Kafka has its leader do this, and fences deposed leaders. Here any task may, and a connector's
 * own worker stores its tasks, so each connector has a transactional id for both kinds of record. A
 * writer takes the id, reads the config topic to its end, and then writes in a transaction. If that
 * commits, no other has written either kind in between. So a fencing record is always about the
 * commit before it, and no commit has tasks of two plans. What the REST API writes needs no fence,
 * since it can only leave a connector with no tasks, or lead to a new plan. */
#include "connect/run/fencing.h"

#include "connect/store/fence.h"

enum {
    STEP_TIMEOUT_MS = 15000,
    /* Tasks that all tried at once would fence one another, so each leaves it to those before it.
     */
    TURN_MS = 3000,
    RECORD_CHECK_MS = 10,
};

static struct patience step_patience(const klamm_context *context) {
    return (struct patience){deadline_in(STEP_TIMEOUT_MS), &context->is_stopping};
}

/* The connector as this worker knows it now, for shared_unref(). NULL if the task is replaced. */
static const struct connector *look(klamm_context *context, struct err *err) {
    struct config_view view = config_store_view(context->services->configs);
    const struct connector *connector = NULL;
    if (config_view_settings(&view, context->unit) == context->settings)
        connector = shared_ref(config_view_find(&view, context->unit.connector));
    config_view_free(&view);
    if (connector && context->commit_position == 0)
        context->commit_position = connector->commit_position;
    if (connector && context->commit_position == connector->commit_position)
        return connector;
    shared_unref(connector);
    /* The herder is about to stop it, which needs no word in the status. */
    context->listener.changed(context->listener.context);
    for (struct patience patience = step_patience(context); !patience_has_run_out(patience);)
        context_wait(context, patience.deadline_ms);
    err_set(err, PLUGIN_FAILED_FOR_NOW, "its connector's tasks have been stored anew");
    return NULL;
}

static const struct connector *look_afresh(klamm_context *context, struct err *err) {
    return config_store_catch_up(context->services->configs, step_patience(context), err)
               ? look(context, err)
               : NULL;
}

/* It stops once another has finished, since the ids are then the new tasks'. */
static bool fence_old_tasks(klamm_context *context, struct err *err) {
    for (int32_t task = 0;; task++) {
        const struct connector *connector =
            context_await_touch(context, err) ? look(context, err) : NULL;
        if (!connector)
            return false;
        /* The first task's id is also that under which offsets are edited. A lone task fences its
         * own by starting. */
        int32_t count = MAX(connector->unfenced_count, 1);
        bool is_done = !connector_awaits_fencing(connector) || task >= count ||
                       (count == 1 && connector->committed_count == 1);
        shared_unref(connector);
        if (is_done)
            return true;
        if (!fence_off(context->services->config, context->spec,
                       (struct unit){context->unit.connector, task}, step_patience(context), err))
            return false;
    }
}

static bool note_fencing(klamm_context *context, struct err *err) {
    const struct services *services = context->services;
    struct fence *fence =
        fence_open(services->config, context->spec, (struct unit){context->unit.connector, NO_TASK},
                   step_patience(context), err);
    const struct connector *connector = fence ? look_afresh(context, err) : NULL;
    bool ok = connector && (!connector_awaits_fencing(connector) ||
                            config_store_note_fencing(services->configs, connector, fence->producer,
                                                      step_patience(context), err));
    shared_unref(connector);
    fence_close(fence);
    return ok;
}

bool fencing_await(klamm_context *context, struct err *err) {
    int64_t turn_ms = deadline_in((int64_t)context->unit.task * TURN_MS);
    const struct connector *connector = look_afresh(context, err);
    for (; connector; connector = look(context, err)) {
        bool is_fenced = !connector_awaits_fencing(connector);
        shared_unref(connector);
        if (is_fenced)
            return true;
        if (clock_now_ms() >= turn_ms)
            return fence_old_tasks(context, err) && note_fencing(context, err);
        context_wait(context, deadline_in(RECORD_CHECK_MS));
        if (!context_check_running(context, err))
            return false;
    }
    return false;
}

bool fencing_confirm(klamm_context *context, struct err *err) {
    const struct connector *connector = look_afresh(context, err);
    bool is_current = connector != NULL;
    shared_unref(connector);
    return is_current;
}
