/* The routes that pause, resume, stop and restart connectors, and have their topics forgotten. */
#include "base/text.h"
#include "client/deadline.h"
#include "connect/rest/call.h"

enum { RESTART_PATIENCE_MS = 15000 };

static void set_target(struct rest_call *call, enum target_state target, int status) {
    struct err err;
    if (!call_connector(call, "Unknown connector ", "") ||
        !(config_store_set_target(call->services->configs, call->name, target, call->patience,
                                  &err) ||
          refuse_for(call, &err)))
        return;
    if (target == TARGET_STOPPED)
        call_end_change(call, call->name);
    reply_take(call, status, NULL);
}

void rest_pause_connector(struct rest_call *call) { set_target(call, TARGET_PAUSED, 202); }

void rest_resume_connector(struct rest_call *call) { set_target(call, TARGET_STARTED, 202); }

void rest_stop_connector(struct rest_call *call) { set_target(call, TARGET_STOPPED, 204); }

static bool renew_view(struct rest_call *call) {
    struct err err;
    if (!config_store_catch_up(call->services->configs, call->patience, &err))
        return refuse_for(call, &err);
    config_view_free(&call->view);
    call->view = config_store_view(call->services->configs);
    return true;
}

/* False if the request has been answered, by the unit's worker or with a refusal. */
static bool is_here(struct rest_call *call, struct unit unit, int64_t config_position) {
    struct standing standing;
    if (!call->subjects->seat)
        return true;
    if (!call_await_group(call, config_position, &standing))
        return false;
    if (unit_list_find(standing.units, unit))
        return true;
    struct worker_address next =
        standing.roster ? roster_find_owner(standing.roster, unit) : standing.leader;
    if (next.id)
        call_forward(call, next, !standing.roster);
    else
        reply_error(call, 409,
                    "Cannot complete request, since no worker has it until the next rebalance");
    return false;
}

static void restart_unit(struct rest_call *call, bool is_task) {
    const struct connector *connector =
        renew_view(call) ? call_connector(call, "Unknown connector: ", "") : NULL;
    if (!connector)
        return;
    struct unit unit = {call->name, call->task};
    if (is_task && (unit.task < 0 || unit.task >= connector_task_count(connector))) {
        reply_error(call, 404, "Unknown task: %s-%d", call->name, call->task);
        return;
    }
    if (!is_here(call, unit, connector->tasks_position))
        return;
    herder_restart(call->subjects->herder, unit);
    herder_await_connector(call->subjects->herder, call->name, deadline_in(RESTART_PATIENCE_MS));
    struct err err;
    if (status_store_sync(call->services->statuses, call->patience, &err) || refuse_for(call, &err))
        reply_take(call, 204, NULL);
}

void rest_restart_task(struct rest_call *call) { restart_unit(call, true); }

static void show_restarting(json_t *status, bool is_only_for_failed) {
    if (is_only_for_failed &&
        !text_equal(json_string_value(json_object_get(status, "state")), "FAILED"))
        return;
    json_object_set_new(status, "state", json_string(unit_state_name(UNIT_RESTARTING)));
    json_object_del(status, "trace");
}

void rest_restart_connector(struct rest_call *call) {
    bool includes_tasks = call_has_parameter(call, "includeTasks", "true");
    bool is_only_for_failed = call_has_parameter(call, "onlyFailed", "true");
    if (!includes_tasks && !is_only_for_failed) {
        restart_unit(call, false);
        return;
    }
    const struct connector *connector =
        renew_view(call) ? call_connector(call, "Unknown connector: ", "") : NULL;
    if (!connector)
        return;
    json_t *status = connector_status(call->services, connector);
    struct err err;
    if (!(status || refuse(call, 404, "Status for connector %s not found", call->name)) ||
        !(config_store_restart(call->services->configs, call->name, includes_tasks,
                               is_only_for_failed, call->patience, &err) ||
          refuse_for(call, &err))) {
        json_decref(status);
        return;
    }
    show_restarting(json_object_get(status, "connector"), is_only_for_failed);
    const json_t *tasks = json_object_get(status, "tasks");
    for (size_t i = 0; includes_tasks && i < json_array_size(tasks); i++)
        show_restarting(json_array_get(tasks, i), is_only_for_failed);
    call_end_change(call, call->name);
    reply_take(call, 202, status);
}

void rest_reset_topics(struct rest_call *call) {
    const struct services *services = call->services;
    struct err err;
    if (!(services->config->tracks_topics || refuse(call, 403, "Topic tracking is disabled.")) ||
        !(services->config->allows_topic_reset ||
          refuse(call, 403, "Topic tracking reset is disabled.")))
        return;
    status_store_forget_topics(services->statuses, call->name);
    if (status_store_sync(services->statuses, call->patience, &err) || refuse_for(call, &err))
        reply_take(call, 202, NULL);
}
