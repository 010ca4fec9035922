#include "power.h"

#include "base/array.h"
#include "base/text.h"
#include "log/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { SECTOR_BYTES = 512 };

struct inode {
    int fd; /* Keeps its contents, and its number, after its last name has gone. */
    ino_t number;
    struct buffer synced;
};

struct name {
    struct file_name name;
    struct inode *inode;
};
typedef ARRAY(struct name) name_array;

/* `from` is empty for a new file, and `to` for a removal. */
struct change {
    struct file_name from, to;
    struct inode *inode;
};

static struct power {
    struct test *t;
    const char *folder;
    bool is_folder_named; /* In its parent, on disk. */
    ARRAY(struct inode *) inodes;
    name_array names, synced_names;
    ARRAY(struct change) changes;
} power;

static struct file_name last_part(const char *path) {
    struct file_name name = {0};
    if (path)
        snprintf(name.text, sizeof(name.text), "%s", strrchr(path, '/') + 1);
    return name;
}

static struct inode *find(const name_array *names, struct file_name name) {
    for (size_t i = 0; i < names->count; i++)
        if (text_equal(names->items[i].name.text, name.text))
            return names->items[i].inode;
    return NULL;
}

static void apply(name_array *names, const struct change *change) {
    for (size_t i = names->count; i > 0; i--) {
        const struct name *old = &names->items[i - 1];
        if (text_equal(old->name.text, change->to.text) ||
            (text_equal(old->name.text, change->from.text) && old->inode == change->inode))
            ARRAY_REMOVE(names, i - 1, 1);
    }
    if (change->to.text[0])
        ARRAY_PUSH(names, (struct name){change->to, change->inode});
}

static void record(struct change change) {
    apply(&power.names, &change);
    ARRAY_PUSH(&power.changes, change);
}

static void read_whole(int fd, struct buffer *out) {
    int64_t size;
    struct err err;
    out->size = 0;
    ASSERT(file_size(fd, &size, &err) &&
           file_read_at(fd, 0, buffer_extend(out, (size_t)size), (size_t)size, &err));
}

static void free_unnamed_inodes(void) {
    for (size_t i = power.inodes.count; i > 0; i--) {
        struct inode *inode = power.inodes.items[i - 1];
        size_t at = 0;
        while (at < power.names.count && power.names.items[at].inode != inode)
            at++;
        if (at < power.names.count)
            continue;
        file_close(inode->fd);
        buffer_free(&inode->synced);
        free(inode);
        ARRAY_REMOVE(&power.inodes, i - 1, 1);
    }
}

static void sync_names(void) {
    for (size_t i = 0; i < power.changes.count; i++)
        apply(&power.synced_names, &power.changes.items[i]);
    power.changes.count = 0;
    free_unnamed_inodes();
}

static void stop_watching(void *unused) {
    (void)unused;
    ARRAY_FREE(&power.names);
    free_unnamed_inodes();
    ARRAY_FREE(&power.inodes);
    ARRAY_FREE(&power.synced_names);
    ARRAY_FREE(&power.changes);
    power = (struct power){0};
}

void power_watch(struct test *t, const char *folder) {
    stop_watching(NULL);
    power = (struct power){.t = t, .folder = folder};
    arena_defer(t->arena, stop_watching, NULL);
}

static const char *path_to(struct file_name name) {
    return arena_printf(power.t->arena, "%s/%s", power.folder, name.text);
}

void power_note_open(const char *path, int fd) {
    struct stat status;
    if (!power.folder || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        find(&power.names, last_part(path)))
        return;
    struct inode *inode = NEW(struct inode);
    inode->fd = open(path_to(last_part(path)), O_RDWR | O_CLOEXEC);
    inode->number = status.st_ino;
    ARRAY_PUSH(&power.inodes, inode);
    record((struct change){.to = last_part(path), .inode = inode});
}

void power_note_rename(const char *from, const char *to) {
    if (power.folder)
        record(
            (struct change){last_part(from), last_part(to), find(&power.names, last_part(from))});
}

void power_note_sync(int fd) {
    struct stat status, folder;
    if (!power.folder)
        return;
    ASSERT(fstat(fd, &status) == 0 && stat(power.folder, &folder) == 0);
    if (status.st_ino == folder.st_ino)
        sync_names();
    else if (S_ISDIR(status.st_mode))
        power.is_folder_named = true;
    for (size_t i = 0; i < power.inodes.count; i++)
        if (power.inodes.items[i]->number == status.st_ino)
            read_whole(power.inodes.items[i]->fd, &power.inodes.items[i]->synced);
}

/* Makes `synced` what is on disk. */
static void settle(struct inode *inode, struct rng *rng) {
    struct buffer written = {0}, *synced = &inode->synced;
    read_whole(inode->fd, &written);
    size_t size = rng_below(rng, 2) ? written.size : synced->size;
    if (written.size > synced->size && rng_below(rng, 2)) {
        size_t cut = rng_below(rng, written.size);
        size = MAX(synced->size, cut - cut % SECTOR_BYTES);
    }
    if (size > synced->size) {
        size_t added = size - synced->size;
        memset(buffer_extend(synced, added), 0, added);
    }
    synced->size = size;
    for (size_t at = 0, end = MIN(size, written.size); at < end; at += SECTOR_BYTES)
        if (rng_below(rng, 4) > 0)
            memcpy(synced->data + at, written.data + at, MIN(SECTOR_BYTES, end - at));
    buffer_free(&written);
}

void power_lose(struct rng *rng) {
    struct test *t = power.t;
    for (size_t i = 0; i < power.changes.count; i++)
        if (rng_below(rng, 2))
            apply(&power.synced_names, &power.changes.items[i]);
    for (size_t i = 0; i < power.inodes.count; i++)
        settle(power.inodes.items[i], rng);
    bool keeps_folder = power.is_folder_named || rng_below(rng, 2);

    struct power before = power;
    power = (struct power){.t = t, .folder = before.folder, .is_folder_named = keeps_folder};
    EXPECT_OK(folder_remove(power.folder, t->err));
    EXPECT(!keeps_folder || mkdir(power.folder, 0777) == 0);
    for (size_t i = 0; keeps_folder && i < before.synced_names.count; i++) {
        const struct name *kept = &before.synced_names.items[i];
        const struct buffer *contents = &kept->inode->synced;
        int fd = openat(AT_FDCWD, path_to(kept->name), O_WRONLY | O_CREAT, 0666);
        EXPECT(fd >= 0);
        EXPECT_OK(file_write_at(fd, 0, contents->data, contents->size, t->err));
        power_note_sync(fd);
        file_close(fd);
    }
    sync_names();
    struct power after = power;
    power = before;
    stop_watching(NULL);
    power = after;
}
