/* A storage plug-in that keeps all objects in one folder, with '+' for each '/' of their keys. A
 * key must then fit in a file's name. Build it and use it with
 *
 *     cc -shared -fPIC -I include -o flat_storage.so examples/flat_storage.c
 *
 *     remote.log.storage.manager.class.name=./flat_storage.so
 *     rsm.config.flat.folder=/mnt/tier
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <klamm/remote_storage.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const klamm_storage_host *broker;

struct store {
    int folder;
};

/* An object is written under the second name, and then given the first. */
struct names {
    char whole[1025], unfinished[1026];
};

static void replace(char *text, char from, char to) {
    while ((text = strchr(text, from)))
        *text = to;
}

static struct names names_of(const char *key) {
    struct names names;
    snprintf(names.whole, sizeof(names.whole), "%s", key);
    replace(names.whole, '/', '+');
    snprintf(names.unfinished, sizeof(names.unfinished), "%s~", names.whole);
    return names;
}

static klamm_storage_status check(klamm_storage_call *call, bool has_worked) {
    return has_worked ? KLAMM_STORAGE_OK
                      : broker->fail(call, KLAMM_STORAGE_FAILED, strerror(errno));
}

static klamm_storage_status store_open(klamm_storage_call *call, void **state) {
    const char *path = broker->setting(call, "flat.folder");
    int folder = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0)
        return broker->fail(call, KLAMM_STORAGE_FAILED, "rsm.config.flat.folder must be a folder");
    struct store *store = *state = malloc(sizeof(*store));
    if (store)
        store->folder = folder;
    else
        close(folder);
    return check(call, store != NULL);
}

static klamm_storage_status fill(klamm_storage_call *call, int file, int64_t size_bytes) {
    char bytes[65536];
    for (int64_t done = 0; done < size_bytes;) {
        size_t left = (size_t)(size_bytes - done),
               size = left < sizeof(bytes) ? left : sizeof(bytes);
        klamm_storage_status status = broker->read(call, done, bytes, size);
        if (status != KLAMM_STORAGE_OK)
            return status;
        ssize_t written = write(file, bytes, size);
        if (written < 0)
            return check(call, false);
        done += written;
    }
    return check(call, fsync(file) == 0);
}

static klamm_storage_status store_put(void *state, klamm_storage_call *call, const char *key,
                                      int64_t size_bytes) {
    int folder = ((struct store *)state)->folder;
    struct names names = names_of(key);
    int file = openat(folder, names.unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return check(call, false);
    klamm_storage_status status = fill(call, file, size_bytes);
    close(file);
    if (status != KLAMM_STORAGE_OK) {
        unlinkat(folder, names.unfinished, 0);
        return status;
    }
    return check(call, renameat(folder, names.unfinished, folder, names.whole) == 0 &&
                           fsync(folder) == 0);
}

static klamm_storage_status store_get(void *state, klamm_storage_call *call, const char *key,
                                      int64_t position, void *into, size_t size_bytes,
                                      size_t *filled_bytes) {
    int file = openat(((struct store *)state)->folder, names_of(key).whole, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? KLAMM_STORAGE_NOT_FOUND : check(call, false);
    size_t done = 0;
    ssize_t got;
    while ((got = pread(file, (char *)into + done, size_bytes - done, position + (off_t)done)) > 0)
        done += (size_t)got;
    klamm_storage_status status = check(call, got == 0);
    close(file);
    *filled_bytes = done;
    return status;
}

static klamm_storage_status store_remove(void *state, klamm_storage_call *call, const char *key) {
    int folder = ((struct store *)state)->folder;
    struct names names = names_of(key);
    return check(call, (unlinkat(folder, names.unfinished, 0) == 0 || errno == ENOENT) &&
                           (unlinkat(folder, names.whole, 0) == 0 || errno == ENOENT) &&
                           fsync(folder) == 0);
}

static klamm_storage_status store_list(void *state, klamm_storage_call *call, const char *folder) {
    int own = openat(((struct store *)state)->folder, ".", O_RDONLY | O_CLOEXEC);
    DIR *entries = own < 0 ? NULL : fdopendir(own);
    klamm_storage_status status = check(call, entries != NULL);
    if (!entries) {
        if (own >= 0)
            close(own);
        return status;
    }
    struct names start = names_of(folder);
    size_t length = strlen(folder);
    for (struct dirent *entry; status == KLAMM_STORAGE_OK;) {
        errno = 0;
        if (!(entry = readdir(entries))) {
            status = check(call, errno == 0);
            break;
        }
        if (strncmp(entry->d_name, start.whole, length) != 0)
            continue;
        char key[sizeof(entry->d_name)];
        const char *rest = entry->d_name + length;
        snprintf(key, sizeof(key), "%s%.*s", folder, (int)strcspn(rest, "~"), rest);
        replace(key + length, '+', '/');
        status = broker->found(call, key);
    }
    closedir(entries);
    return status;
}

static void store_close(void *state) {
    close(((struct store *)state)->folder);
    free(state);
}

const klamm_remote_storage *klamm_remote_storage_entry(const klamm_storage_host *host) {
    static const klamm_remote_storage storage = {
        KLAMM_REMOTE_STORAGE_HEADER, .open = store_open, .put = store_put,    .get = store_get,
        .remove = store_remove,      .list = store_list, .close = store_close};
    broker = host;
    return &storage;
}
