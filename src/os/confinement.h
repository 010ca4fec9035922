/* os/confinement.h: opens files only within some folders, wherever a path's links and ".." lead.
 * Threads: any number of readers. */
#pragma once

#include "base/arena.h"

struct confinement {
    const char **folders; /* Absolute, with no links and no final slash: the root is "". */
    size_t count;
};

/* Links among the folders' own paths are followed now, and never again. None has to exist. */
struct confinement confinement_of(const char *const *folders, size_t count, struct arena *arena);

/* Both take a null confinement, which allows all. The first tells only how things are now. */
bool confinement_allows(const struct confinement *confinement, const char *path);
/* False if the path is outside. Otherwise `*fd` and errno are as after open() with O_CLOEXEC and
 * the mode 0666. */
MUST_USE bool confinement_open(const struct confinement *confinement, const char *path, int flags,
                               int *fd);
