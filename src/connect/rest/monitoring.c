/* /metrics, /healthz and /readyz. */
#include "base/metrics.h"
#include "base/text.h"
#include "connect/rest/call.h"
#include "os/clock.h"
#include "os/process_metrics.h"

/* NULL if there is none. */
static const char *find_obstacle(const struct rest_call *call) {
    if (!call->services)
        return "waiting to reach its cluster, read its state and join any group";
    if (*call->subjects->is_stopping)
        return "shutting down";
    return clock_now_ms() >= *call->services->session_end_ms ? "out of touch with its group" : NULL;
}

void rest_get_healthz(struct rest_call *call) { http_reply_text(call->response, 200, "ok\n"); }

void rest_get_readyz(struct rest_call *call) {
    const char *obstacle = find_obstacle(call);
    if (obstacle)
        http_reply_text(call->response, 503, "not ready: %s\n", obstacle);
    else
        http_reply_text(call->response, 200, "ready\n");
}

/* A unit that has moved is reported by its new worker, and one that is nowhere, by none. */
static void write_states(struct rest_call *call, const struct status_view *view, bool of_tasks) {
    const char *name = of_tasks ? "klamm_connect_task_state" : "klamm_connect_connector_state";
    struct buffer *out = &call->response->body;
    metrics_describe(out, name, "gauge", "1 for the state of each that this worker has.");
    TREE_EACH(&view->statuses, struct status, status) {
        if ((status->unit.task != NO_TASK) != of_tasks || status->state == UNIT_UNASSIGNED ||
            !text_equal(status->worker_id, call->services->worker_id) ||
            !config_view_settings(&call->view, status->unit))
            continue;
        struct metrics_label labels[] = {
            {"connector", status->unit.connector},
            {"state", unit_state_name(status->state)},
            {"task", arena_printf(&call->arena, "%d", status->unit.task)},
        };
        metrics_sample_with(out, name, labels, of_tasks ? 3 : 2, 1);
    }
}

void rest_get_metrics(struct rest_call *call) {
    struct buffer *out = &call->response->body;
    call->response->status = 200;
    properties_set(&call->response->headers, "Content-Type", METRICS_CONTENT_TYPE);
    metrics_describe(out, "klamm_build_info", "gauge", "The version that is running.");
    metrics_sample(out, "klamm_build_info", "version", KLAMM_VERSION, 1);
    metrics_write_one(out, "klamm_ready", "gauge", "Whether /readyz says so.",
                      !find_obstacle(call));
    process_write_metrics(out);
    if (!call->services)
        return;
    struct status_view view = status_store_view(call->services->statuses);
    write_states(call, &view, false);
    write_states(call, &view, true);
    status_view_free(&view);
}
