#include "log/directory.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { OFFSET_DIGITS = 20 };

struct file_name file_name_of(int64_t offset, const char *suffix) {
    struct file_name name;
    snprintf(name.text, sizeof(name.text), "%020" PRId64 "%s", offset, suffix);
    return name;
}

const char *file_name_parse(const char *name, int64_t *offset) {
    if (strspn(name, "0123456789") != OFFSET_DIGITS)
        return NULL;
    char digits[OFFSET_DIGITS + 1] = {0};
    memcpy(digits, name, OFFSET_DIGITS);
    return text_to_i64(digits, offset) ? name + OFFSET_DIGITS : NULL;
}

/* A file as the *at() system calls take it. */
struct location {
    int base;
    char path[PATH_MAX +
              sizeof(struct file_name)]; /* What is cut here is too long for the kernel. */
};

static void locate(const struct directory *directory, const char *name, struct location *location) {
    bool is_pinned = directory->fd >= 0;
    location->base = is_pinned ? directory->fd : AT_FDCWD;
    snprintf(location->path, sizeof(location->path), "%s/%s", is_pinned ? "." : directory->path,
             name);
}

bool directory_pin(struct directory *directory, struct err *err) {
    directory->fd = file_open(directory->path, O_RDONLY | O_DIRECTORY, err);
    return directory->fd >= 0;
}

void directory_unpin(struct directory *directory) {
    file_close(directory->fd);
    directory->fd = -1;
}

int directory_open(const struct directory *directory, const char *name, int flags,
                   struct err *err) {
    struct location location;
    locate(directory, name, &location);
    int fd = openat(location.base, location.path, flags | O_CLOEXEC, 0666);
    if (fd < 0)
        fail_errno(err, KAFKA_STORAGE_ERROR, "cannot open %s/%s", directory->path, name);
    return fd;
}

bool directory_stat(const struct directory *directory, const char *name, struct stat *status,
                    struct err *err) {
    struct location location;
    locate(directory, name, &location);
    return fstatat(location.base, location.path, status, 0) == 0 ||
           fail_errno(err, KAFKA_STORAGE_ERROR, "cannot find %s/%s", directory->path, name);
}

bool directory_read(const struct directory *directory, const char *name, size_t limit_bytes,
                    struct buffer *out, struct err *err) {
    int fd = directory_open(directory, name, O_RDONLY, err);
    if (fd < 0)
        return false;
    int64_t size;
    bool ok = file_size(fd, &size, err);
    if (ok && (uint64_t)size > limit_bytes) {
        errno = EFBIG;
        ok = fail(err, CORRUPT_MESSAGE, "it has %" PRId64 " bytes, but the limit is %zu", size,
                  limit_bytes);
    }
    ok = ok && file_read_at(fd, 0, buffer_extend(out, (size_t)size), (size_t)size, err);
    file_close(fd);
    return ok || directory_blame(directory, name, err);
}

bool directory_replace(const struct directory *directory, const char *name, struct bytes contents,
                       enum durability durability, struct err *err) {
    struct file_name temporary;
    snprintf(temporary.text, sizeof(temporary.text), "%s" TEMPORARY_SUFFIX, name);
    int fd = directory_open(directory, temporary.text, O_WRONLY | O_CREAT | O_TRUNC, err);
    if (fd < 0)
        return false;
    bool ok = file_write_at(fd, 0, contents.data, contents.size, err) &&
              (durability == UNSYNCED || file_sync(fd, err));
    file_close(fd);
    if (ok)
        return directory_rename(directory, temporary.text, name, err);
    directory_discard(directory, temporary.text);
    return directory_blame(directory, temporary.text, err);
}

void directory_discard(const struct directory *directory, const char *name) {
    int number = errno;
    (void)!directory_remove(directory, name, &(struct err){0});
    errno = number;
}

bool directory_check_room(const struct directory *directory, int64_t size_bytes, struct err *err) {
    static const char name[] = "klamm.room" TEMPORARY_SUFFIX;
    int fd = directory_open(directory, name, O_WRONLY | O_CREAT | O_TRUNC, err);
    if (fd < 0)
        return false;
    bool ok = (errno = posix_fallocate(fd, 0, size_bytes)) == 0 || !errno_is_shortage(errno) ||
              fail_errno(err, KAFKA_STORAGE_ERROR, "%s has no room for %" PRId64 " bytes",
                         directory->path, size_bytes);
    file_close(fd);
    directory_discard(directory, name);
    return ok;
}

bool directory_rename(const struct directory *directory, const char *from, const char *to,
                      struct err *err) {
    struct location source, target;
    locate(directory, from, &source);
    locate(directory, to, &target);
    return renameat(source.base, source.path, target.base, target.path) == 0 ||
           fail_errno(err, KAFKA_STORAGE_ERROR, "cannot rename %s/%s to %s", directory->path, from,
                      to);
}

bool directory_remove(const struct directory *directory, const char *name, struct err *err) {
    struct location location;
    locate(directory, name, &location);
    return unlinkat(location.base, location.path, 0) == 0 || errno == ENOENT ||
           fail_errno(err, KAFKA_STORAGE_ERROR, "cannot remove %s/%s", directory->path, name);
}

bool directory_remove_indexes(const struct directory *directory, int64_t base_offset,
                              struct err *err) {
    static const char *const suffixes[] = {OFFSET_INDEX_SUFFIX, TIME_INDEX_SUFFIX,
                                           TRANSACTION_INDEX_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (!directory_remove(directory, file_name_of(base_offset, suffixes[i]).text, err))
            return false;
    return true;
}

bool directory_remove_segment(const struct directory *directory, int64_t base_offset,
                              struct err *err) {
    return directory_remove_indexes(directory, base_offset, err) &&
           directory_remove(directory, file_name_of(base_offset, LOG_SUFFIX).text, err);
}

bool directory_sync(const struct directory *directory, struct err *err) {
    if (directory->fd < 0)
        return folder_sync(directory->path, err);
    return fsync(directory->fd) == 0 ||
           fail_errno(err, KAFKA_STORAGE_ERROR, "cannot sync the folder %s", directory->path);
}
