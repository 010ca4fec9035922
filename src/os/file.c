#include "os/file.h"

#include "base/array.h"
#include "base/text.h"
#include "os/confinement.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int file_open(const char *path, int flags, struct err *err) {
    int fd = open(path, flags | O_CLOEXEC, 0666);
    if (fd < 0)
        fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open %s", path);
    return fd;
}

void file_close(int fd) {
    int number = errno;
    if (fd >= 0)
        close(fd);
    errno = number;
}

bool file_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

bool file_is_regular(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool file_size(int fd, int64_t *size, struct err *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot get the file's size");
    *size = status.st_size;
    return true;
}

bool file_read_at(int fd, int64_t position, void *data, size_t size, struct err *err) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)data + done, size - done, position + (int64_t)done);
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0) {
            errno = ENODATA;
            return fail(err, KAFKA_STORAGE_ERROR,
                        "expected %zu bytes at position %" PRId64 " but the file ends after %zu",
                        size, position, done);
        } else if (errno != EINTR) {
            return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot read at position %" PRId64,
                              position);
        }
    }
    return true;
}

bool file_write_at(int fd, int64_t position, const void *data, size_t size, struct err *err) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pwrite(fd, (const char *)data + done, size - done, position + (int64_t)done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot write at position %" PRId64,
                              position);
    }
    return true;
}

bool file_write_pieces_at(int fd, int64_t position, const struct iovec *pieces, int count,
                          struct err *err) {
    ssize_t written = count > 1 ? pwritev(fd, pieces, count, position) : 0;
    size_t done = (size_t)MAX(written, 0);
    /* Whatever that left, for whatever reason, is written or fails by itself. */
    for (int i = 0; i < count; position += (int64_t)pieces[i++].iov_len) {
        size_t skipped = MIN(done, pieces[i].iov_len);
        done -= skipped;
        if (!file_write_at(fd, position + (int64_t)skipped, (char *)pieces[i].iov_base + skipped,
                           pieces[i].iov_len - skipped, err))
            return false;
    }
    return true;
}

bool errno_is_shortage(int number) {
    return number == ENOSPC || number == EDQUOT || number == EFBIG || number == EMFILE ||
           number == ENFILE || number == ENOMEM;
}

bool file_sync(int fd, struct err *err) {
    return fdatasync(fd) == 0 || fail_errno(err, KAFKA_STORAGE_ERROR, "cannot sync to disk");
}

/* Reads until the end rather than by the size, which pipes and /proc do not report. Takes -1. */
static bool read_all_take(int fd, const char *path, size_t limit_bytes, struct buffer *out,
                          struct err *err) {
    bool ok = fd >= 0;
    for (size_t start = out->size; ok;) {
        uint8_t *end = buffer_reserve(out, 1024);
        ssize_t count = read(fd, end, out->capacity - out->size);
        if (count == 0)
            break;
        if (count > 0)
            out->size += (size_t)count;
        else if (errno != EINTR)
            ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot read %s", path);
        if (out->size - start > limit_bytes) {
            errno = EFBIG;
            ok = fail(err, KAFKA_STORAGE_ERROR, "%s is longer than the limit of %zu bytes", path,
                      limit_bytes);
        }
    }
    file_close(fd);
    return ok;
}

bool file_read_all(const char *path, size_t limit_bytes, struct buffer *out, struct err *err) {
    return read_all_take(file_open(path, O_RDONLY, err), path, limit_bytes, out, err);
}

bool file_read_all_within(const char *const *folders, size_t folder_count, const char *path,
                          size_t limit_bytes, struct buffer *out, struct err *err) {
    struct arena arena = {0};
    struct confinement confinement = confinement_of(folders, folder_count, &arena);
    int fd;
    if (!confinement_open(&confinement, path, O_RDONLY, &fd))
        fail(err, POLICY_VIOLATION, "%s is outside the folders that are allowed", path);
    else if (fd < 0)
        fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open %s", path);
    arena_free(&arena);
    return read_all_take(fd, path, limit_bytes, out, err);
}

bool file_replace(const char *path, struct bytes contents, enum durability durability,
                  struct err *err) {
    char *temporary = text_printf("%s.tmp", path);
    int fd = file_open(temporary, O_WRONLY | O_CREAT | O_TRUNC, err);
    bool ok = fd >= 0;
    if (ok && !(file_write_at(fd, 0, contents.data, contents.size, err) &&
                (durability == UNSYNCED || file_sync(fd, err))))
        ok = err_prefix(err, "%s", temporary);
    if (ok && rename(temporary, path) != 0)
        ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot replace %s", path);
    if (!ok && fd >= 0) {
        int number = errno;
        unlink(temporary);
        errno = number;
    }
    file_close(fd);
    free(temporary);
    return ok && (durability == UNSYNCED || folder_sync_parent(path, err));
}

bool folder_create(const char *path, struct err *err) {
    char *partial = text_printf("%s/", path);
    bool ok = true;
    for (char *slash = strchr(partial + 1, '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0777) == 0)
            ok = folder_sync_parent(partial, err);
        else if (errno != EEXIST || file_is_regular(partial))
            ok = fail_errno(err, KAFKA_STORAGE_ERROR, "cannot create the folder %s", partial);
        *slash = '/';
    }
    free(partial);
    return ok;
}

bool folder_sync(const char *path, struct err *err) {
    int fd = file_open(path, O_RDONLY | O_DIRECTORY, err);
    bool ok = fd >= 0 && (fsync(fd) == 0 ||
                          fail_errno(err, KAFKA_STORAGE_ERROR, "cannot sync the folder %s", path));
    file_close(fd);
    return ok;
}

bool folder_sync_parent(const char *path, struct err *err) {
    char *copy = text_copy(path);
    bool ok = folder_sync(dirname(copy), err);
    free(copy);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path) == 0 || errno == ENOENT ? 0 : -1;
}

bool folder_remove(const char *path, struct err *err) {
    enum { MAX_OPEN_FOLDERS = 8 };
    if (nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot remove %s", path);
    return true;
}

bool folder_list(const char *path, struct arena *arena, struct folder_listing *listing,
                 struct err *err) {
    DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(err, KAFKA_STORAGE_ERROR, "cannot list the folder %s", path);
    ARRAY(const char *) names = {0};
    for (struct dirent *entry; errno = 0, (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            ARRAY_PUSH(&names, arena_text(arena, entry->d_name));
    bool ok = errno == 0 || fail_errno(err, KAFKA_STORAGE_ERROR, "cannot list the folder %s", path);
    closedir(folder);
    ARRAY_SORT(&names, text_compare_indirect);
    listing->names = arena_copy(arena, names.items, names.count * sizeof(const char *));
    listing->count = names.count;
    ARRAY_FREE(&names);
    return ok;
}
