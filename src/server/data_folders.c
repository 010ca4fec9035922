#include "server/data_folders.h"

#include "base/logger.h"
#include "base/text.h"
#include "os/file.h"
#include "server/folder_names.h"
#include "store/journal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDENTITY_FILE "klamm.properties"
#define PROBE_FILE "klamm.probe"
#define JOURNAL_FOLDER "__klamm_metadata"
enum { FORMAT_VERSION = 1 };

static const char *absolute_path(struct arena *arena, const char *path) {
    char *current = path[0] == '/' ? NULL : realpath(".", NULL);
    const char *relative = text_starts_with(path, "./") ? path + 2 : path;
    const char *absolute = current ? arena_printf(arena, "%s/%s", current, relative) : path;
    free(current);
    return arena_text(arena, absolute);
}

static bool are_one_folder(const char *a, const char *b) {
    struct stat first, second;
    return text_equal(a, b) || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

/* The lock is on the folder itself, so that taking it writes nothing. */
static bool lock_folder(struct data_folder *folder, struct err *err) {
    ASSERT(folder->path);
    folder->lock_fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock_fd < 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open the data folder %s", folder->path);
    if (flock(folder->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot lock the data folder %s", folder->path);
    return fail(err, INVALID_CONFIG,
                "the data folder %s is locked by another process; stop that one, or set log.dirs",
                folder->path);
}

/* For a folder that does not exist yet, it is the nearest one above that must be writable. */
static bool check_writable(struct arena *arena, const char *path, struct err *err) {
    char *existing = arena_text(arena, path);
    while (!file_exists(existing) && strlen(existing) > 1)
        existing = dirname(existing);
    if (faccessat(AT_FDCWD, arena_printf(arena, "%s/.", existing), W_OK | X_OK, AT_EACCESS) == 0)
        return true;
    return fail_errno(err, KAFKA_STORAGE_ERROR, "the data folder %s is not writable", path);
}

static bool parse_identity(struct data_folders *folders, struct data_folder *folder,
                           const struct properties *identity, struct err *err) {
    const char *version_text = properties_get(identity, "format.version");
    const char *node_text = properties_get(identity, "node.id");
    const char *id_text = properties_get(identity, "directory.id");
    int32_t version = 0, node_id;
    if (version_text && text_to_i32(version_text, &version) && version > FORMAT_VERSION)
        return fail(err, UNSUPPORTED_VERSION,
                    "the data folder %s has format version %d, but this Klamm knows only up to %d; "
                    "run the newer Klamm that wrote it",
                    folder->path, version, FORMAT_VERSION);
    folder->cluster_id = arena_text(&folders->arena, properties_get(identity, "cluster.id"));
    if (version < 1 || !folder->cluster_id || !node_text || !text_to_i32(node_text, &node_id) ||
        !id_text || !uuid_parse(id_text, &folder->id))
        return fail(err, CORRUPT_MESSAGE,
                    "%s/" IDENTITY_FILE " is damaged: expected format.version, cluster.id, node.id "
                    "and directory.id",
                    folder->path);
    const char *restored_text = properties_get(identity, "restored.at.ms");
    if (!restored_text || !text_to_i64(restored_text, &folder->restored_at_ms))
        folder->restored_at_ms = 0;
    if (node_id != folders->node_id)
        return fail(err, INVALID_CONFIG,
                    "the data folder %s belongs to node %d, but node.id is %d; change node.id or "
                    "log.dirs",
                    folder->path, node_id, folders->node_id);
    return true;
}

static bool read_identity(struct data_folders *folders, struct data_folder *folder,
                          const char *path, struct err *err) {
    struct buffer contents = {0};
    struct properties identity = {0};
    bool ok = file_read_all(path, PROPERTIES_MAX_FILE_BYTES, &contents, err) &&
              properties_parse(&identity, path, buffer_bytes(&contents), err) &&
              parse_identity(folders, folder, &identity, err);
    properties_free(&identity);
    buffer_free(&contents);
    return ok;
}

static bool check_blank(const struct data_folder *folder, struct arena *arena, struct err *err) {
    struct folder_listing listing;
    if (!folder_list(folder->path, arena, &listing, err))
        return false;
    for (size_t i = 0; i < listing.count; i++)
        if (partition_folder_is_at(folder->path, listing.names[i], arena, NULL, NULL))
            return fail(err, INVALID_CONFIG,
                        "the data folder %s holds %s, which looks like a partition, but has "
                        "no " IDENTITY_FILE
                        "; restore that file, or set log.dirs to an empty folder",
                        folder->path, listing.names[i]);
    return true;
}

static bool inspect_folder(struct data_folders *folders, struct data_folder *folder,
                           struct err *err) {
    struct arena *arena = &folders->arena;
    if (!file_exists(folder->path))
        return check_writable(arena, folder->path, err);
    if (!lock_folder(folder, err))
        return false;
    if (file_exists(arena_printf(arena, "%s/meta.properties", folder->path)))
        return fail(err, INVALID_CONFIG,
                    "the data folder %s is Apache Kafka's (it has meta.properties), and Klamm does "
                    "not take it over; set log.dirs to an empty folder",
                    folder->path);
    const char *identity_path = arena_printf(arena, "%s/" IDENTITY_FILE, folder->path);
    return check_writable(arena, folder->path, err) &&
           (file_exists(identity_path) ? read_identity(folders, folder, identity_path, err)
                                       : check_blank(folder, arena, err));
}

static struct data_folder *find_folder(struct data_folders *folders, const char *path) {
    for (int i = 0; i < folders->count; i++)
        if (are_one_folder(folders->items[i].path, path))
            return &folders->items[i];
    return NULL;
}

static bool add_folder(struct data_folders *folders, const char *path, bool is_essential,
                       struct err *err) {
    const struct data_folder *twin = find_folder(folders, path);
    if (twin)
        return fail(err, INVALID_CONFIG, "log.dirs names one folder twice, as %s and %s",
                    twin->path, path);
    struct data_folder *folder = &folders->items[folders->count++];
    *folder = (struct data_folder){.path = path, .lock_fd = -1, .is_essential = is_essential};
    if (!inspect_folder(folders, folder, err))
        return data_folder_fail(folders, folder, err);
    for (twin = folders->items; folder->cluster_id && twin < folder; twin++)
        if (uuid_equal(twin->id, folder->id))
            return fail(err, INVALID_CONFIG,
                        "the data folders %s and %s have the same directory.id, so one is a copy; "
                        "remove it from log.dirs",
                        twin->path, path);
    return true;
}

struct data_folders *data_folders_inspect(const struct broker_config *config, struct err *err) {
    struct data_folders *folders = NEW(struct data_folders);
    struct arena *arena = &folders->arena;
    folders->node_id = config->node_id;
    folders->items = ARENA_ARRAY(arena, struct data_folder, config->log_dirs.count + 1);
    folders->log_dir_count = (int)config->log_dirs.count;
    bool ok = true;
    const char *metadata_path = absolute_path(arena, config->metadata_log_dir);
    for (size_t i = 0; ok && i < config->log_dirs.count; i++) {
        const char *path = absolute_path(arena, config->log_dirs.items[i]);
        ok = add_folder(folders, path, config->is_controller && are_one_folder(path, metadata_path),
                        err);
    }
    folders->journal_path = arena_printf(arena, "%s/" JOURNAL_FOLDER, metadata_path);
    if (!ok ||
        !(find_folder(folders, metadata_path) || add_folder(folders, metadata_path, true, err))) {
        data_folders_close(folders);
        return NULL;
    }
    return folders;
}

void data_folders_close(struct data_folders *folders) {
    if (!folders)
        return;
    for (int i = 0; i < folders->count; i++)
        file_close(folders->items[i].lock_fd);
    arena_free(&folders->arena);
    free(folders);
}

static bool explain_missing_journal(const struct data_folders *folders,
                                    const struct data_folder *used, struct err *err) {
    for (int i = 0; i < folders->count; i++) {
        char *elsewhere = text_printf("%s/" JOURNAL_FOLDER, folders->items[i].path);
        bool is_there = journal_file_exists(elsewhere);
        free(elsewhere);
        if (is_there)
            return fail(err, INVALID_CONFIG,
                        "the metadata journal is not in %s but under %s; set metadata.log.dir to "
                        "that folder",
                        folders->journal_path, folders->items[i].path);
    }
    return fail(err, KAFKA_STORAGE_ERROR,
                "the metadata journal is missing from %s, although %s has been used; restore it, "
                "or empty the data folders to start a new cluster",
                folders->journal_path, used->path);
}

bool data_folders_check_cluster(const struct data_folders *folders, const char *cluster_id,
                                struct err *err) {
    for (int i = 0; i < folders->count; i++) {
        const struct data_folder *folder = &folders->items[i];
        if (!folder->cluster_id || text_equal(folder->cluster_id, cluster_id))
            continue;
        if (!cluster_id)
            return explain_missing_journal(folders, folder, err);
        return fail(err, INCONSISTENT_CLUSTER_ID,
                    "the data folder %s belongs to cluster %s, but the journal in %s is that of "
                    "cluster %s; correct log.dirs",
                    folder->path, folder->cluster_id, folders->journal_path, cluster_id);
    }
    return true;
}

bool data_folders_create(struct data_folders *folders, struct err *err) {
    for (int i = 0; i < folders->count; i++) {
        struct data_folder *folder = &folders->items[i];
        if (folder->lock_fd >= 0 || folder->has_failed)
            continue;
        if (!(folder_create(folder->path, err) && inspect_folder(folders, folder, err)) &&
            !data_folder_fail(folders, folder, err))
            return false;
        if (folder->cluster_id)
            return fail(err, KAFKA_STORAGE_ERROR,
                        "another process has just used the data folder %s", folder->path);
    }
    return true;
}

static bool write_identity(const struct data_folders *folders, const struct data_folder *folder,
                           struct err *err) {
    struct buffer identity = {0};
    buffer_printf(&identity, "format.version=%d\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n",
                  FORMAT_VERSION, folder->cluster_id, folders->node_id,
                  uuid_format(folder->id).text);
    if (folder->restored_at_ms != 0)
        buffer_printf(&identity, "restored.at.ms=%" PRId64 "\n", folder->restored_at_ms);
    char *path = text_printf("%s/" IDENTITY_FILE, folder->path);
    bool ok = file_replace(path, buffer_bytes(&identity), SYNCED, err);
    free(path);
    buffer_free(&identity);
    return ok;
}

bool data_folders_format(struct data_folders *folders, const char *cluster_id, struct rng *rng,
                         struct err *err) {
    for (int i = 0; i < folders->count; i++) {
        struct data_folder *folder = &folders->items[i];
        if (folder->cluster_id || folder->has_failed)
            continue;
        folder->cluster_id = arena_text(&folders->arena, cluster_id);
        folder->id = uuid_random(rng);
        if (!write_identity(folders, folder, err) && !data_folder_fail(folders, folder, err))
            return false;
    }
    return true;
}

void data_folders_presume_ids(struct data_folders *folders, const struct uuid *ids, int32_t count) {
    int32_t next = 0;
    for (int i = 0; i < folders->log_dir_count; i++) {
        struct data_folder *folder = &folders->items[i];
        for (; next < count && folder->has_failed && uuid_is_zero(folder->id); next++)
            if (data_folders_find_id(folders, ids[next]) < 0)
                folder->id = ids[next];
    }
}

int data_folders_find_id(const struct data_folders *folders, struct uuid id) {
    for (int i = 0; i < folders->log_dir_count; i++)
        if (uuid_equal(folders->items[i].id, id))
            return i;
    return -1;
}

static size_t length_without_slashes(const char *path) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return length;
}

int data_folders_find_path(const struct data_folders *folders, const char *path) {
    size_t length = length_without_slashes(path);
    for (int i = 0; i < folders->log_dir_count; i++)
        if (length_without_slashes(folders->items[i].path) == length &&
            memcmp(folders->items[i].path, path, length) == 0)
            return i;
    return -1;
}

bool data_folder_note_restore(struct data_folders *folders, struct data_folder *folder,
                              int64_t restored_at_ms, struct err *err) {
    folder->restored_at_ms = restored_at_ms;
    return write_identity(folders, folder, err);
}

int data_folders_count_failed(const struct data_folders *folders) {
    int count = 0;
    for (int i = 0; i < MIN(folders->log_dir_count, folders->count); i++)
        count += folders->items[i].has_failed;
    return count;
}

bool data_folder_fail(struct data_folders *folders, struct data_folder *folder,
                      const struct err *err) {
    if (err->code != KAFKA_STORAGE_ERROR)
        return false;
    bool is_news = !atomic_exchange(&folder->has_failed, true);
    if (folder->is_essential || data_folders_count_failed(folders) == folders->log_dir_count)
        return false;
    if (is_news)
        LOG_ERROR("the data folder %s has failed, so its partitions are offline until it is mended "
                  "and the node restarts: %s",
                  folder->path, err->message);
    return true;
}

/* A disk that has been unmounted leaves an empty folder at the same path. */
static bool probe(struct data_folder *folder, bool writes, struct err *err) {
    char *identity = text_printf("%s/" IDENTITY_FILE, folder->path);
    char *path = text_printf("%s/" PROBE_FILE, folder->path);
    struct stat status;
    bool ok = stat(identity, &status) == 0 ||
              fail_errno(err, KAFKA_STORAGE_ERROR, "cannot find %s", identity);
    int fd = -1;
    if (ok && writes && (ok = (fd = file_open(path, O_WRONLY | O_CREAT, err)) >= 0))
        ok = file_write_at(fd, 0, "\n", 1, err) && file_sync(fd, err);
    if (writes)
        folder->has_room = ok;
    ok = ok || errno_is_shortage(errno);
    if (fd >= 0)
        unlink(path);
    file_close(fd);
    free(identity);
    free(path);
    return ok;
}

void data_folder_check(struct data_folders *folders, struct data_folder *folder) {
    struct err err;
    if (!folder->has_failed && !probe(folder, atomic_exchange(&folder->is_suspect, false), &err) &&
        !data_folder_fail(folders, folder, &err))
        LOG_ERROR("the data folder %s has failed: %s", folder->path, err.message);
}
