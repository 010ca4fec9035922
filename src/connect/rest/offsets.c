/* The routes that read, alter and reset a connector's offsets (KIP-875). */
#include "connect/rest/sink_offsets.h"
#include "connect/sdk/error.h"
#include "connect/store/connector_offsets.h"
#include "connect/store/fence.h"

static void free_spec(void *spec) { spec_free(spec); }

/* It lasts as long as the call. A connector of an unknown class has none, so its offsets are safe.
 */
static const struct spec *read_spec(struct rest_call *call, const struct connector *connector) {
    struct err err;
    struct spec *spec = spec_new(call->services->config, call->services->classes,
                                 &connector->settings->properties, &err);
    if (spec)
        arena_defer(&call->arena, free_spec, spec);
    else
        refuse_for(call, &err);
    return spec;
}

static bool is_sink(const struct spec *spec) {
    return spec->connector->class->kind == KLAMM_KIND_SINK;
}

static void close_offsets(void *offsets) { connector_offsets_close(offsets); }

/* They are up to date, and last as long as the call. */
static struct connector_offsets *read_source_offsets(struct rest_call *call,
                                                     const struct spec *spec) {
    struct err err;
    struct connector_offsets *offsets =
        connector_offsets_open(call->services, spec, call->name, call_open_admin, call, &err);
    if (offsets)
        arena_defer(&call->arena, close_offsets, offsets);
    if (offsets && connector_offsets_catch_up(offsets, call->patience, &err))
        return offsets;
    refuse_for(call, &err);
    return NULL;
}

static json_t *list_source_offsets(struct rest_call *call, const struct spec *spec) {
    struct connector_offsets *offsets = read_source_offsets(call, spec);
    return offsets ? connector_offsets_list(offsets) : NULL;
}

void rest_get_offsets(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    const struct spec *spec = connector ? read_spec(call, connector) : NULL;
    json_t *entries = !spec           ? NULL
                      : is_sink(spec) ? sink_offsets_list(call, spec)
                                      : list_source_offsets(call, spec);
    if (entries)
        reply_take(call, 200, json_pack("{so}", "offsets", entries));
}

/* Once no task of it is left anywhere that could still commit. */
static const struct spec *await_stopped(struct rest_call *call) {
    const struct connector *connector = call_connector(call, "Connector ", " not found");
    if (!connector)
        return NULL;
    if (connector->target != TARGET_STOPPED) {
        reply_error(call, 400,
                    "Connectors must be in the STOPPED state before their offsets can be modified. "
                    "This can "
                    "be done for the specified connector by issuing a 'PUT' request to the "
                    "'/connectors/%s/stop' endpoint",
                    call->name);
        return NULL;
    }
    struct standing standing;
    if (!call->subjects->seat)
        herder_await_stops(call->subjects->herder);
    else if (!call_await_group(call, connector->tasks_position, &standing))
        return NULL;
    return read_spec(call, connector);
}

static bool check_source_entry(struct rest_call *call, const struct spec *spec,
                               const json_t *entry) {
    const klamm_source_class *class = (const klamm_source_class *)spec->connector->class;
    klamm_value partition, offset;
    struct err err;
    bool may_ask = class->check_offset && spec->connector->complaints.count == 0;
    return (json_to_flat_value(json_object_get(entry, "partition"), &call->arena, &partition,
                               &err) &&
            json_to_flat_value(json_object_get(entry, "offset"), &call->arena, &offset, &err) &&
            (!may_ask ||
             error_check_take(class->check_offset(spec->connector, &partition, &offset), &err))) ||
           refuse(call, 400, "%s", err.message);
}

static void close_fence(void *fence) { fence_close(fence); }

static bool check_still_stopped(struct rest_call *call, const struct connector *stopped,
                                struct err *err) {
    if (!config_store_catch_up(call->services->configs, call->patience, err))
        return false;
    struct config_view view = config_store_view(call->services->configs);
    const struct connector *now = config_view_find(&view, call->name);
    bool is_same = now && now->target_position == stopped->target_position;
    config_view_free(&view);
    return is_same || fail(err, UNKNOWN_SERVER_ERROR, "the connector has been resumed meanwhile");
}

/* A task on a worker that was taken for dead could still commit. The edit is then made under the
 * first task's id, so that it is whole or absent, and cannot come after tasks have started again.
 */
static bool fence_tasks(struct rest_call *call, const struct spec *spec,
                        struct producer **transaction) {
    const struct worker_config *worker = call->services->config;
    const struct connector *connector = config_view_find(&call->view, call->name);
    struct err err;
    for (int32_t task = 1; task < connector->unfenced_count; task++) {
        if (!fence_off(worker, spec, (struct unit){call->name, task}, call->patience, &err))
            return refuse_for(call, &err);
    }
    struct fence *fence =
        fence_open(worker, spec, (struct unit){call->name, 0}, call->patience, &err);
    if (!fence)
        return refuse_for(call, &err);
    arena_defer(&call->arena, close_fence, fence);
    *transaction = fence->producer;
    return check_still_stopped(call, connector, &err) || refuse_for(call, &err);
}

/* With no entries, it removes all that there are. */
static bool write_source_offsets(struct rest_call *call, const struct spec *spec,
                                 const json_t *entries) {
    struct producer *transaction = NULL;
    if (call->services->config->exactly_once == EXACTLY_ONCE_ENABLED &&
        !fence_tasks(call, spec, &transaction))
        return false;
    struct connector_offsets *offsets = read_source_offsets(call, spec);
    if (!offsets)
        return false;
    json_t *removals = entries ? NULL : connector_offsets_list(offsets);
    for (size_t i = 0; i < json_array_size(removals); i++)
        json_object_del(json_array_get(removals, i), "offset");
    struct err err;
    bool ok = connector_offsets_write(offsets, entries ? entries : removals, transaction,
                                      call->patience, &err);
    json_decref(removals);
    return ok || refuse_for(call, &err);
}

static void reply_done(struct rest_call *call, const char *how) {
    reply_take(call, 200,
               json_pack("{ss++}", "message", "The offsets for this connector have been ", how,
                         " successfully"));
}

static bool check_shape(struct rest_call *call, const json_t *entries) {
    if (!call_check_members(call, call->body, (const char *[]){"offsets", NULL}))
        return false;
    if (json_array_size(entries) == 0)
        return refuse(call, 400,
                      "Partitions / offsets need to be provided for an alter offsets request");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        if (!call_check_members(call, json_array_get(entries, i),
                                (const char *[]){"partition", "offset", NULL}))
            return false;
    }
    return true;
}

void rest_alter_offsets(struct rest_call *call) {
    const json_t *entries = json_object_get(call->body, "offsets");
    const struct spec *spec = check_shape(call, entries) ? await_stopped(call) : NULL;
    if (!spec)
        return;
    for (size_t i = 0; !is_sink(spec) && i < json_array_size(entries); i++) {
        if (!check_source_entry(call, spec, json_array_get(entries, i)))
            return;
    }
    if (is_sink(spec) ? sink_offsets_alter(call, spec, entries)
                      : write_source_offsets(call, spec, entries))
        reply_done(call, "altered");
}

void rest_reset_offsets(struct rest_call *call) {
    const struct spec *spec = await_stopped(call);
    if (spec &&
        (is_sink(spec) ? sink_offsets_reset(call, spec) : write_source_offsets(call, spec, NULL)))
        reply_done(call, "reset");
}
