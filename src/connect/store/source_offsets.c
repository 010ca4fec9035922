#include "connect/store/source_offsets.h"

#include "base/text.h"
#include "base/tree.h"
#include "os/thread.h"

struct stored_offset {
    struct shared shared;
    const char *connector, *partition; /* The second is JSON with its members sorted. */
    struct keyed_record record;
    struct arena arena;
};

struct source_offsets {
    struct keyed_log *log;
    pthread_mutex_t mutex;
    struct tree offsets;
};

static int compare_offsets(const void *a, const void *b) {
    const struct stored_offset *left = a, *right = b;
    int order = strcmp(left->connector, right->connector);
    return order ? order : strcmp(left->partition, right->partition);
}

static void stored_offset_destroy(void *value) {
    arena_free(&((struct stored_offset *)value)->arena);
    free(value);
}

static void apply(void *context, struct keyed_record record, int64_t position) {
    (void)position;
    struct source_offsets *store = context;
    json_t *key = json_of_bytes(record.key);
    if (json_array_size(key) == 2 && json_is_string(json_array_get(key, 0))) {
        struct stored_offset *offset = NEW(struct stored_offset);
        shared_init(&offset->shared, stored_offset_destroy);
        struct arena *arena = &offset->arena;
        offset->connector = arena_text(arena, json_string_value(json_array_get(key, 0)));
        offset->partition = json_text(json_array_get(key, 1), JSON_SORT_KEYS, arena);
        offset->record =
            (struct keyed_record){arena_bytes(arena, record.key), arena_bytes(arena, record.value)};
        mutex_lock(&store->mutex);
        if (record.value.data)
            tree_put_take(&store->offsets, compare_offsets, offset, shared_ref(offset));
        else
            tree_remove(&store->offsets, compare_offsets, offset);
        mutex_unlock(&store->mutex);
        shared_unref(offset);
    }
    json_decref(key);
}

struct source_offsets *source_offsets_new_take(struct keyed_log *log) {
    struct source_offsets *store = NEW(struct source_offsets);
    store->log = log;
    mutex_init(&store->mutex);
    return store;
}

bool source_offsets_catch_up(struct source_offsets *store, struct patience patience,
                             struct err *err) {
    return store->log->catch_up(store->log, patience, err);
}

bool source_offsets_start(struct source_offsets *store, struct err *err) {
    return store->log->start(store->log, apply, store, err);
}

void source_offsets_free(struct source_offsets *store) {
    if (!store)
        return;
    store->log->close(store->log);
    tree_free(&store->offsets);
    mutex_destroy(&store->mutex);
    free(store);
}

/* It lasts as long as the arena. */
static const struct stored_offset *find(struct source_offsets *store, const char *connector,
                                        const json_t *partition, struct arena *arena) {
    struct stored_offset key = {.connector = connector,
                                .partition = json_text(partition, JSON_SORT_KEYS, arena)};
    mutex_lock(&store->mutex);
    const struct stored_offset *found =
        shared_ref(tree_find(&store->offsets, compare_offsets, &key));
    mutex_unlock(&store->mutex);
    arena_hold(arena, found);
    return found;
}

/* What is not JSON is given as a string, which no source takes for an offset, or for none. */
static json_t *offset_json(const struct stored_offset *stored) {
    json_t *offset = json_of_bytes(stored->record.value);
    return offset ? offset : json_string("(not JSON)");
}

json_t *source_offsets_get(struct source_offsets *store, const char *connector,
                           const json_t *partition) {
    struct arena arena = {0};
    const struct stored_offset *stored = find(store, connector, partition, &arena);
    json_t *offset = stored ? offset_json(stored) : NULL;
    arena_free(&arena);
    return offset;
}

json_t *source_offsets_list(struct source_offsets *store, const char *connector) {
    mutex_lock(&store->mutex);
    struct tree offsets = tree_copy(&store->offsets);
    mutex_unlock(&store->mutex);
    json_t *entries = json_array();
    struct stored_offset first = {.connector = connector, .partition = ""};
    struct tree_cursor cursor = tree_seek(&offsets, compare_offsets, &first);
    for (const struct stored_offset *stored;
         (stored = tree_next(&cursor)) && text_equal(stored->connector, connector);)
        json_array_append_new(entries, json_pack("{so so}", "partition",
                                                 json_of_bytes(bytes_of_text(stored->partition)),
                                                 "offset", offset_json(stored)));
    tree_free(&offsets);
    return entries;
}

bool source_offsets_write(struct source_offsets *store, const char *connector,
                          const json_t *entries, struct producer *transaction,
                          struct patience patience, struct err *err) {
    struct arena arena = {0};
    size_t count = json_array_size(entries);
    struct keyed_record *records = ARENA_ARRAY(&arena, struct keyed_record, count);
    for (size_t i = 0; i < count; i++) {
        json_t *partition = json_object_get(json_array_get(entries, i), "partition");
        const json_t *offset = json_object_get(json_array_get(entries, i), "offset");
        partition = partition ? partition : json_null();
        const struct stored_offset *stored = find(store, connector, partition, &arena);
        records[i].key = stored
                             ? stored->record.key
                             : bytes_of_text(json_text_take(
                                   json_pack("[oO]", json_of_text(connector), partition), &arena));
        if (json_is_object(offset))
            records[i].value = bytes_of_text(json_text(offset, 0, &arena));
    }
    bool ok = keyed_log_store(store->log, transaction, records, count, patience, err);
    arena_free(&arena);
    return ok;
}
