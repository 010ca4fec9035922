/* FileSystemRemoteStorageManager: an object is the file ROOT/KEY. It is written as ROOT/KEY~,
 * synced and renamed.
 *
 * A share that is unmounted leaves no root, or an empty one. So the cluster's own folder is made
 * once and never tidied away, everything is reached through it, and its absence is a failure.
 * For that to hold after a restart, the file "tier-root" in the broker's metadata folder has three
 * lines: "version 1", the root, and the cluster's folder in it. */
#include "base/logger.h"
#include "base/text.h"
#include "os/file.h"
#include "tier/store/backend.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED '~'
enum { STEP_BYTES = 8 * 1024 * 1024 };

struct folder_backend {
    struct backend backend;
    atomic_bool has_made_home;
    char *note_path;
    char *note; /* As it was at start-up; empty if there was none. */
};

static char *note_of(const char *root, const char *home) {
    return text_printf("version 1\n%s\n%s", root, home);
}

static char *note_read(const char *path) {
    struct buffer contents = {0};
    struct err err;
    bool ok = file_read_all(path, 64 * KIB, &contents, &err);
    char *note = text_copy(ok ? buffer_text(&contents) : "");
    buffer_free(&contents);
    return note;
}

static int open_folder(int parent, const char *path) {
    return openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Opens the folder that holds `path`, and makes it and those above it durably. */
static int make_parents(int top, const char *path, struct err *err) {
    char *parts = text_copy(path);
    int folder = open_folder(top, ".");
    for (char *part = parts, *slash; folder >= 0 && (slash = strchr(part, '/')); part = slash + 1) {
        *slash = '\0';
        /* Whoever has just made it may not have synced it yet. */
        bool is_there = (mkdirat(folder, part, 0777) == 0 || errno == EEXIST) && fsync(folder) == 0;
        int below = is_there ? open_folder(folder, part) : -1, cause = errno;
        file_close(folder);
        folder = below;
        errno = cause;
    }
    /* A deletion may have tidied one away meanwhile. */
    if (folder < 0)
        err_set_errno(err, errno == ENOENT ? STORE_MAY_PASS : KAFKA_STORAGE_ERROR,
                      "cannot make the folder");
    free(parts);
    return folder;
}

static int open_home(struct backend *backend, struct err *err) {
    struct folder_backend *self = CONTAINER_OF(backend, struct folder_backend, backend);
    char *note = note_of(backend->name, backend->home);
    bool is_new = !self->has_made_home && !text_equal(self->note, note);
    int root = open_folder(AT_FDCWD, backend->name), home = -1;
    if (root < 0)
        err_set_errno(err, KAFKA_STORAGE_ERROR, "cannot open the root; is it mounted?");
    else if (is_new)
        home = make_parents(root, backend->home, err);
    else if ((home = open_folder(root, backend->home)) < 0)
        err_set_errno(
            err, KAFKA_STORAGE_ERROR,
            "cannot open %s in the root; is it mounted? If it is gone for good, create it",
            backend->home);
    file_close(root);
    struct err cause;
    if (is_new && home >= 0 && !atomic_exchange(&self->has_made_home, true) &&
        !file_replace(self->note_path, bytes_of_text(note), SYNCED, &cause))
        LOG_WARN("after a restart, an unmounted %s may be taken for a new one: %s", backend->name,
                 cause.message);
    free(note);
    return home;
}

static const char *below_home(const struct backend *backend, const char *key) {
    return key + strlen(backend->home);
}

static bool copy_source(int fd, struct object_source source, struct store_call *call,
                        struct err *err) {
    for (int64_t done = 0; done < source.size_bytes;) {
        if (!store_call_check(call, err))
            return false;
        size_t step = (size_t)MIN(source.size_bytes - done, STEP_BYTES);
        off_t from = source.position + done;
        ssize_t copied = source.data ? write(fd, source.data + done, step)
                                     : sendfile(fd, source.fd, &from, step);
        if (copied < 0 && errno != EINTR)
            return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot write the file");
        if (copied == 0)
            return fail(err, KAFKA_STORAGE_ERROR,
                        "the source ends after %" PRId64 " of %" PRId64 " bytes", done,
                        source.size_bytes);
        /* A gigabyte left for the final sync would hold up the disk's other users. */
        if (copied > 0)
            (void)sync_file_range(fd, done, copied, SYNC_FILE_RANGE_WRITE);
        done += MAX(copied, 0);
        store_call_renew(call);
    }
    return true;
}

static bool put_file(int folder, const char *name, struct object_source source,
                     struct store_call *call, struct err *err) {
    char *unfinished = text_printf("%s%c", name, UNFINISHED);
    int fd = openat(folder, unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool ok = fd >= 0 || fail_errno(err, errno == ENOENT ? STORE_MAY_PASS : KAFKA_STORAGE_ERROR,
                                    "cannot create the file");
    ok = ok && copy_source(fd, source, call, err) && file_sync(fd, err);
    file_close(fd);
    if (ok && (renameat(folder, unfinished, folder, name) != 0 || fsync(folder) != 0))
        ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot put the file in place");
    if (!ok)
        (void)unlinkat(folder, unfinished, 0);
    free(unfinished);
    return ok;
}

static bool folder_put(struct backend *backend, const char *key, struct object_source source,
                       struct store_call *call, struct err *err) {
    int home = open_home(backend, err);
    int folder = home < 0 ? -1 : make_parents(home, below_home(backend, key), err);
    bool ok = folder >= 0 && put_file(folder, strrchr(key, '/') + 1, source, call, err);
    file_close(folder);
    file_close(home);
    return ok;
}

static bool read_range(int fd, struct object_range *range, struct err *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot examine the file");
    if (!S_ISREG(status.st_mode))
        return fail(err, OBJECT_NOT_FOUND, "there is no such object");
    range->filled_bytes = MIN(range->size_bytes, (size_t)MAX(status.st_size - range->position, 0));
    return file_read_at(fd, range->position, range->into, range->filled_bytes, err);
}

static bool is_absent(void) { return errno == ENOENT || errno == ENOTDIR; }

static bool folder_get(struct backend *backend, const char *key, struct object_range *range,
                       struct store_call *call, struct err *err) {
    (void)call;
    int home = open_home(backend, err);
    if (home < 0)
        return false;
    int fd = openat(home, below_home(backend, key), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool ok = fd >= 0       ? read_range(fd, range, err)
              : is_absent() ? fail(err, OBJECT_NOT_FOUND, "there is no such object")
                            : fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open the file");
    file_close(fd);
    file_close(home);
    return ok;
}

static bool remove_file(int home, const char *path, struct err *err) {
    return unlinkat(home, path, 0) == 0 || is_absent() || errno == EISDIR ||
           fail_errno(err, KAFKA_STORAGE_ERROR, "cannot remove the file");
}

/* Removes the folders above `path` that are empty, and syncs the first that stays. */
static bool tidy(int home, char *path, struct err *err) {
    int folder = -1;
    for (char *slash; folder < 0 && (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (unlinkat(home, path, AT_REMOVEDIR) != 0)
            folder = open_folder(home, path);
    }
    bool ok = fsync(folder < 0 ? home : folder) == 0 ||
              fail_errno(err, KAFKA_STORAGE_ERROR, "cannot sync the folder");
    file_close(folder);
    return ok;
}

static bool folder_delete(struct backend *backend, const char *key, struct store_call *call,
                          struct err *err) {
    (void)call;
    int home = open_home(backend, err);
    char *unfinished = text_printf("%s%c", below_home(backend, key), UNFINISHED);
    bool ok = home >= 0 && remove_file(home, unfinished, err) &&
              remove_file(home, below_home(backend, key), err) && tidy(home, unfinished, err);
    free(unfinished);
    file_close(home);
    return ok;
}

static bool is_folder(int parent, const struct dirent *entry) {
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(parent, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* Gives the sink the files in one folder, and adds the folders in it to those that are waiting. */
static bool list_one(int fd, const char *folder, struct key_sink *sink, struct buffer *waiting,
                     struct err *err) {
    DIR *entries = fdopendir(fd);
    if (!entries) {
        file_close(fd);
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot list %s", folder);
    }
    bool ok = true;
    for (struct dirent *entry; ok && (errno = 0, entry = readdir(entries));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        char *key = text_printf("%s%s", folder, entry->d_name), *last = key + strlen(key) - 1;
        if (is_folder(fd, entry)) {
            buffer_printf(waiting, "%s/%c", key, '\0');
        } else {
            if (*last == UNFINISHED)
                *last = '\0';
            ok = sink->add(sink, key, err);
        }
        free(key);
    }
    if (ok && errno != 0)
        ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot list %s", folder);
    closedir(entries);
    return ok;
}

static bool folder_keys(struct backend *backend, const char *top, struct key_sink *sink,
                        struct store_call *call, struct err *err) {
    int home = open_home(backend, err);
    struct buffer waiting = {0}; /* Folders, each with its terminator. */
    buffer_append(&waiting, top, strlen(top) + 1);
    bool ok = home >= 0;
    for (size_t next = 0; ok && next < waiting.size;) {
        char *folder = text_copy((const char *)waiting.data + next);
        next += strlen(folder) + 1;
        const char *path = below_home(backend, folder);
        int fd = open_folder(home, path[0] ? path : ".");
        ok = fd >= 0
                 ? list_one(fd, folder, sink, &waiting, err) && store_call_check(call, err)
                 : is_absent() || fail_errno(err, KAFKA_STORAGE_ERROR, "cannot list %s", folder);
        free(folder);
    }
    buffer_free(&waiting);
    file_close(home);
    return ok;
}

static void folder_close(struct backend *backend) {
    struct folder_backend *self = CONTAINER_OF(backend, struct folder_backend, backend);
    free(self->note_path);
    free(self->note);
    free(self);
}

struct backend *folder_backend_open(struct store_settings *settings, struct err *err) {
    static const struct backend_operations operations = {folder_put, folder_get, folder_delete,
                                                         folder_keys, folder_close};
    const struct property *root =
        store_setting_required(settings, "storage.root", "a folder that every broker sees", err);
    if (!root)
        return NULL;
    struct folder_backend *self = NEW(struct folder_backend);
    self->backend.operations = &operations;
    if (settings->is_rehearsal)
        return &self->backend;
    self->note_path = text_printf("%s/tier-root", settings->config->metadata_log_dir);
    self->note = note_read(self->note_path);
    char *start = note_of(root->value, "");
    struct err cause;
    bool ok = text_starts_with(self->note, start) || folder_create(root->value, &cause) ||
              store_setting_refuse(root, err, "a folder (%s)", cause.message);
    free(start);
    if (!ok) {
        folder_close(&self->backend);
        return NULL;
    }
    self->backend.name = text_copy(root->value);
    return &self->backend;
}
