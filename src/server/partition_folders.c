#include "server/partition_folders.h"

#include "base/logger.h"
#include "base/table.h"
#include "base/text.h"
#include "log/log.h"
#include "metadata/topic_name.h"
#include "os/file.h"
#include "os/machine.h"
#include "os/pool.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* An operator creates it, in any data folder, to start without the partitions that are missing. */
#define ACCEPT_LOSS_FILE "klamm.accept-loss"

enum verdict { KEEP, DISCARD, SET_ASIDE };

/* A partition's folder, as the survey found it. */
struct finding {
    struct table_entry entry;
    const char *name, *topic;
    int32_t index;
    int folder_index;
    enum verdict verdict;
};

struct removal {
    struct job job;
    ARRAY(char *) paths;
};

struct partition_folders {
    const struct data_folders *data;
    int64_t *partition_counts;
    bool *has_unsynced_rename;
    struct removal *trash;
    struct pool *pool;
    struct rng rng;

    /* The survey, until its partitions have all been placed. */
    const struct image *image;
    ARRAY(struct finding) findings;
    struct table kept;
    int64_t missing_count;
    struct arena arena;
};

struct partition_folder_name partition_folder_name(const char *topic, int32_t index) {
    struct partition_folder_name name;
    int length = snprintf(name.text, sizeof(name.text), "%s-%d", topic, index);
    ASSERT(length > 0 && (size_t)length < sizeof(name.text));
    return name;
}

static bool parse_name(const char *name, struct arena *arena, const char **topic, int32_t *index) {
    const char *dash = strrchr(name, '-');
    int32_t number;
    if (!dash || !text_to_i32(dash + 1, &number))
        return false;
    const char *prefix = arena_text_n(arena, name, (size_t)(dash - name));
    struct err err;
    if (!topic_name_check(prefix, &err) ||
        !text_equal(partition_folder_name(prefix, number).text, name))
        return false;
    if (topic && index)
        *topic = prefix, *index = number;
    return true;
}

char *partition_folders_path(const struct partition_folders *folders, int folder_index,
                             const char *name) {
    return text_printf("%s/%s", folders->data->items[folder_index].path, name);
}

static void add_to_trash_take(struct partition_folders *folders, char *path) {
    if (!folders->trash)
        folders->trash = NEW(struct removal);
    ARRAY_PUSH(&folders->trash->paths, path);
}

/* Only a name that rename_folder() could have made: a topic may well end in "-delete". */
static bool is_discarded(const char *name) {
    static const char suffix[] = "-delete";
    struct uuid_text id = {{0}};
    size_t length = strlen(name), tail_length = 1 + (sizeof(id.text) - 1) + strlen(suffix);
    if (length <= tail_length || !text_ends_with(name, suffix) || name[length - tail_length] != '.')
        return false;
    memcpy(id.text, name + length - tail_length + 1, sizeof(id.text) - 1);
    return uuid_parse(id.text, &(struct uuid){{0}});
}

bool partition_folder_is_at(const char *folder, const char *name, struct arena *arena,
                            const char **topic, int32_t *index) {
    return parse_name(name, arena, topic, index) &&
           !file_is_regular(arena_printf(arena, "%s/%s", folder, name));
}

static bool list_folder(struct partition_folders *folders, int folder_index, struct err *err) {
    const char *path = folders->data->items[folder_index].path;
    struct folder_listing listing = {0};
    if (file_exists(path) && !folder_list(path, &folders->arena, &listing, err))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        struct finding finding = {.name = listing.names[i], .folder_index = folder_index};
        if (is_discarded(finding.name))
            add_to_trash_take(folders, partition_folders_path(folders, folder_index, finding.name));
        else if (partition_folder_is_at(path, finding.name, &folders->arena, &finding.topic,
                                        &finding.index))
            ARRAY_PUSH(&folders->findings, finding);
    }
    return true;
}

static bool is_replica(const struct partition_folders *folders,
                       const struct partition_state *partition) {
    return partition &&
           brokers_include(partition->replicas, partition->replica_count, folders->data->node_id);
}

/* A folder whose id cannot be read is kept if its name is wanted: opening it will say what is
 * wrong. Nothing is discarded but on the word of a committed deletion. */
static void judge(void *context, size_t index) {
    struct partition_folders *folders = context;
    struct finding *finding = &folders->findings.items[index];
    char *path = partition_folders_path(folders, finding->folder_index, finding->name);
    struct uuid id;
    struct err err;
    bool has_id = log_read_topic_id(path, &id, &err) && !uuid_is_zero(id);
    free(path);
    const struct topic_state *topic = image_find_topic(folders->image, finding->topic);
    if (topic && (!has_id || uuid_equal(id, topic->id)) &&
        is_replica(folders, topic_find_partition(topic, finding->index)))
        finding->verdict = KEEP;
    else
        finding->verdict =
            has_id && image_has_removed_topic(folders->image, id) ? DISCARD : SET_ASIDE;
}

static bool index_findings(struct partition_folders *folders, struct err *err) {
    for (size_t i = 0; i < folders->findings.count; i++) {
        struct finding *finding = &folders->findings.items[i];
        folders->partition_counts[finding->folder_index] += finding->verdict != SET_ASIDE;
        if (finding->verdict != KEEP)
            continue;
        const struct finding *twin =
            TABLE_FIND_TEXT(&folders->kept, finding->name, struct finding, entry);
        if (twin)
            return fail(err, KAFKA_STORAGE_ERROR,
                        "the partition %s is in both %s and %s; move one of the two away",
                        finding->name, folders->data->items[twin->folder_index].path,
                        folders->data->items[finding->folder_index].path);
        table_add(&folders->kept, &finding->entry, finding->name, strlen(finding->name));
    }
    return true;
}

static bool has_folder(const struct data_folders *data, struct uuid id) {
    for (int i = 0; i < data->log_dir_count; i++)
        if (uuid_equal(data->items[i].id, id))
            return true;
    return false;
}

static bool accepts_loss(struct partition_folders *folders) {
    for (int i = 0; i < folders->data->count; i++)
        if (file_exists(arena_printf(&folders->arena, "%s/" ACCEPT_LOSS_FILE,
                                     folders->data->items[i].path)))
            return true;
    return false;
}

static bool check_nothing_is_lost(struct partition_folders *folders, struct err *err) {
    folders->missing_count = -(int64_t)table_count(&folders->kept);
    TREE_EACH(&folders->image->topics, struct topic_state, topic) {
        TREE_EACH(&topic->partitions, struct partition_state, partition) {
            folders->missing_count += is_replica(folders, partition);
        }
    }
    const struct broker_state *broker = image_find_broker(folders->image, folders->data->node_id);
    for (int32_t i = 0; folders->missing_count > 0 && broker && i < broker->directory_count; i++)
        if (!has_folder(folders->data, broker->directories[i]) && !accepts_loss(folders))
            return fail(err, KAFKA_STORAGE_ERROR,
                        "%" PRId64 " partitions are missing, as is the data folder with "
                        "directory.id %s; mount it and list it in log.dirs, or, to start them "
                        "empty, create the file %s/" ACCEPT_LOSS_FILE,
                        folders->missing_count, uuid_format(broker->directories[i]).text,
                        folders->data->items[0].path);
    return true;
}

struct partition_folders *partition_folders_survey(const struct data_folders *data,
                                                   const struct image *image, int max_threads,
                                                   struct err *err) {
    struct partition_folders *folders = NEW(struct partition_folders);
    folders->data = data;
    folders->partition_counts = NEW_ARRAY(int64_t, data->log_dir_count);
    folders->has_unsynced_rename = NEW_ARRAY(bool, data->log_dir_count);
    folders->pool = pool_new("klamm-remove", 1);
    folders->rng = machine_rng();
    folders->image = image;
    bool ok = true;
    for (int i = 0; ok && i < data->log_dir_count; i++)
        ok = list_folder(folders, i, err);
    if (ok)
        parallel_each(folders->findings.count, max_threads, judge, folders);
    if (!ok || !index_findings(folders, err) || !check_nothing_is_lost(folders, err)) {
        partition_folders_free(folders);
        return NULL;
    }
    folders->image = NULL;
    return folders;
}

static void forget_survey(struct partition_folders *folders) {
    table_clear(&folders->kept);
    ARRAY_FREE(&folders->findings);
    arena_free(&folders->arena);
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
    forget_survey(folders);
    free(folders->partition_counts);
    free(folders->has_unsynced_rename);
    free(folders);
}

/* Returns the new path, on the heap. The name is cut so that it stays within a file name's limit.
 */
static char *rename_folder(struct partition_folders *folders, int folder_index, const char *name,
                           const char *suffix, struct err *err) {
    char *from = partition_folders_path(folders, folder_index, name);
    char *to = text_printf("%s/%.200s.%s-%s", folders->data->items[folder_index].path, name,
                           uuid_format(uuid_random(&folders->rng)).text, suffix);
    if (rename(from, to) != 0) {
        fail_errno(err, KAFKA_STORAGE_ERROR, "cannot rename %s", from);
        free(to);
        to = NULL;
    }
    folders->has_unsynced_rename[folder_index] = true;
    free(from);
    return to;
}

static bool set_aside(struct partition_folders *folders, const struct finding *finding,
                      struct err *err) {
    char *path = rename_folder(folders, finding->folder_index, finding->name, "stray", err);
    if (path)
        LOG_WARN("the metadata knows nothing of the partition now kept in %s; remove it if it is "
                 "not needed",
                 path);
    bool ok = path != NULL;
    free(path);
    return ok;
}

bool partition_folders_tidy(struct partition_folders *folders, struct err *err) {
    for (size_t i = 0; i < folders->findings.count; i++) {
        const struct finding *finding = &folders->findings.items[i];
        if (finding->verdict == DISCARD)
            partition_folders_discard(folders, finding->folder_index, finding->name);
        else if (finding->verdict == SET_ASIDE && !set_aside(folders, finding, err))
            return false;
    }
    if (folders->missing_count > 0)
        LOG_WARN("%" PRId64 " partitions have no folder, and start empty", folders->missing_count);
    for (int i = 0; i < folders->data->count; i++) /* The operator's word counts once. */
        unlink(arena_printf(&folders->arena, "%s/" ACCEPT_LOSS_FILE, folders->data->items[i].path));
    return true;
}

int partition_folders_place(struct partition_folders *folders, const char *name) {
    struct finding *finding = TABLE_FIND_TEXT(&folders->kept, name, struct finding, entry);
    if (finding) {
        int folder_index = finding->folder_index;
        table_remove(&folders->kept, &finding->entry);
        if (table_count(&folders->kept) == 0)
            forget_survey(folders);
        return folder_index;
    }
    int emptiest = 0;
    for (int i = 1; i < folders->data->log_dir_count; i++)
        if (folders->partition_counts[i] < folders->partition_counts[emptiest])
            emptiest = i;
    folders->partition_counts[emptiest]++;
    return emptiest;
}

void partition_folders_discard(struct partition_folders *folders, int folder_index,
                               const char *name) {
    struct err err;
    char *path = rename_folder(folders, folder_index, name, "delete", &err);
    folders->partition_counts[folder_index]--;
    if (path)
        add_to_trash_take(folders, path);
    else
        LOG_ERROR("cannot remove a deleted partition: %s", err.message);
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
    for (int i = 0; i < folders->data->log_dir_count; i++) {
        struct err err;
        if (folders->has_unsynced_rename[i] && !folder_sync(folders->data->items[i].path, &err))
            LOG_ERROR("%s", err.message);
        folders->has_unsynced_rename[i] = false;
    }
    if (folders->trash)
        pool_submit(folders->pool, &folders->trash->job, remove_all, NULL, NULL);
    folders->trash = NULL;
}
