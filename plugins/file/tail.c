#include "tail.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_HEAD_BYTES = 1024 };

/* FNV-1a, cut to 53 bits so that any reader of JSON keeps it whole. -1 if the file is shorter. */
static int64_t hash_head(int fd, int64_t size_bytes) {
    uint8_t head[MAX_HEAD_BYTES];
    if (size_bytes < 0 || size_bytes > MAX_HEAD_BYTES ||
        pread(fd, head, (size_t)size_bytes, 0) != size_bytes)
        return -1;
    uint64_t hash = 0xcbf29ce484222325;
    for (int64_t i = 0; i < size_bytes; i++)
        hash = (hash ^ head[i]) * 0x100000001b3;
    return (int64_t)(hash >> 11);
}

static bool holds_position(const struct tail *tail, int fd, const struct stat *status) {
    return S_ISREG(status->st_mode) && status->st_size >= tail->position &&
           (tail->head_bytes == 0 || hash_head(fd, tail->head_bytes) == tail->head_hash);
}

static klamm_value partition_of(const struct tail *tail, klamm_value pair[2]) {
    pair[0] = klamm_text_value("filename");
    pair[1] = klamm_text_value(tail->name);
    return klamm_list_value(KLAMM_MAP, pair, 1);
}

static int64_t number_in(const klamm_value *offset, const char *key) {
    const klamm_value *value = klamm_map_get(offset, key);
    return value && value->type == KLAMM_INT64 ? value->as.integer : 0;
}

klamm_error *tail_open(struct tail *tail, klamm_context *context, klamm_arena *arena) {
    klamm_value pair[2], partition = partition_of(tail, pair), offset;
    klamm_error *error = klamm_source_offset(context, &partition, arena, &offset);
    if (error || offset.type == KLAMM_NULL)
        return error;
    const klamm_value *position = klamm_map_get(&offset, "position");
    if (!position || position->type != KLAMM_INT64 || position->as.integer < 0)
        return klamm_fail("the stored offset of %s has no position; stop the connector and set one",
                          tail->name);
    tail->position = position->as.integer;
    tail->inode = number_in(&offset, "inode");
    tail->head_bytes = number_in(&offset, "head_bytes");
    tail->head_hash = number_in(&offset, "head_hash");
    return NULL;
}

void tail_close(struct tail *tail) {
    if (tail->fd >= 0)
        close(tail->fd);
    tail->fd = -1;
}

/* Before lines are read. Emitting them can take long enough for the file to be written afresh. */
static void remember_head(struct tail *tail, int64_t size_bytes) {
    int64_t head_bytes = size_bytes < MAX_HEAD_BYTES ? size_bytes : MAX_HEAD_BYTES;
    int64_t hash = head_bytes > tail->head_bytes ? hash_head(tail->fd, head_bytes) : -1;
    if (hash >= 0) {
        tail->head_bytes = head_bytes;
        tail->head_hash = hash;
    }
}

klamm_error *tail_mark(struct tail *tail, klamm_context *context) {
    const klamm_value members[] = {
        klamm_text_value("position"),   klamm_integer_value(KLAMM_INT64, tail->position),
        klamm_text_value("inode"),      klamm_integer_value(KLAMM_INT64, tail->inode),
        klamm_text_value("head_bytes"), klamm_integer_value(KLAMM_INT64, tail->head_bytes),
        klamm_text_value("head_hash"),  klamm_integer_value(KLAMM_INT64, tail->head_hash),
    };
    klamm_value pair[2], partition = partition_of(tail, pair);
    klamm_value offset =
        klamm_list_value(KLAMM_MAP, members, sizeof(members) / sizeof(members[0]) / 2);
    return klamm_source_mark(context, &partition, &offset);
}

static void follow(struct tail *tail, int fd, const struct stat *status) {
    tail_close(tail);
    tail->fd = fd;
    tail->inode = (int64_t)status->st_ino;
    tail->drained_size = 0;
    tail->modified = (struct timespec){0};
}

static void start_over(struct tail *tail) {
    tail->position = tail->head_bytes = tail->head_hash = tail->drained_size = 0;
}

/* Without blocking, in case it is a pipe. `*fd` is -1 after an error, and if there is no file. */
static klamm_error *open_file(const struct tail *tail, const char *path, struct stat *status,
                              int *fd) {
    klamm_error *error =
        klamm_config_open_file(tail->config, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, fd);
    if (error || (*fd < 0 && errno == ENOENT) || (*fd >= 0 && fstat(*fd, status) == 0))
        return error;
    error = file_failure("cannot open", path);
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return error;
}

/* One that may be a rotated file. It is none if it cannot be opened. */
static int open_neighbour(const struct tail *tail, const char *path, struct stat *status) {
    int fd;
    klamm_error_free(open_file(tail, path, status, &fd));
    return fd;
}

/* Looks beside the path for the file with the tail's inode or, with `may_be_copy`, for one whose
 * name starts as the path's does and whose contents start as they did. */
static bool follow_rotated(struct tail *tail, klamm_context *context, bool may_be_copy,
                           klamm_arena *arena) {
    const char *slash = strrchr(tail->path, '/'), *name = slash ? slash + 1 : tail->path;
    int folder_length = (int)(name - tail->path);
    DIR *folder = opendir(klamm_printf(arena, "%.*s.", folder_length, tail->path));
    bool is_found = false;
    for (const struct dirent *entry; folder && !is_found && (entry = readdir(folder));) {
        bool is_copy =
            may_be_copy && tail->head_bytes > 0 && strncmp(entry->d_name, name, strlen(name)) == 0;
        const char *path = klamm_printf(arena, "%.*s%s", folder_length, tail->path, entry->d_name);
        struct stat status;
        if (strcmp(entry->d_name, name) == 0 || stat(path, &status) != 0 ||
            !S_ISREG(status.st_mode) || !(is_copy || (int64_t)status.st_ino == tail->inode))
            continue;
        int fd = open_neighbour(tail, path, &status);
        is_found = fd >= 0 && holds_position(tail, fd, &status);
        if (is_found) {
            klamm_log(context, KLAMM_INFO, "%s has been rotated; reading the rest of %s first",
                      tail->path, path);
            follow(tail, fd, &status);
        } else if (fd >= 0) {
            close(fd);
        }
    }
    if (folder)
        closedir(folder);
    return is_found;
}

static klamm_error *find_file(struct tail *tail, klamm_context *context, klamm_arena *arena) {
    struct stat status;
    int fd;
    klamm_error *error = open_file(tail, tail->path, &status, &fd);
    if (error)
        return error;
    if (fd >= 0 && !S_ISREG(status.st_mode)) {
        close(fd);
        return klamm_fail("%s is not a regular file", tail->path);
    }
    bool has_moved = tail->inode != 0 && (fd < 0 || (int64_t)status.st_ino != tail->inode);
    if (has_moved && tail->head_bytes > 0 && (fd >= 0 || !tail->has_said_missing) &&
        follow_rotated(tail, context, false, arena)) {
        if (fd >= 0)
            close(fd);
    } else if (fd >= 0) {
        follow(tail, fd, &status);
    } else if (!tail->has_said_missing) {
        klamm_log(context, KLAMM_WARN, "%s does not exist; waiting for it", tail->path);
        tail->has_said_missing = true;
    }
    return NULL;
}

/* A rotated file. Its suffix is null if that is not known. */
struct generation {
    struct timespec modified;
    const char *suffix;
};

/* Where times are coarse they may tie. A higher counter is then older, and a higher date newer. */
static bool is_earlier(struct generation a, struct generation b) {
    enum { SHORTEST_DATE = sizeof("-20260101") - 1 };
    if (a.modified.tv_sec != b.modified.tv_sec)
        return a.modified.tv_sec < b.modified.tv_sec;
    if (a.modified.tv_nsec != b.modified.tv_nsec || !a.suffix || !b.suffix)
        return a.modified.tv_nsec < b.modified.tv_nsec;
    int order = strverscmp(a.suffix, b.suffix);
    return strlen(a.suffix) < SHORTEST_DATE && strlen(b.suffix) < SHORTEST_DATE ? order > 0
                                                                                : order < 0;
}

/* The name with a number or a date after it, as app.log.1 or app.log-20260101; not app.log.1.gz. */
static bool is_rotated_name(const char *candidate, const char *name) {
    if (strncmp(candidate, name, strlen(name)) != 0)
        return false;
    const char *suffix = candidate + strlen(name);
    return strspn(suffix, ".-_") == 1 && isdigit((unsigned char)suffix[1]) &&
           suffix[strspn(suffix, "0123456789.-_:T")] == '\0';
}

/* Follows the rotated file that was last written soonest after the finished one, and before
 * `until`. It notes the finished one's suffix as it passes. */
static void look_for_earlier(struct tail *tail, ino_t finished_inode, struct generation *finished,
                             struct generation *until, klamm_arena *arena) {
    const char *slash = strrchr(tail->path, '/'), *name = slash ? slash + 1 : tail->path;
    int folder_length = (int)(name - tail->path);
    DIR *folder = opendir(klamm_printf(arena, "%.*s.", folder_length, tail->path));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (!is_rotated_name(entry->d_name, name))
            continue;
        struct stat status;
        int fd = open_neighbour(
            tail, klamm_printf(arena, "%.*s%s", folder_length, tail->path, entry->d_name), &status);
        if (fd < 0)
            continue;
        struct generation each = {status.st_mtim,
                                  klamm_printf(arena, "%s", entry->d_name + strlen(name))};
        if (status.st_ino == finished_inode)
            finished->suffix = each.suffix;
        if (S_ISREG(status.st_mode) && status.st_ino != finished_inode &&
            is_earlier(*finished, each) && is_earlier(each, *until)) {
            follow(tail, fd, &status);
            *until = each;
        } else {
            close(fd);
        }
    }
    if (folder)
        closedir(folder);
}

/* After a rotated file's end. The path may have been rotated again since, and more than once. */
static klamm_error *follow_next(struct tail *tail, const struct stat *finished,
                                klamm_context *context, klamm_arena *arena) {
    tail_close(tail);
    start_over(tail);
    tail->inode = 0;
    /* The path comes first, so that a rotation from now on cannot hide a file. */
    klamm_error *error = find_file(tail, context, arena);
    struct generation last = {finished->st_mtim}, until = {{.tv_sec = INT64_MAX}};
    /* Twice, since one look can miss a file that is being renamed, or pass it before `last` has a
     * suffix. */
    for (int i = 0; !error && i < 2; i++)
        look_for_earlier(tail, finished->st_ino, &last, &until, arena);
    return error;
}

/* A writer may go on with a renamed file for a while. It is done once it writes to the new one. */
static bool is_superseded(const struct tail *tail) {
    struct stat status;
    return stat(tail->path, &status) == 0 && (int64_t)status.st_ino != tail->inode &&
           status.st_size > 0;
}

klamm_error *tail_look(struct tail *tail, klamm_context *context, klamm_arena *arena,
                       struct unread *unread) {
    *unread = (struct unread){0};
    klamm_error *error = tail->fd < 0 ? find_file(tail, context, arena) : NULL;
    if (error || tail->fd < 0)
        return error;
    bool is_last = is_superseded(tail); /* Before the size, so that the size is final. */
    struct stat status;
    if (fstat(tail->fd, &status) != 0)
        return file_failure("cannot examine", tail->path);
    bool is_modified = status.st_mtim.tv_sec != tail->modified.tv_sec ||
                       status.st_mtim.tv_nsec != tail->modified.tv_nsec ||
                       status.st_size != tail->drained_size;
    tail->modified = status.st_mtim;
    if (is_modified && !holds_position(tail, tail->fd, &status)) {
        if (!follow_rotated(tail, context, true, arena)) {
            klamm_log(context, KLAMM_WARN,
                      "%s has been truncated or replaced since byte %" PRId64
                      " was read; starting again from its first line",
                      tail->path, tail->position);
            start_over(tail);
        }
        return tail_look(tail, context, arena, unread);
    }
    if (is_last && status.st_size == tail->position) {
        error = follow_next(tail, &status, context, arena);
        return error ? error : tail_look(tail, context, arena, unread);
    }
    remember_head(tail, status.st_size);
    if (is_last || is_modified)
        *unread = (struct unread){status.st_size - tail->position, is_last};
    if (unread->size_bytes == 0)
        tail->drained_size = status.st_size;
    return NULL;
}
