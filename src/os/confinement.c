/* A path is first resolved to one without links, which is judged. That one is then opened a name
 * at a time, following no link. So whatever changes in between, it is what was judged or nothing.
 */
#include "os/confinement.h"

#include "base/buffer.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum { MAX_LINKS = 40, FILE_MODE = 0666 };

static void drop_last_name(struct buffer *path) {
    const char *text = buffer_text(path), *slash = strrchr(text, '/');
    path->size = slash ? (size_t)(slash - text) : 0;
}

/* As realpath(), but names may be missing, also at the far end of a link. */
static bool follow(const char *path, struct buffer *out, int *links_left, struct arena *arena) {
    if (*path == '/')
        out->size = 0;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") == length) {
            if (length == 2)
                drop_last_name(out);
            continue;
        }
        buffer_printf(out, "/%.*s", (int)length, path);
        if (out->size >= PATH_MAX)
            return false;
        char target[PATH_MAX];
        ssize_t size = readlink(buffer_text(out), target, sizeof(target));
        if (size < 0)
            continue;
        drop_last_name(out);
        if (--*links_left < 0 ||
            !follow(arena_text_n(arena, target, (size_t)size), out, links_left, arena))
            return false;
    }
    return true;
}

/* NULL if it is too long, or its links go round. */
static char *resolve(const char *path, struct arena *arena) {
    struct buffer out = {0};
    int links_left = MAX_LINKS;
    char here[PATH_MAX];
    bool ok =
        strlen(path) < PATH_MAX &&
        (*path == '/' || (getcwd(here, sizeof(here)) && follow(here, &out, &links_left, arena))) &&
        follow(path, &out, &links_left, arena);
    char *resolved = ok ? arena_text(arena, buffer_text(&out)) : NULL;
    buffer_free(&out);
    return resolved;
}

struct confinement confinement_of(const char *const *folders, size_t count, struct arena *arena) {
    struct confinement confinement = {ARENA_ARRAY(arena, const char *, count)};
    for (size_t i = 0; i < count; i++) {
        const char *folder = *folders[i] ? resolve(folders[i], arena) : NULL;
        if (folder)
            confinement.folders[confinement.count++] = folder;
    }
    return confinement;
}

static char *resolve_inside(const struct confinement *confinement, const char *path,
                            struct arena *arena) {
    char *resolved = resolve(path, arena);
    for (size_t i = 0; resolved && i < confinement->count; i++) {
        const char *folder = confinement->folders[i];
        if (text_starts_with(resolved, folder) && strchr("/", resolved[strlen(folder)]))
            return resolved;
    }
    return NULL;
}

bool confinement_allows(const struct confinement *confinement, const char *path) {
    struct arena arena = {0};
    bool is_allowed = !confinement || resolve_inside(confinement, path, &arena);
    arena_free(&arena);
    return is_allowed;
}

static int open_without_links(char *path, int flags) {
    int fd = open("/", (*path ? O_PATH : flags) | O_CLOEXEC, FILE_MODE);
    for (char *rest = *path ? path + 1 : NULL; fd >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        int next = openat(fd, name, (rest ? O_PATH | O_DIRECTORY : flags) | O_NOFOLLOW | O_CLOEXEC,
                          FILE_MODE);
        int cause = errno;
        close(fd);
        errno = cause;
        fd = next;
    }
    return fd;
}

bool confinement_open(const struct confinement *confinement, const char *path, int flags, int *fd) {
    if (!confinement) {
        *fd = open(path, flags | O_CLOEXEC, FILE_MODE);
        return true;
    }
    struct arena arena = {0};
    char *resolved = resolve_inside(confinement, path, &arena);
    bool is_allowed = resolved != NULL;
    *fd = is_allowed ? open_without_links(resolved, flags) : -1;
    int cause = is_allowed ? errno : EACCES;
    arena_free(&arena);
    errno = cause;
    return is_allowed;
}
