#include "server/partition_folders.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/file.h"
#include "os/machine.h"
#include "os/pool.h"
#include "os/thread.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct removal {
    struct job job;
    ARRAY(char *) paths;
};

struct wish {
    struct table_entry entry;
    int folder_index;
    char name[];
};

struct partition_folders {
    struct data_folders *data;
    struct pool *pool;

    pthread_mutex_t mutex;     /* Guards the rest. */
    int64_t *partition_counts; /* A partition that is being moved counts in both. */
    bool *has_unsynced_rename;
    struct removal *trash;
    struct rng rng;
    struct table preferences, unfinished_moves; /* Of wishes, by partition. */
    struct folder_survey survey;
    bool is_surveying;
};

/* Returns -1 if there was none. */
static int take_wish(struct table *wishes, const char *name) {
    ASSERT(name);
    struct wish *wish = TABLE_FIND_TEXT(wishes, name, struct wish, entry);
    int folder_index = wish ? wish->folder_index : -1;
    if (wish)
        table_remove(wishes, &wish->entry);
    free(wish);
    return folder_index;
}

static void put_wish(struct table *wishes, const char *name, int folder_index) {
    take_wish(wishes, name);
    if (table_count(wishes) >= MAX_PREFERENCES)
        take_wish(wishes, TABLE_ITEM(wishes->first, struct wish, entry)->name);
    size_t length = strlen(name);
    struct wish *wish = memory_zeroed(1, sizeof(*wish) + length + 1);
    wish->folder_index = folder_index;
    memcpy(wish->name, name, length + 1);
    table_add(wishes, &wish->entry, wish->name, length);
}

static void free_wishes(struct table *wishes) {
    TABLE_EACH(wishes, struct wish, wish, entry) {
        table_remove(wishes, &wish->entry);
        free(wish);
    }
}

struct partition_folders *partition_folders_survey(struct data_folders *data,
                                                   const struct image *image, int max_threads,
                                                   bool *is_at_rest, struct err *err) {
    struct partition_folders *folders = NEW(struct partition_folders);
    folders->data = data;
    folders->pool = pool_new("klamm-remove", 1);
    mutex_init(&folders->mutex);
    folders->partition_counts = NEW_ARRAY(int64_t, data->log_dir_count);
    folders->has_unsynced_rename = NEW_ARRAY(bool, data->log_dir_count);
    folders->rng = machine_rng();
    folders->is_surveying = true;
    struct folder_survey *survey = &folders->survey;
    if (!folder_survey_take(survey, data, *is_at_rest, max_threads, err) ||
        !folder_survey_judge(survey, image, err) ||
        !folder_survey_check_losses(survey, image, err)) {
        partition_folders_free(folders);
        return NULL;
    }
    *is_at_rest = survey->is_at_rest;
    return folders;
}

static void removal_free(struct removal *removal) {
    for (size_t i = 0; removal && i < removal->paths.count; i++)
        free(removal->paths.items[i]);
    if (removal)
        ARRAY_FREE(&removal->paths);
    free(removal);
}

void partition_folders_free(struct partition_folders *folders) {
    if (!folders)
        return;
    pool_free(folders->pool);
    removal_free(folders->trash);
    folder_survey_free(&folders->survey);
    free_wishes(&folders->preferences);
    free_wishes(&folders->unfinished_moves);
    free(folders->partition_counts);
    free(folders->has_unsynced_rename);
    mutex_destroy(&folders->mutex);
    free(folders);
}

bool partition_folders_lack_replicas(const struct partition_folders *folders) {
    return folders->survey.missing_count > 0;
}

struct data_folders *partition_folders_data(const struct partition_folders *folders) {
    return folders->data;
}

char *partition_folders_path(const struct partition_folders *folders, int folder_index,
                             const char *name) {
    return text_printf("%s/%s", folders->data->items[folder_index].path, name);
}

/* The static functions from here on are for a caller that holds the mutex. */

static void add_to_trash_take(struct partition_folders *folders, char *path) {
    if (!folders->trash)
        folders->trash = NEW(struct removal);
    ARRAY_PUSH(&folders->trash->paths, path);
}

/* Returns the new path, on the heap, or NULL. A folder that is missing needs no renaming. */
static char *mark_folder(struct partition_folders *folders, int folder_index, const char *name,
                         const char *mark) {
    struct data_folder *folder = &folders->data->items[folder_index];
    if (folder->has_failed)
        return NULL;
    char *from = partition_folders_path(folders, folder_index, name);
    char *to = marked_folder_path(folder->path, name, mark, &folders->rng);
    if (rename(from, to) != 0 && errno != ENOENT) {
        struct err err;
        fail_errno(&err, KAFKA_STORAGE_ERROR, "cannot rename %s to %s", from, to);
        LOG_ERROR("%s", err.message);
        folder->is_suspect = true;
        free(to);
        to = NULL;
    }
    folders->has_unsynced_rename[folder_index] = true;
    free(from);
    return to;
}

static bool discard(struct partition_folders *folders, int folder_index, const char *name) {
    char *path = mark_folder(folders, folder_index, name, DELETE_MARK);
    if (path)
        add_to_trash_take(folders, path);
    return path != NULL;
}

static bool set_aside(struct partition_folders *folders, int folder_index, const char *name,
                      const char *mark, const char *reason) {
    char *path = mark_folder(folders, folder_index, name, mark);
    bool ok = path != NULL;
    if (ok)
        LOG_WARN("%s the partition now kept in %s; remove it if it is not needed", reason, path);
    free(path);
    return ok;
}

static bool sync_renames(struct partition_folders *folders) {
    bool ok = true;
    for (int i = 0; i < folders->data->log_dir_count; i++) {
        struct data_folder *folder = &folders->data->items[i];
        struct err err;
        if (folders->has_unsynced_rename[i] && !folder_sync(folder->path, &err)) {
            LOG_ERROR("%s", err.message);
            folder->is_suspect = true;
            ok = false;
        }
        folders->has_unsynced_rename[i] = false;
    }
    return ok;
}

/* Once the original is durably gone. */
static void remove_move_note(struct partition_folders *folders, int folder_index,
                             const char *name) {
    char *path = text_printf("%s/%s/" MOVE_FILE, folders->data->items[folder_index].path, name);
    struct err err;
    if (unlink(path) == 0 && !folder_sync_parent(path, &err))
        LOG_ERROR("%s", err.message);
    free(path);
}

static bool act_on_findings(struct partition_folders *folders) {
    bool ok = true;
    for (size_t i = 0; i < folders->survey.findings.count; i++) {
        const struct finding *finding = &folders->survey.findings.items[i];
        if (finding->verdict == KEEP)
            folders->partition_counts[finding->folder_index]++;
        else if (finding->verdict == DISCARD)
            ok &= discard(folders, finding->folder_index, finding->name);
        else
            ok &= set_aside(folders, finding->folder_index, finding->name, STRAY_MARK,
                            "the metadata does not explain");
    }
    return sync_renames(folders) && ok;
}

/* What is only true once every finding has been dealt with. */
static void note_tidiness(struct partition_folders *folders, const struct image *image) {
    struct data_folders *data = folders->data;
    TABLE_EACH(&folders->survey.kept, struct finding, finding, entry)
        if (!uuid_is_zero(finding->moved_from_id) && data_folders_count_failed(data) == 0)
            remove_move_note(folders, finding->folder_index, finding->name);
    for (struct data_folder *folder = data->items; folder < data->items + data->log_dir_count;
         folder++) {
        struct err err;
        if (!folder->has_failed && folder->restored_at_ms != image->restored_at_ms &&
            !data_folder_note_restore(data, folder, image->restored_at_ms, &err))
            LOG_ERROR("%s", err.message);
    }
}

void partition_folders_tidy(struct partition_folders *folders, const struct image *image) {
    struct folder_survey *survey = &folders->survey;
    struct err err;
    mutex_lock(&folders->mutex);
    if (!folder_survey_judge(survey, image, &err))
        LOG_WARN("%s", err.message);
    if (act_on_findings(folders))
        note_tidiness(folders, image);
    for (size_t i = 0; i < survey->leftovers.count; i++) {
        const struct leftover *leftover = &survey->leftovers.items[i];
        if (leftover->moving_partition && table_find(&survey->kept, leftover->moving_partition,
                                                     strlen(leftover->moving_partition)))
            put_wish(&folders->unfinished_moves, leftover->moving_partition,
                     leftover->folder_index);
        add_to_trash_take(folders,
                          partition_folders_path(folders, leftover->folder_index, leftover->name));
    }
    if (survey->missing_count > 0)
        LOG_WARN("%" PRId64 " partitions have no folder, and %s", survey->missing_count,
                 data_folders_count_failed(folders->data) > 0
                     ? "are taken to be in one that has failed"
                     : "start empty");
    for (int i = 0; i < folders->data->count; i++) /* The operator's word counts once. */
        unlink(arena_printf(&survey->arena, "%s/" ACCEPT_LOSS_FILE, folders->data->items[i].path));
    mutex_unlock(&folders->mutex);
}

void partition_folders_end_survey(struct partition_folders *folders) {
    mutex_lock(&folders->mutex);
    folder_survey_free(&folders->survey);
    folders->is_surveying = false;
    mutex_unlock(&folders->mutex);
}

/* A cordoned one is the last resort, for a replica that this broker has been given all the same. */
static int64_t rate_folder(const struct partition_folders *folders, int index, int preferred) {
    return folders->data->items[index].is_cordoned ? INT32_MAX + folders->partition_counts[index]
           : index == preferred                    ? -1
                                                   : folders->partition_counts[index];
}

static int choose_folder(struct partition_folders *folders, const char *name, int chosen,
                         bool *is_new) {
    const struct data_folder *items = folders->data->items;
    int wished = take_wish(&folders->preferences, name), best = -1;
    int preferred = wished >= 0 ? wished : chosen;
    *is_new = false;
    for (int i = 0; i < folders->data->log_dir_count; i++) {
        if (items[i].has_failed && folders->is_surveying)
            return i;
        if (!items[i].has_failed && (best < 0 || rate_folder(folders, i, preferred) <
                                                     rate_folder(folders, best, preferred)))
            best = i;
    }
    *is_new = best >= 0;
    return MAX(best, 0);
}

int partition_folders_place(struct partition_folders *folders, const char *name, int chosen,
                            bool *is_new) {
    mutex_lock(&folders->mutex);
    const struct finding *finding =
        TABLE_FIND_TEXT(&folders->survey.kept, name, struct finding, entry);
    *is_new = false;
    int folder_index =
        finding ? finding->folder_index : choose_folder(folders, name, chosen, is_new);
    folders->partition_counts[folder_index] += !finding;
    mutex_unlock(&folders->mutex);
    return folder_index;
}

void partition_folders_prefer(struct partition_folders *folders, const char *name,
                              int folder_index) {
    mutex_lock(&folders->mutex);
    if (folder_index >= 0)
        put_wish(&folders->preferences, name, folder_index);
    else
        take_wish(&folders->preferences, name);
    mutex_unlock(&folders->mutex);
}

int partition_folders_take_unfinished_move(struct partition_folders *folders, const char *name) {
    mutex_lock(&folders->mutex);
    int folder_index = take_wish(&folders->unfinished_moves, name);
    mutex_unlock(&folders->mutex);
    return folder_index;
}

void partition_folders_discard(struct partition_folders *folders, int folder_index,
                               const char *name) {
    mutex_lock(&folders->mutex);
    discard(folders, folder_index, name);
    folders->partition_counts[folder_index]--;
    mutex_unlock(&folders->mutex);
}

bool partition_folders_set_damaged_aside(struct partition_folders *folders, int folder_index,
                                         const char *name) {
    mutex_lock(&folders->mutex);
    bool ok = set_aside(folders, folder_index, name, DAMAGED_MARK,
                        "a new copy of the leader will replace");
    mutex_unlock(&folders->mutex);
    return ok;
}

static void remove_all(struct job *job) {
    enum { MAX_ATTEMPTS = 3 }; /* A job that was running on the log may add a last file. */
    struct removal *removal = CONTAINER_OF(job, struct removal, job);
    for (size_t i = 0; i < removal->paths.count; i++) {
        struct err err;
        for (int attempt = 1; !folder_remove(removal->paths.items[i], &err); attempt++) {
            if (attempt == MAX_ATTEMPTS) {
                LOG_ERROR("%s; the next start-up will try again", err.message);
                break;
            }
        }
    }
    removal_free(removal);
}

void partition_folders_empty_trash(struct partition_folders *folders) {
    mutex_lock(&folders->mutex);
    sync_renames(folders);
    if (folders->trash)
        pool_submit(folders->pool, &folders->trash->job, remove_all, NULL, NULL);
    folders->trash = NULL;
    mutex_unlock(&folders->mutex);
}

char *partition_folders_begin_move(struct partition_folders *folders, const char *name, int from,
                                   int to, struct err *err) {
    mutex_lock(&folders->mutex);
    char *path =
        marked_folder_path(folders->data->items[to].path, name, FUTURE_MARK, &folders->rng);
    folders->partition_counts[to]++;
    mutex_unlock(&folders->mutex);
    struct move_note note = {.source_id = folders->data->items[from].id};
    snprintf(note.partition.text, sizeof(note.partition.text), "%s", name);
    if ((mkdir(path, 0777) == 0 ||
         fail_errno(err, KAFKA_STORAGE_ERROR, "cannot create the folder %s", path)) &&
        move_note_write(path, &note, err) && folder_sync_parent(path, err))
        return path;
    folders->data->items[to].is_suspect = true;
    partition_folders_abandon_move(folders, path, to);
    return NULL;
}

/* The note goes first, so that the next run does not take up the move again. */
void partition_folders_abandon_move(struct partition_folders *folders, char *copy_path, int to) {
    mutex_lock(&folders->mutex);
    remove_move_note(folders, to, strrchr(copy_path, '/') + 1);
    folders->partition_counts[to]--;
    add_to_trash_take(folders, copy_path);
    mutex_unlock(&folders->mutex);
    partition_folders_empty_trash(folders);
}

void partition_folders_finish_move(struct partition_folders *folders, char *copy_path,
                                   const char *name, int from, int to) {
    free(copy_path);
    mutex_lock(&folders->mutex);
    folders->partition_counts[from]--;
    if (discard(folders, from, name) && sync_renames(folders))
        remove_move_note(folders, to, name);
    mutex_unlock(&folders->mutex);
    partition_folders_empty_trash(folders);
}
