/* A store that is a shared library built on <klamm/remote_storage.h>. */
#include "base/text.h"
#include "os/clock.h"
#include "tier/store/backend.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <klamm/remote_storage.h>

struct plugin {
    struct backend backend;
    klamm_remote_storage functions;
    void *state;
};

struct klamm_storage_call {
    struct store_call call; /* A copy, so that the time which one try earns ends with it. */
    struct store_settings *settings;
    const struct object_source *source;
    struct key_sink *sink;
    struct err *err;
    bool has_message;
    bool has_failed; /* On the host's side, which stands whatever the plug-in returns. */
};

/* What the plug-in is lent */

static const char *host_setting(klamm_storage_call *call, const char *name) {
    return call->settings && name ? store_setting_text(call->settings, name) : NULL;
}

static int64_t host_remaining_ms(klamm_storage_call *call) {
    return call->call.interruption->has_come ? 0 : clock_until_ms(call->call.deadline_ms, 0);
}

static klamm_storage_status host_fail(klamm_storage_call *call, klamm_storage_status status,
                                      const char *message) {
    if (message && !call->has_failed) {
        err_set(call->err, KAFKA_STORAGE_ERROR, "%s", message);
        call->has_message = true;
    }
    return status;
}

static klamm_storage_status host_result(klamm_storage_call *call, bool ok) {
    call->has_failed |= !ok;
    return ok ? KLAMM_STORAGE_OK : KLAMM_STORAGE_FAILED;
}

static klamm_storage_status host_read(klamm_storage_call *call, int64_t position, void *into,
                                      size_t size) {
    const struct object_source *source = call->source;
    if (!source || position < 0 || position > source->size_bytes ||
        size > (uint64_t)(source->size_bytes - position))
        return host_result(call, fail(call->err, KAFKA_STORAGE_ERROR,
                                      "the plug-in read outside the object that it was to put"));
    store_call_renew(&call->call);
    return host_result(call, store_call_check(&call->call, call->err) &&
                                 source_read(source, position, into, size, call->err));
}

static klamm_storage_status host_found(klamm_storage_call *call, const char *key) {
    if (!call->sink || !key)
        return host_result(call,
                           fail(call->err, KAFKA_STORAGE_ERROR,
                                "the plug-in found a key that is null, or outside a listing"));
    return host_result(call, call->sink->add(call->sink, key, call->err));
}

static const klamm_storage_host host = {sizeof(host), KLAMM_REMOTE_STORAGE_ABI_VERSION,
                                        host_setting, host_remaining_ms,
                                        host_fail,    host_read,
                                        host_found};

/* Calling it */

static struct plugin *plugin_of(struct backend *backend) {
    return CONTAINER_OF(backend, struct plugin, backend);
}

static bool conclude(klamm_storage_call *call, klamm_storage_status status) {
    if (call->has_failed || status == KLAMM_STORAGE_OK)
        return !call->has_failed;
    if (!call->has_message)
        err_set(call->err, KAFKA_STORAGE_ERROR, "the plug-in returned %d and gave no reason",
                (int)status);
    call->err->code = status == KLAMM_STORAGE_RETRY ? STORE_MAY_PASS : KAFKA_STORAGE_ERROR;
    return false;
}

static bool plugin_put(struct backend *backend, const char *key, struct object_source source,
                       struct store_call *outer, struct err *err) {
    struct plugin *plugin = plugin_of(backend);
    klamm_storage_call call = {*outer, .source = &source, .err = err};
    return conclude(&call, plugin->functions.put(plugin->state, &call, key, source.size_bytes));
}

static bool plugin_get(struct backend *backend, const char *key, struct object_range *range,
                       struct store_call *outer, struct err *err) {
    struct plugin *plugin = plugin_of(backend);
    klamm_storage_call call = {*outer, .err = err};
    range->filled_bytes = 0;
    klamm_storage_status status =
        plugin->functions.get(plugin->state, &call, key, range->position, range->into,
                              range->size_bytes, &range->filled_bytes);
    if (status == KLAMM_STORAGE_NOT_FOUND)
        return fail(err, OBJECT_NOT_FOUND, "there is no such object");
    return conclude(&call, status) &&
           (range->filled_bytes <= range->size_bytes ||
            fail(err, KAFKA_STORAGE_ERROR, "the plug-in claims %zu bytes of the %zu asked for",
                 range->filled_bytes, range->size_bytes));
}

static bool plugin_delete(struct backend *backend, const char *key, struct store_call *outer,
                          struct err *err) {
    struct plugin *plugin = plugin_of(backend);
    klamm_storage_call call = {*outer, .err = err};
    klamm_storage_status status = plugin->functions.remove(plugin->state, &call, key);
    return status == KLAMM_STORAGE_NOT_FOUND || conclude(&call, status);
}

static bool plugin_list(struct backend *backend, const char *folder, struct key_sink *sink,
                        struct store_call *outer, struct err *err) {
    struct plugin *plugin = plugin_of(backend);
    klamm_storage_call call = {*outer, .sink = sink, .err = err};
    return conclude(&call, plugin->functions.list(plugin->state, &call, folder));
}

/* The library stays loaded: what it links to may have threads or handlers of its own. */
static void plugin_close(struct backend *backend) {
    struct plugin *plugin = plugin_of(backend);
    if (plugin->functions.close)
        plugin->functions.close(plugin->state);
    free(plugin);
}

/* Loading it */

static bool load(const char *path, klamm_remote_storage *functions, struct err *err) {
    /* Given a name without a slash, dlopen() would look among the system's libraries. */
    char *exact = text_printf("%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(exact, RTLD_NOW | RTLD_LOCAL);
    free(exact);
    if (!library)
        return fail(err, INVALID_CONFIG, "%.300s", dlerror());
    __typeof__(klamm_remote_storage_entry) *entry;
    *(void **)&entry = dlsym(library, "klamm_remote_storage_entry");
    if (!entry)
        return fail(err, INVALID_CONFIG, "it has no function klamm_remote_storage_entry");
    const klamm_remote_storage *given = entry(&host);
    if (!given)
        return fail(err, INVALID_CONFIG, "it declines to run in this release");
    if (given->abi_version != KLAMM_REMOTE_STORAGE_ABI_VERSION)
        return fail(err, INVALID_CONFIG, "it has ABI version %" PRIu32 ", and this release has %d",
                    given->abi_version, KLAMM_REMOTE_STORAGE_ABI_VERSION);
    memcpy(functions, given, MIN(given->struct_size, sizeof(*functions)));
    for (size_t i = sizeof(*functions); i < given->struct_size; i++)
        if (((const uint8_t *)given)[i] != 0)
            return fail(err, INVALID_CONFIG, "it needs a later release");
    return (functions->put && functions->get && functions->remove && functions->list) ||
           fail(err, INVALID_CONFIG, "it lacks one of put, get, remove and list");
}

static bool start(struct plugin *plugin, struct store_settings *settings, struct err *err) {
    struct interruption none;
    interruption_init(&none);
    klamm_storage_call call = {store_call_start(&none, clock_now_ms() + MINUTE_MS), settings,
                               .err = err};
    bool ok =
        !plugin->functions.open || conclude(&call, plugin->functions.open(&call, &plugin->state));
    interruption_destroy(&none);
    return ok;
}

struct backend *plugin_backend_open(struct store_settings *settings, struct err *err) {
    static const struct backend_operations operations = {plugin_put, plugin_get, plugin_delete,
                                                         plugin_list, plugin_close};
    const char *path = settings->config->tier_store_class, *slash = strrchr(path, '/');
    struct plugin *plugin = NEW(struct plugin);
    if (!load(path, &plugin->functions, err) || !start(plugin, settings, err)) {
        err->code = INVALID_CONFIG;
        err_add_context(err, "the storage plug-in %s", path);
        free(plugin);
        return NULL;
    }
    plugin->backend = (struct backend){&operations, text_copy(slash ? slash + 1 : path)};
    return &plugin->backend;
}
