#include "connect/store/status_store.h"

#include "base/logger.h"
#include "connect/json.h"
#include "connect/store/keys.h"
#include "os/clock.h"
#include "os/thread.h"

#define CONNECTOR_PREFIX "status-connector-"
#define TASK_PREFIX "status-task-"
#define TOPIC_PREFIX "status-topic-"
#define TOPIC_SEPARATOR ":connector-"

struct status_store {
    struct keyed_log *log;
    atomic_int_fast64_t forgotten_count;
    pthread_mutex_t mutex;
    struct status_view view;
};

static const char *const state_names[] = {"UNASSIGNED", "RUNNING",    "PAUSED",
                                          "FAILED",     "RESTARTING", "STOPPED"};

const char *unit_state_name(enum unit_state state) { return state_names[state]; }

static int compare_unit(const void *unit, const void *status) {
    return unit_compare(unit, &((const struct status *)status)->unit);
}

static int compare_topics(const void *a, const void *b) {
    const struct used_topic *left = a, *right = b;
    int order = strcmp(left->connector, right->connector);
    return order ? order : strcmp(left->topic, right->topic);
}

const struct status *status_view_find(const struct status_view *view, struct unit unit) {
    return tree_find(&view->statuses, compare_unit, &unit);
}

struct tree_cursor status_view_seek(const struct status_view *view, struct unit unit) {
    return tree_seek(&view->statuses, compare_unit, &unit);
}

struct tree_cursor status_view_seek_topics(const struct status_view *view, const char *connector) {
    return tree_seek(&view->topics, compare_topics,
                     &(struct used_topic){.connector = connector, .topic = ""});
}

void status_view_free(struct status_view *view) {
    tree_free(&view->statuses);
    tree_free(&view->topics);
}

struct status_view status_store_view(struct status_store *store) {
    mutex_lock(&store->mutex);
    struct status_view view = {tree_copy(&store->view.statuses), tree_copy(&store->view.topics)};
    mutex_unlock(&store->mutex);
    return view;
}

/* Reading */

static void status_destroy(void *value) {
    struct status *status = value;
    free((void *)status->unit.connector);
    free((void *)status->worker_id);
    free((void *)status->trace);
    free((void *)status->version);
    free(status);
}

static const char *text_member(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

/* A state that is not known here, such as Kafka's DESTROYED, is as none. */
static void replay_status(struct status_view *view, struct unit unit, const json_t *value) {
    size_t state = 0;
    while (state < COUNT_OF(state_names) &&
           !text_equal(state_names[state], text_member(value, "state")))
        state++;
    if (state == COUNT_OF(state_names) || !text_member(value, "worker_id")) {
        tree_remove(&view->statuses, compare_unit, &unit);
        return;
    }
    struct status *status = NEW(struct status);
    shared_init(&status->shared, status_destroy);
    status->unit = (struct unit){text_copy(unit.connector), unit.task};
    status->state = (enum unit_state)state;
    status->worker_id = text_copy(text_member(value, "worker_id"));
    status->generation = (int32_t)json_integer_value(json_object_get(value, "generation"));
    status->trace = text_copy(text_member(value, "trace"));
    status->version = text_copy(text_member(value, "version"));
    tree_put_take(&view->statuses, compare_unit, &unit, status);
}

static void used_topic_destroy(void *value) {
    struct used_topic *used = value;
    free((void *)used->connector);
    free((void *)used->topic);
    free(used);
}

static void replay_topic(struct status_view *view, char *rest, const json_t *value) {
    char *separator = strstr(rest, TOPIC_SEPARATOR);
    if (!separator)
        return;
    *separator = '\0';
    struct used_topic *used = NEW(struct used_topic);
    shared_init(&used->shared, used_topic_destroy);
    used->topic = text_copy(rest);
    used->connector = text_copy(separator + strlen(TOPIC_SEPARATOR));
    if (value) {
        tree_put_take(&view->topics, compare_topics, used, used);
        return;
    }
    tree_remove(&view->topics, compare_topics, used);
    shared_unref(used);
}

bool status_view_replay(struct status_view *view, struct keyed_record record) {
    struct arena arena = {0};
    json_t *value = json_of_bytes(record.value);
    char *key = key_text(record.key, &arena), *rest;
    bool forgets_topic = !value && key_after(key, TOPIC_PREFIX);
    struct unit unit;
    if ((rest = key_after(key, CONNECTOR_PREFIX)))
        replay_status(view, (struct unit){rest, NO_TASK}, value);
    else if ((rest = key_after(key, TASK_PREFIX)) && key_to_task(rest, &unit))
        replay_status(view, unit, value);
    else if ((rest = key_after(key, TOPIC_PREFIX)))
        replay_topic(view, rest, value);
    json_decref(value);
    arena_free(&arena);
    return forgets_topic;
}

static void apply(void *context, struct keyed_record record, int64_t position) {
    (void)position;
    struct status_store *store = context;
    mutex_lock(&store->mutex);
    store->forgotten_count += status_view_replay(&store->view, record);
    mutex_unlock(&store->mutex);
}

struct status_store *status_store_new_take(struct keyed_log *log) {
    struct status_store *store = NEW(struct status_store);
    store->log = log;
    mutex_init(&store->mutex);
    return store;
}

bool status_store_start(struct status_store *store, struct patience patience, struct err *err) {
    return store->log->start(store->log, apply, store, err) &&
           store->log->catch_up(store->log, patience, err);
}

void status_store_free(struct status_store *store) {
    if (!store)
        return;
    store->log->close(store->log);
    status_view_free(&store->view);
    mutex_destroy(&store->mutex);
    free(store);
}

/* Writing */

bool status_store_sync(struct status_store *store, struct patience patience, struct err *err) {
    return store->log->write(store->log, NULL, 0, patience, err) &&
           store->log->catch_up(store->log, patience, err);
}

static void append_take(struct status_store *store, char *key, json_t *value) {
    struct arena arena = {0};
    struct keyed_record record = {bytes_of_text(key),
                                  bytes_of_text(value ? json_text_take(value, &arena) : NULL)};
    struct err err;
    if (!store->log->append(store->log, &record, 1, &err))
        LOG_WARN("%s is not recorded: %s", key, err.message);
    arena_free(&arena);
    free(key);
}

static char *unit_key(struct unit unit) {
    return unit.task == NO_TASK ? text_printf(CONNECTOR_PREFIX "%s", unit.connector)
                                : text_printf(TASK_PREFIX "%s-%d", unit.connector, unit.task);
}

static char *topic_key(const char *connector, const char *topic) {
    return text_printf(TOPIC_PREFIX "%s" TOPIC_SEPARATOR "%s", topic, connector);
}

void status_store_put(struct status_store *store, const struct status *status) {
    append_take(store, unit_key(status->unit),
                json_pack("{ss so so si so}", "state", unit_state_name(status->state), "trace",
                          json_of_text(status->trace), "worker_id", json_of_text(status->worker_id),
                          "generation", status->generation, "version",
                          json_of_text(status->version)));
}

void status_store_remove(struct status_store *store, struct unit unit) {
    append_take(store, unit_key(unit), NULL);
}

void status_store_use_topic(struct status_store *store, struct unit unit, const char *topic) {
    struct used_topic key = {.connector = unit.connector, .topic = topic};
    mutex_lock(&store->mutex);
    bool is_known = tree_find(&store->view.topics, compare_topics, &key) != NULL;
    mutex_unlock(&store->mutex);
    if (!is_known)
        append_take(store, topic_key(unit.connector, topic),
                    json_pack("{s{so so si sI}}", "topic", "name", json_of_text(topic), "connector",
                              json_of_text(unit.connector), "task", unit.task, "discoverTimestamp",
                              (json_int_t)clock_wall_ms()));
}

void status_store_forget_topics(struct status_store *store, const char *connector) {
    struct status_view view = status_store_view(store);
    struct tree_cursor cursor = status_view_seek_topics(&view, connector);
    for (const struct used_topic *used;
         (used = tree_next(&cursor)) && text_equal(used->connector, connector);)
        append_take(store, topic_key(connector, used->topic), NULL);
    status_view_free(&view);
}

int64_t status_store_forgotten_count(struct status_store *store) { return store->forgotten_count; }
