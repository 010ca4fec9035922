#include "scratch.h"

#include "base/text.h"
#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static char *folder;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved. */
/* Waiting for the disk would slow the search and show nothing. */
int fsync(int fd) { return fd < 0 ? -1 : 0; }
int fdatasync(int fd) { return fsync(fd); }
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void remove_folder(void) {
    struct err err;
    ASSERT(folder_remove(folder, &err));
}

static const char *path_of(const char *name) {
    static char path[PATH_MAX];
    if (!folder) {
        const char *parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
        folder = text_printf("%s/klamm-fuzz-XXXXXX", parent);
        ASSERT(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

const char *scratch_empty(void) {
    struct arena arena = {0};
    struct folder_listing listing;
    struct err err;
    ASSERT(folder_list(path_of(""), &arena, &listing, &err));
    for (size_t i = 0; i < listing.count; i++)
        ASSERT(unlink(path_of(listing.names[i])) == 0);
    arena_free(&arena);
    return folder;
}

const char *scratch_write(const char *name, struct bytes contents) {
    struct err err;
    const char *path = path_of(name);
    int fd = file_open(path, O_WRONLY | O_CREAT | O_TRUNC, &err);
    ASSERT(fd >= 0 && file_write_at(fd, 0, contents.data, contents.size, &err));
    file_close(fd);
    return path;
}
