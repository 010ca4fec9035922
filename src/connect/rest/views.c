/* The routes that only read: the worker, and connectors with their tasks, statuses and topics. */
#include "base/text.h"
#include "client/deadline.h"
#include "connect/rest/call.h"

enum { HEALTH_PATIENCE_MS = 10000 };

void rest_get_root(struct rest_call *call) {
    reply_take(call, 200,
               json_pack("{ss ss so}", "version", KLAMM_VERSION, "commit", "klamm",
                         "kafka_cluster_id", json_of_text(call->subjects->cluster_id)));
}

static void reply_health(struct rest_call *call, int status, const char *word,
                         const char *message) {
    reply_take(call, status, json_pack("{ss ss}", "status", word, "message", message));
}

void rest_get_health(struct rest_call *call) {
    struct standing standing;
    if (!call->services)
        reply_health(call, 503, "starting", "Worker is still starting up.");
    else if (call->subjects->seat &&
             !seat_await(call->subjects->seat, 0, deadline_in(HEALTH_PATIENCE_MS), &call->arena,
                         &standing))
        reply_health(call, 500, "unhealthy",
                     "Worker was unable to handle this request and may be unable to handle other "
                     "requests. It has no place in its group.");
    else
        reply_health(call, 200, "healthy",
                     "Worker has completed startup and is ready to handle requests.");
}

static const char *type_of(const struct services *services, const struct connector *connector) {
    const char *name = properties_get(&connector->settings->properties, "connector.class");
    struct arena arena = {0};
    struct err err;
    const klamm_class *class =
        name ? classes_find(services->classes, text_trimmed(name, strlen(name), &arena),
                            CONNECTOR_KINDS, &err)
             : NULL;
    arena_free(&arena);
    return !class ? "unknown" : class->kind == KLAMM_KIND_SOURCE ? "source" : "sink";
}

static json_t *task_id(const struct connector *connector, int32_t task) {
    return json_pack("{so si}", "connector", json_of_text(connector->name), "task", task);
}

json_t *connector_info(const struct services *services, const struct connector *connector) {
    json_t *tasks = json_array();
    for (int32_t i = 0; i < connector_task_count(connector); i++)
        json_array_append_new(tasks, task_id(connector, i));
    return json_pack("{so so so ss}", "name", json_of_text(connector->name), "config",
                     json_of_properties(&connector->settings->properties), "tasks", tasks, "type",
                     type_of(services, connector));
}

static json_t *unit_status(const struct status *status) {
    json_t *object =
        status->unit.task == NO_TASK ? json_object() : json_pack("{si}", "id", status->unit.task);
    json_object_set_new(object, "state", json_string(unit_state_name(status->state)));
    json_object_set_new(object, "worker_id", json_of_text(status->worker_id));
    json_object_set_new(object, "version", json_of_text(status->version));
    if (status->trace)
        json_object_set_new(object, "trace", json_of_text(status->trace));
    return object;
}

json_t *connector_status(const struct services *services, const struct connector *connector) {
    struct status_view view = status_store_view(services->statuses);
    const struct status *own = status_view_find(&view, (struct unit){connector->name, NO_TASK});
    json_t *result = NULL;
    if (own) {
        json_t *tasks = json_array();
        struct tree_cursor cursor = status_view_seek(&view, (struct unit){connector->name, 0});
        for (const struct status *task;
             (task = tree_next(&cursor)) && text_equal(task->unit.connector, connector->name);)
            json_array_append_new(tasks, unit_status(task));
        result = json_pack("{so so so ss}", "name", json_of_text(connector->name), "connector",
                           unit_status(own), "tasks", tasks, "type", type_of(services, connector));
    }
    status_view_free(&view);
    return result;
}

/* As in Kafka, one that is asked for its status and has none yet is left out. */
static json_t *expand(struct rest_call *call, const struct connector *connector, bool has_info,
                      bool has_status) {
    json_t *status = has_status ? connector_status(call->services, connector) : NULL;
    if (has_status && !status)
        return NULL;
    return json_pack("{so* so*}", "info",
                     has_info ? connector_info(call->services, connector) : NULL, "status", status);
}

void rest_list_connectors(struct rest_call *call) {
    bool is_expanded = call_has_parameter(call, "expand", NULL);
    bool has_info = call_has_parameter(call, "expand", "info");
    bool has_status = call_has_parameter(call, "expand", "status");
    json_t *result = is_expanded ? json_object() : json_array();
    TREE_EACH(&call->view.connectors, struct connector, connector) {
        json_t *expanded = is_expanded ? expand(call, connector, has_info, has_status) : NULL;
        if (expanded)
            json_object_set_new(result, connector->name, expanded);
        else if (!is_expanded)
            json_array_append_new(result, json_of_text(connector->name));
    }
    reply_take(call, 200, result);
}

void rest_get_connector(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    if (connector)
        reply_take(call, 200, connector_info(call->services, connector));
}

void rest_get_config(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    if (connector)
        reply_take(call, 200, json_of_properties(&connector->settings->properties));
}

void rest_get_tasks(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    if (!connector)
        return;
    json_t *tasks = json_array();
    for (int32_t i = 0; i < connector_task_count(connector); i++)
        json_array_append_new(tasks,
                              json_pack("{so so}", "id", task_id(connector, i), "config",
                                        json_of_properties(&connector->tasks[i]->properties)));
    reply_take(call, 200, tasks);
}

void rest_get_status(struct rest_call *call) {
    const struct connector *connector = config_view_find(&call->view, call->name);
    json_t *status = connector ? connector_status(call->services, connector) : NULL;
    if (status)
        reply_take(call, 200, status);
    else
        reply_error(call, 404, "No status found for connector %s", call->name);
}

void rest_get_task_status(struct rest_call *call) {
    struct status_view view = status_store_view(call->services->statuses);
    const struct status *status = status_view_find(&view, (struct unit){call->name, call->task});
    if (status && call->task >= 0 && config_view_find(&call->view, call->name))
        reply_take(call, 200, unit_status(status));
    else
        reply_error(call, 404, "No status found for task %s-%d", call->name, call->task);
    status_view_free(&view);
}

void rest_get_topics(struct rest_call *call) {
    if (!call->services->config->tracks_topics) {
        reply_error(call, 403, "Topic tracking is disabled.");
        return;
    }
    struct status_view view = status_store_view(call->services->statuses);
    struct tree_cursor cursor = status_view_seek_topics(&view, call->name);
    json_t *topics = json_array(), *name = json_of_text(call->name);
    for (const struct used_topic *used;
         (used = tree_next(&cursor)) && text_equal(used->connector, call->name);)
        json_array_append_new(topics, json_of_text(used->topic));
    reply_take(call, 200, json_pack("{s{so}}", json_string_value(name), "topics", topics));
    json_decref(name);
    status_view_free(&view);
}
