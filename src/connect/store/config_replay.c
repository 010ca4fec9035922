#include "connect/store/config_state.h"
#include "connect/store/keys.h"

/* A JVM worker knows no MAX_TASKS, and what it wrote is still to be shown. */
enum { MAX_STORED_TASKS = 100000 };

struct draft {
    struct table_entry entry;
    char *name;
    ARRAY(const struct stored_settings *) tasks; /* With gaps. */
};

static int compare_name(const void *name, const void *connector) {
    return strcmp(name, ((const struct connector *)connector)->name);
}

const struct connector *config_view_find(const struct config_view *view, const char *name) {
    return tree_find(&view->connectors, compare_name, name);
}

const struct stored_settings *config_view_settings(const struct config_view *view,
                                                   struct unit unit) {
    const struct connector *connector = config_view_find(view, unit.connector);
    if (!connector || unit.task < NO_TASK || unit.task >= connector_task_count(connector))
        return NULL;
    return unit.task == NO_TASK ? connector->settings : connector->tasks[unit.task];
}

void config_view_free(struct config_view *view) { tree_free(&view->connectors); }

const struct connector *config_state_find(const struct config_state *state, const char *name) {
    const struct connector *connector = config_view_find(&state->view, name);
    return connector ? connector : tree_find(&state->remnants, compare_name, name);
}

static void settings_destroy(void *value) {
    properties_free(&((struct stored_settings *)value)->properties);
    free(value);
}

static const struct stored_settings *read_settings(const json_t *value) {
    struct stored_settings *settings = NEW(struct stored_settings);
    shared_init(&settings->shared, settings_destroy);
    struct err err;
    if (json_to_properties(json_object_get(value, "properties"), &settings->properties, NULL, &err))
        return settings;
    shared_unref(settings);
    return NULL;
}

static void drop_tasks(struct connector *connector) {
    for (int32_t i = 0; i < connector->committed_count; i++)
        shared_unref(connector->tasks[i]);
    free((void *)connector->tasks);
    connector->tasks = NULL;
    connector->committed_count = 0;
}

static void connector_destroy(void *value) {
    struct connector *connector = value;
    drop_tasks(connector);
    shared_unref(connector->settings);
    free(connector->name);
    free(connector);
}

/* A copy to change, and then to give to put_back(). */
static struct connector *take_out(const struct config_state *state, const char *name) {
    const struct connector *old = config_state_find(state, name);
    struct connector *copy = NEW(struct connector);
    shared_init(&copy->shared, connector_destroy);
    copy->name = text_copy(name);
    if (!old)
        return copy;
    copy->settings = shared_ref(old->settings);
    copy->target = old->target;
    copy->target_position = old->target_position;
    copy->committed_count = old->committed_count;
    copy->tasks = NEW_ARRAY(const struct stored_settings *, old->committed_count);
    for (int32_t i = 0; i < old->committed_count; i++)
        copy->tasks[i] = shared_ref(old->tasks[i]);
    copy->tasks_position = old->tasks_position;
    copy->has_commit = old->has_commit;
    copy->connector_restarts = old->connector_restarts;
    copy->task_restarts = old->task_restarts;
    copy->commit_position = old->commit_position;
    copy->fencing_position = old->fencing_position;
    copy->unfenced_count = old->unfenced_count;
    return copy;
}

static void put_back(struct config_state *state, struct connector *connector) {
    tree_remove(&state->view.connectors, compare_name, connector->name);
    tree_remove(&state->remnants, compare_name, connector->name);
    if (connector->settings)
        tree_put_take(&state->view.connectors, compare_name, connector->name, connector);
    else if (connector->has_commit || connector->target != TARGET_STARTED ||
             connector->unfenced_count > 0)
        tree_put_take(&state->remnants, compare_name, connector->name, connector);
    else
        shared_unref(connector);
}

static struct draft *find_draft(const struct config_state *state, const char *name) {
    return TABLE_FIND_TEXT(&state->drafts, name, struct draft, entry);
}

static void drop_draft(struct config_state *state, struct draft *draft) {
    if (!draft)
        return;
    for (size_t i = 0; i < draft->tasks.count; i++)
        shared_unref(draft->tasks.items[i]);
    table_remove(&state->drafts, &draft->entry);
    ARRAY_FREE(&draft->tasks);
    free(draft->name);
    free(draft);
}

static void note_new_units(struct config_state *state, struct connector *connector) {
    connector->tasks_position = state->view.units_position = state->view.position;
}

static bool replay_connector(struct config_state *state, const char *name, const json_t *value) {
    const struct stored_settings *settings = value ? read_settings(value) : NULL;
    if (value && !settings)
        return false;
    struct connector *connector = take_out(state, name);
    if (!settings || !connector->settings)
        note_new_units(state, connector);
    if (!settings) {
        drop_tasks(connector);
        drop_draft(state, find_draft(state, name));
    }
    shared_unref(connector->settings);
    connector->settings = settings;
    put_back(state, connector);
    return true;
}

static bool replay_task(struct config_state *state, char *rest, const json_t *value) {
    if (!value)
        return true;
    struct unit unit;
    const struct stored_settings *settings;
    if (!key_to_task(rest, &unit) || unit.task >= MAX_STORED_TASKS ||
        !(settings = read_settings(value)))
        return false;
    struct draft *draft = find_draft(state, unit.connector);
    if (!draft) {
        draft = NEW(struct draft);
        draft->name = text_copy(unit.connector);
        table_add(&state->drafts, &draft->entry, draft->name, strlen(draft->name));
    }
    while (draft->tasks.count <= (size_t)unit.task)
        ARRAY_PUSH(&draft->tasks, NULL);
    shared_unref(draft->tasks.items[unit.task]);
    draft->tasks.items[unit.task] = settings;
    return true;
}

static bool is_whole(const struct draft *draft, json_int_t count) {
    for (size_t i = 0; i < (size_t)count; i++) {
        if (!draft || i >= draft->tasks.count || !draft->tasks.items[i])
            return false;
    }
    return true;
}

/* Compaction can leave a commit without its tasks. There are then none until the next. */
static bool replay_commit(struct config_state *state, const char *name, const json_t *value) {
    const json_t *member = json_object_get(value, "tasks");
    json_int_t stated = json_integer_value(member);
    if (value && (!json_is_integer(member) || stated < 0))
        return false;
    struct draft *draft = find_draft(state, name);
    int32_t count = is_whole(draft, stated) ? (int32_t)stated : 0;
    struct connector *connector = take_out(state, name);
    const struct stored_settings **tasks = NEW_ARRAY(const struct stored_settings *, count);
    bool is_changed = count != connector->committed_count;
    for (int32_t i = 0; i < count; i++) {
        const struct stored_settings *next = draft->tasks.items[i];
        bool is_same = i < connector->committed_count &&
                       properties_equal(&connector->tasks[i]->properties, &next->properties);
        tasks[i] = shared_ref(is_same ? connector->tasks[i] : next);
        is_changed |= !is_same;
    }
    drop_tasks(connector);
    connector->tasks = tasks;
    connector->committed_count = count;
    connector->has_commit = value != NULL;
    connector->commit_position = state->view.position;
    if (is_changed)
        note_new_units(state, connector);
    put_back(state, connector);
    drop_draft(state, draft);
    return true;
}

static bool replay_fencing(struct config_state *state, const char *name, const json_t *value) {
    const json_t *member = json_object_get(value, "task-count");
    json_int_t count = json_integer_value(member);
    if (value && (!json_is_integer(member) || count < 0 || count > MAX_STORED_TASKS))
        return false;
    struct connector *connector = take_out(state, name);
    connector->unfenced_count = (int32_t)count;
    connector->fencing_position = value ? state->view.position : 0;
    put_back(state, connector);
    return true;
}

static bool replay_target(struct config_state *state, const char *name, const json_t *value) {
    const char *word = json_string_value(json_object_get(value, "state.v2"));
    word = !value ? "STARTED" : word ? word : json_string_value(json_object_get(value, "state"));
    enum target_state target = text_equal(word, "STOPPED")  ? TARGET_STOPPED
                               : text_equal(word, "PAUSED") ? TARGET_PAUSED
                                                            : TARGET_STARTED;
    if (target == TARGET_STARTED && !text_equal(word, "STARTED"))
        return false;
    struct connector *connector = take_out(state, name);
    int32_t count_before = connector_task_count(connector);
    connector->target = target;
    connector->target_position = state->view.position;
    if (connector_task_count(connector) != count_before)
        note_new_units(state, connector);
    put_back(state, connector);
    return true;
}

static bool replay_restart(struct config_state *state, const char *name, const json_t *value) {
    if (!value)
        return true;
    struct connector *connector = take_out(state, name);
    bool is_for_failed = json_is_true(json_object_get(value, "only-failed"));
    struct restart_requests *lists[] = {&connector->connector_restarts, &connector->task_restarts};
    for (int i = 0; i <= json_is_true(json_object_get(value, "include-tasks")); i++)
        *(is_for_failed ? &lists[i]->of_failed : &lists[i]->of_any) = state->view.position;
    put_back(state, connector);
    return true;
}

bool config_state_replay(struct config_state *state, char *key, const json_t *value,
                         int64_t position) {
    state->view.position = position;
    char *rest;
    if ((rest = key_after(key, CONNECTOR_PREFIX)))
        return replay_connector(state, rest, value);
    if ((rest = key_after(key, TASK_PREFIX)))
        return replay_task(state, rest, value);
    if ((rest = key_after(key, COMMIT_PREFIX)))
        return replay_commit(state, rest, value);
    if ((rest = key_after(key, FENCING_PREFIX)))
        return replay_fencing(state, rest, value);
    if ((rest = key_after(key, TARGET_PREFIX)))
        return replay_target(state, rest, value);
    if ((rest = key_after(key, RESTART_PREFIX)))
        return replay_restart(state, rest, value);
    return true;
}

void config_state_free(struct config_state *state) {
    TABLE_EACH(&state->drafts, struct draft, draft, entry)
        drop_draft(state, draft);
    tree_free(&state->remnants);
    config_view_free(&state->view);
}
