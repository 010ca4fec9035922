/* When the snapshot is read, written and set aside. */
#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "os/file.h"
#include "tier/metadata/catalog_state.h"
#include "tier/metadata/snapshot.h"

#include <errno.h>
#include <stdio.h>

enum {
    LOOK_INTERVAL_MS = 10 * 1000,
    SAVE_INTERVAL_MS = 10 * 60 * 1000,
    MANY_CHANGES = 100 * 1000, /* Replaying fewer takes a small part of a second. */
};

/* The last one is kept for whoever wants to know what was wrong with it. */
static void set_aside(const char *path) {
    char *aside = text_printf("%s.rejected", path);
    if (rename(path, aside) != 0 && errno != ENOENT) {
        struct err err;
        err_set_errno(&err, KAFKA_STORAGE_ERROR, "cannot rename %s", path);
        LOG_WARN("%s", err.message);
    }
    free(aside);
}

struct inventory *catalog_load_snapshot(const struct catalog *catalog) {
    const char *path = catalog->snapshot_path;
    if (!file_exists(path))
        return NULL;
    struct err err;
    struct inventory *inventory = inventory_load(path, catalog->settings->partition_count, &err);
    if (!inventory) {
        LOG_WARN("setting aside %s and reading all of " CATALOG_TOPIC ": %s", path, err.message);
        set_aside(path);
        return NULL;
    }
    /* This may be the release that can read them; if not, the log says so again. */
    for (int32_t i = 0; i < inventory->shard_count; i++) {
        if (inventory->bookmarks[i].has_later_records)
            inventory_forget_shard(inventory, i);
    }
    return inventory;
}

void catalog_save_snapshot(struct catalog *catalog) {
    mutex_lock(&catalog->mutex);
    bool is_wrong = catalog->is_snapshot_wrong;
    int64_t change_count = catalog->unsaved_count;
    struct inventory *copy = change_count > 0 ? inventory_copy(catalog->inventory) : NULL;
    catalog->is_snapshot_wrong = false;
    mutex_unlock(&catalog->mutex);
    if (is_wrong)
        set_aside(catalog->snapshot_path);
    if (!copy)
        return;
    struct err err;
    bool ok = folder_create(catalog->options.folder, &err) &&
              inventory_save(copy, catalog->snapshot_path, &err);
    inventory_free(copy);
    if (!ok) {
        LOG_WARN("cannot save %s, so the next start will be slower: %s", catalog->snapshot_path,
                 err.message);
        return;
    }
    mutex_lock(&catalog->mutex);
    catalog->unsaved_count -= change_count;
    mutex_unlock(&catalog->mutex);
}

void *saver_run(void *argument) {
    struct catalog *catalog = argument;
    int64_t look_ms = deadline_in(LOOK_INTERVAL_MS), due_ms = 0, many = MANY_CHANGES;
    mutex_lock(&catalog->mutex);
    while (!catalog->is_interrupted) {
        if (!catalog->is_snapshot_wrong) {
            if (condition_wait(&catalog->saver_alarm, &catalog->mutex, look_ms))
                continue;
            look_ms = deadline_in(LOOK_INTERVAL_MS);
            if (catalog->unsaved_count < (clock_now_ms() >= due_ms ? 1 : many))
                continue;
        }
        mutex_unlock(&catalog->mutex);
        catalog_save_snapshot(catalog);
        mutex_lock(&catalog->mutex);
        due_ms = deadline_in(SAVE_INTERVAL_MS);
        many = catalog->unsaved_count + MANY_CHANGES; /* So a failure is not repeated at once. */
    }
    mutex_unlock(&catalog->mutex);
    return NULL;
}
