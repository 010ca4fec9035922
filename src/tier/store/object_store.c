#include "tier/store/object_store.h"

#include "base/text.h"
#include "tier/store/backend.h"

#include <inttypes.h>

/* Together, and with a cluster's id, they stay within S3's 1024 bytes. */
enum { MAX_PREFIX_BYTES = 256, MAX_KEY_BYTES = 700 };
enum { MAX_LISTED_KEYS = 10 * 1000 * 1000, FIRST_READ_BYTES = 256 * 1024 };

struct object_store {
    struct backend *backend;
    char *name, *prefix, *home;
    struct interruption interruption;
};

/* Opening */

static bool is_dots_or_nothing(const char *part, size_t length) {
    return length <= 2 && strspn(part, ".") >= length;
}

static bool prefix_check(const struct property *prefix, struct err *err) {
    if (strlen(prefix->value) > MAX_PREFIX_BYTES)
        return store_setting_refuse(prefix, err, "at most %d bytes", MAX_PREFIX_BYTES);
    for (const char *next = prefix->value; *next; next++)
        if ((uint8_t)*next < ' ')
            return store_setting_refuse(prefix, err, "no control characters");
    for (const char *part = prefix->value, *slash; (slash = strchr(part, '/')); part = slash + 1)
        if (is_dots_or_nothing(part, (size_t)(slash - part)))
            return store_setting_refuse(prefix, err,
                                        "a name before each slash, other than '.' and '..'");
    return true;
}

static struct backend *backend_open(struct store_settings *settings, struct err *err) {
    static const char choices[] = "S3RemoteStorageManager, FileSystemRemoteStorageManager or the "
                                  "path of a shared library";
    static const char key[] = "remote.log.storage.manager.class.name";
    const struct property *prefix = store_setting(settings, "key.prefix");
    if (prefix && !prefix_check(prefix, err))
        return NULL;
    const char *class = settings->config->tier_store_class;
    if (!class || !class[0]) {
        err_set(err, INVALID_CONFIG, "tiered storage needs %s: set it to %s", key, choices);
        return NULL;
    }
    const char *dot = strrchr(class, '.'), *simple_name = dot ? dot + 1 : class;
    if (names_a_library(class))
        return plugin_backend_open(settings, err);
    if (text_equal(simple_name, "S3RemoteStorageManager"))
        return s3_backend_open(settings, err);
    if (text_equal(simple_name, "FileSystemRemoteStorageManager"))
        return folder_backend_open(settings, err);
    setting_set_error(broker_config_find(settings->config, key), err, "%s", choices);
    return NULL;
}

static void backend_close(struct backend *backend) {
    free(backend->name);
    backend->operations->close(backend);
}

struct object_store *object_store_open(const struct broker_config *config, struct err *err) {
    struct store_settings settings = store_settings_of(config);
    const struct property *prefix = store_setting(&settings, "key.prefix");
    struct backend *backend = backend_open(&settings, err);
    struct object_store *store = NULL;
    if (backend) {
        store_settings_report_unused(&settings);
        store = NEW(struct object_store);
        store->backend = backend;
        store->prefix = text_copy(prefix ? prefix->value : "");
        bool needs_slash = prefix && !text_ends_with(backend->name, "/");
        store->name = text_printf("%s%s%s", backend->name, needs_slash ? "/" : "", store->prefix);
        interruption_init(&store->interruption);
    }
    store_settings_free(&settings);
    return store;
}

bool object_store_check(const struct broker_config *config, struct properties *idle_keys,
                        struct err *err) {
    struct store_settings settings = store_settings_of(config);
    settings.is_rehearsal = true;
    struct backend *backend = backend_open(&settings, err);
    bool ok = backend != NULL;
    for (size_t i = 0; ok && i < settings.unused.entries.count; i++)
        properties_set(idle_keys, settings.unused.entries.items[i].key,
                       "The store has no such setting.");
    if (backend)
        backend_close(backend);
    store_settings_free(&settings);
    return ok;
}

void object_store_set_cluster(struct object_store *store, const char *cluster_id) {
    ASSERT(!store->home);
    store->home = text_printf("%s%s/", store->prefix, cluster_id);
    store->backend->home = store->home;
}

const char *object_store_name(const struct object_store *store) { return store->name; }

void object_store_interrupt(struct object_store *store) {
    interruption_raise(&store->interruption);
}

void object_store_close(struct object_store *store) {
    if (!store)
        return;
    backend_close(store->backend);
    interruption_destroy(&store->interruption);
    free(store->name);
    free(store->prefix);
    free(store->home);
    free(store);
}

/* What all calls share */

/* Whether the first `length` characters are a key. A slash or the end follows them. */
static bool is_key(const char *text, size_t length) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789._-";
    for (const char *part = text; length <= MAX_KEY_BYTES;) {
        const char *end = part + strspn(part, allowed);
        if (is_dots_or_nothing(part, (size_t)(end - part)))
            return false;
        if (end == text + length || *end != '/')
            return end == text + length;
        part = end + 1;
    }
    return false;
}

struct operation {
    struct object_store *store;
    struct backend *backend;
    const char *verb, *key;
    char *whole_key;
    struct store_call call;
};

static struct operation operation_of(struct object_store *store, const char *verb, const char *key,
                                     int64_t deadline_ms) {
    ASSERT(store->home);
    return (struct operation){store,
                              store->backend,
                              verb,
                              key,
                              text_printf("%s%s", store->home, key),
                              store_call_start(&store->interruption, deadline_ms)};
}

static bool operation_may_start(const struct operation *operation, struct err *err) {
    if (!is_key(operation->key, strlen(operation->key)))
        return fail(err, KAFKA_STORAGE_ERROR, "that is not a key");
    return store_call_check(&operation->call, err);
}

static bool operation_end(struct operation *operation, bool ok, struct err *err) {
    free(operation->whole_key);
    if (ok)
        return true;
    if (err->code != OBJECT_NOT_FOUND && err->code != REQUEST_TIMED_OUT)
        err->code = KAFKA_STORAGE_ERROR;
    return err_prefix(err, "%s %.160s in %s", operation->verb, operation->key,
                      operation->store->name);
}

/* The calls */

bool object_store_put(struct object_store *store, const char *key, struct object_source source,
                      int64_t deadline_ms, struct err *err) {
    ASSERT(source.position >= 0 && source.size_bytes >= 0);
    struct operation put = operation_of(store, "writing", key, deadline_ms);
    bool ok = operation_may_start(&put, err);
    while (ok && !put.backend->operations->put(put.backend, put.whole_key, source, &put.call, err))
        ok = store_call_retry(&put.call, err);
    return operation_end(&put, ok, err);
}

static bool get_range(struct operation *get, struct object_range *range, struct err *err) {
    while (!get->backend->operations->get(get->backend, get->whole_key, range, &get->call, err))
        if (!store_call_retry(&get->call, err))
            return false;
    return true;
}

bool object_store_get(struct object_store *store, const char *key, int64_t position,
                      size_t size_bytes, uint8_t *into, int64_t deadline_ms, struct err *err) {
    struct operation get = operation_of(store, "reading", key, deadline_ms);
    struct object_range range = {.position = position, .size_bytes = size_bytes};
    range.into = into;
    bool ok = operation_may_start(&get, err);
    if (ok && (position < 0 || size_bytes > (uint64_t)(INT64_MAX - position)))
        ok = fail(err, KAFKA_STORAGE_ERROR, "no object has a byte at %" PRId64, position);
    ok = ok && (size_bytes == 0 || get_range(&get, &range, err));
    if (ok && range.filled_bytes < size_bytes)
        ok = fail(err, KAFKA_STORAGE_ERROR, "it has only %zu of the %zu bytes from %" PRId64 " on",
                  range.filled_bytes, size_bytes, position);
    return operation_end(&get, ok, err);
}

bool object_store_get_all(struct object_store *store, const char *key, size_t limit_bytes,
                          struct buffer *out, int64_t deadline_ms, struct err *err) {
    ASSERT(out->size == 0);
    struct operation get = operation_of(store, "reading", key, deadline_ms);
    bool ok = operation_may_start(&get, err);
    /* Each read starts over, so that the result is never parts of two objects. */
    for (size_t room = FIRST_READ_BYTES; ok; room *= 8) {
        struct object_range range = {.size_bytes = MIN(room, limit_bytes) + 1};
        range.into = buffer_reserve(out, range.size_bytes);
        ok = get_range(&get, &range, err);
        if (ok && range.filled_bytes > limit_bytes)
            ok = fail(err, KAFKA_STORAGE_ERROR, "it is longer than the limit of %zu bytes",
                      limit_bytes);
        if (ok && range.filled_bytes < range.size_bytes) {
            out->size = range.filled_bytes;
            break;
        }
    }
    return operation_end(&get, ok, err);
}

bool object_store_delete(struct object_store *store, const char *key, int64_t deadline_ms,
                         struct err *err) {
    struct operation drop = operation_of(store, "deleting", key, deadline_ms);
    bool ok = operation_may_start(&drop, err);
    while (ok && !drop.backend->operations->remove(drop.backend, drop.whole_key, &drop.call, err))
        ok = store_call_retry(&drop.call, err);
    return operation_end(&drop, ok, err);
}

struct listing {
    struct key_sink sink;
    const struct operation *operation;
    struct arena *arena;
    ARRAY(const char *) keys;
};

static bool listing_add(struct key_sink *sink, const char *whole_key, struct err *err) {
    struct listing *listing = CONTAINER_OF(sink, struct listing, sink);
    if (!text_starts_with(whole_key, listing->operation->whole_key))
        return true;
    const char *key = whole_key + strlen(listing->operation->store->home);
    if (listing->keys.count == MAX_LISTED_KEYS)
        return fail(err, KAFKA_STORAGE_ERROR, "it has more than %d objects", MAX_LISTED_KEYS);
    if (is_key(key, strlen(key)))
        ARRAY_PUSH(&listing->keys, arena_text(listing->arena, key));
    return true;
}

static struct text_list listing_sorted(struct listing *listing) {
    ARRAY_SORT(&listing->keys, text_compare_indirect);
    const char **items = ARENA_ARRAY(listing->arena, const char *, listing->keys.count);
    size_t count = 0;
    for (size_t i = 0; i < listing->keys.count; i++)
        if (count == 0 || !text_equal(items[count - 1], listing->keys.items[i]))
            items[count++] = listing->keys.items[i];
    return (struct text_list){.items = items, .count = count};
}

bool object_store_list(struct object_store *store, const char *folder, struct arena *arena,
                       struct text_list *keys, int64_t deadline_ms, struct err *err) {
    struct operation list = operation_of(store, "listing", folder, deadline_ms);
    struct listing listing = {{listing_add}, &list, arena};
    bool ok = !folder[0] || (text_ends_with(folder, "/") && is_key(folder, strlen(folder) - 1)) ||
              fail(err, KAFKA_STORAGE_ERROR, "that is not a folder");
    ok = ok && store_call_check(&list.call, err);
    while (ok && !list.backend->operations->list(list.backend, list.whole_key, &listing.sink,
                                                 &list.call, err)) {
        listing.keys.count = 0;
        ok = store_call_retry(&list.call, err);
    }
    if (ok)
        *keys = listing_sorted(&listing);
    ARRAY_FREE(&listing.keys);
    return operation_end(&list, ok, err);
}
