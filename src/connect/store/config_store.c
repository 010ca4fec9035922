#include "base/logger.h"
#include "connect/store/config_state.h"
#include "connect/store/keys.h"
#include "os/thread.h"

#include <inttypes.h>

struct config_store {
    struct keyed_log *log;
    pthread_mutex_t mutex; /* For the rest. */
    struct config_state state;
    struct config_listener listener;
};

/* Records that are written together. A zeroed one is empty. */
struct change {
    ARRAY(struct keyed_record) records;
    struct arena arena;
    struct producer *transaction; /* May be null. */
};

struct config_store *config_store_new_take(struct keyed_log *log) {
    struct config_store *store = NEW(struct config_store);
    store->log = log;
    mutex_init(&store->mutex);
    return store;
}

void config_store_free(struct config_store *store) {
    if (!store)
        return;
    store->log->close(store->log);
    config_state_free(&store->state);
    mutex_destroy(&store->mutex);
    free(store);
}

static void check_position(struct config_store *store, int64_t position) {
    mutex_lock(&store->mutex);
    bool has_gone_back = position < store->state.view.position;
    store->state.view.has_lost_records |= has_gone_back;
    struct config_listener listener = store->listener;
    mutex_unlock(&store->mutex);
    if (has_gone_back && listener.changed)
        listener.changed(listener.context);
}

static void apply(void *context, struct keyed_record record, int64_t position) {
    struct config_store *store = context;
    check_position(store, record.key.data ? position - 1 : position);
    if (!record.key.data && !record.value.data) {
        mutex_lock(&store->mutex);
        store->state.view.position = position;
        mutex_unlock(&store->mutex);
        return;
    }
    struct arena arena = {0};
    json_t *value = json_of_bytes(record.value);
    bool is_readable = !record.value.data || json_is_object(value);
    char *key = is_readable ? key_text(record.key, &arena) : NULL;
    const char *logger = key_after(key, LOGGER_PREFIX);
    const char *level = json_string_value(json_object_get(value, "level"));
    mutex_lock(&store->mutex);
    bool ok = config_state_replay(&store->state, key, value, position) && key;
    struct config_listener listener = store->listener;
    mutex_unlock(&store->mutex);
    if (!ok)
        LOG_WARN("passing over the malformed record at offset %" PRId64 " of the config topic",
                 position - 1);
    if (listener.set_log_level && logger && level)
        listener.set_log_level(listener.context, logger, level);
    if (listener.changed)
        listener.changed(listener.context);
    json_decref(value);
    arena_free(&arena);
}

bool config_store_catch_up(struct config_store *store, struct patience patience, struct err *err) {
    return store->log->catch_up(store->log, patience, err);
}

bool config_store_start(struct config_store *store, struct config_listener listener,
                        struct patience patience, struct err *err) {
    if (!store->log->start(store->log, apply, store, err) ||
        !config_store_catch_up(store, patience, err))
        return false;
    mutex_lock(&store->mutex);
    store->listener = listener;
    mutex_unlock(&store->mutex);
    return true;
}

struct config_view config_store_view(struct config_store *store) {
    mutex_lock(&store->mutex);
    struct config_view view = store->state.view;
    view.connectors = tree_copy(&view.connectors);
    mutex_unlock(&store->mutex);
    return view;
}

/* A null value removes the key. */
static void add_take(struct change *change, const char *prefix, const char *name, json_t *value) {
    const char *key = arena_printf(&change->arena, "%s%s", prefix, name);
    const char *text = value ? json_text_take(value, &change->arena) : NULL;
    ARRAY_PUSH(&change->records, (struct keyed_record){bytes_of_text(key), bytes_of_text(text)});
}

static json_t *settings_value(const struct properties *settings) {
    return json_pack("{so}", "properties", json_of_properties(settings));
}

static void add_task_take(struct change *change, const char *name, size_t task, json_t *value) {
    add_take(change, TASK_PREFIX, arena_printf(&change->arena, "%s-%zu", name, task), value);
}

static void add_commit(struct change *change, const char *name, size_t count) {
    add_take(change, COMMIT_PREFIX, name, json_pack("{si}", "tasks", (int)count));
}

static void add_target(struct change *change, const char *name, enum target_state target) {
    static const char *const words[] = {"STARTED", "PAUSED", "STOPPED"};
    add_take(change, TARGET_PREFIX, name,
             json_pack("{ss ss}", "state", words[MIN(target, TARGET_PAUSED)], "state.v2",
                       words[target]));
}

static bool write_and_free(struct config_store *store, struct change *change,
                           struct patience patience, struct err *err) {
    bool ok = keyed_log_store(store->log, change->transaction, change->records.items,
                              change->records.count, patience, err) &&
              config_store_catch_up(store, patience, err);
    ARRAY_FREE(&change->records);
    arena_free(&change->arena);
    return ok;
}

bool config_store_create(struct config_store *store, const char *name,
                         const struct properties *settings, enum target_state target,
                         struct patience patience, struct err *err) {
    mutex_lock(&store->mutex);
    const struct connector *remnant = shared_ref(config_state_find(&store->state, name));
    mutex_unlock(&store->mutex);
    struct change change = {0};
    /* Kafka's worker leaves a deleted connector's tasks in the topic (KAFKA-16838). */
    if (remnant && remnant->has_commit)
        add_commit(&change, name, 0);
    if (target != (remnant ? remnant->target : TARGET_STARTED))
        add_target(&change, name, target);
    shared_unref(remnant);
    add_take(&change, CONNECTOR_PREFIX, name, settings_value(settings));
    return write_and_free(store, &change, patience, err);
}

bool config_store_reconfigure(struct config_store *store, const char *name,
                              const struct properties *settings, struct patience patience,
                              struct err *err) {
    struct change change = {0};
    add_take(&change, CONNECTOR_PREFIX, name, settings_value(settings));
    return write_and_free(store, &change, patience, err);
}

bool config_store_delete(struct config_store *store, const struct connector *connector,
                         struct patience patience, struct err *err) {
    struct change change = {0};
    add_take(&change, CONNECTOR_PREFIX, connector->name, NULL);
    add_take(&change, TARGET_PREFIX, connector->name, NULL);
    if (connector->has_commit)
        add_take(&change, COMMIT_PREFIX, connector->name, NULL);
    for (size_t i = 0; i < (size_t)connector->committed_count; i++)
        add_task_take(&change, connector->name, i, NULL);
    return write_and_free(store, &change, patience, err);
}

bool config_store_set_target(struct config_store *store, const char *name, enum target_state target,
                             struct patience patience, struct err *err) {
    struct change change = {0};
    if (target == TARGET_STOPPED)
        add_commit(&change, name, 0);
    add_target(&change, name, target);
    return write_and_free(store, &change, patience, err);
}

bool config_store_set_tasks(struct config_store *store, const char *name,
                            const struct properties *tasks, size_t count,
                            struct producer *transaction, struct patience patience,
                            struct err *err) {
    struct change change = {.transaction = transaction};
    for (size_t i = 0; i < count; i++)
        add_task_take(&change, name, i, settings_value(&tasks[i]));
    add_commit(&change, name, count);
    return write_and_free(store, &change, patience, err);
}

bool config_store_note_fencing(struct config_store *store, const struct connector *connector,
                               struct producer *transaction, struct patience patience,
                               struct err *err) {
    struct change change = {.transaction = transaction};
    add_take(&change, FENCING_PREFIX, connector->name,
             json_pack("{si}", "task-count", connector->committed_count));
    return write_and_free(store, &change, patience, err);
}

bool config_store_restart(struct config_store *store, const char *name, bool includes_tasks,
                          bool is_only_for_failed, struct patience patience, struct err *err) {
    struct change change = {0};
    add_take(
        &change, RESTART_PREFIX, name,
        json_pack("{sb sb}", "include-tasks", includes_tasks, "only-failed", is_only_for_failed));
    return write_and_free(store, &change, patience, err);
}

bool config_store_set_log_level(struct config_store *store, const char *logger, const char *level,
                                struct patience patience, struct err *err) {
    struct change change = {0};
    add_take(&change, LOGGER_PREFIX, logger, json_pack("{so}", "level", json_of_text(level)));
    return write_and_free(store, &change, patience, err);
}
