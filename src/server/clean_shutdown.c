#include "server/clean_shutdown.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

static char *path_in(const struct data_folder *folder) {
    return text_printf("%s/klamm.clean-shutdown", folder->path);
}

static int64_t read_epoch(const struct data_folder *folder) {
    char *path = path_in(folder);
    struct buffer contents = {0};
    struct properties keys = {0};
    struct err ignored;
    bool ok = file_read_all(path, KIB, &contents, &ignored) &&
              properties_parse(&keys, path, buffer_bytes(&contents), &ignored) &&
              text_equal(properties_get(&keys, "version"), "0");
    const char *text = properties_get(&keys, "broker.epoch");
    int64_t epoch;
    if (!ok || !text || !text_to_i64(text, &epoch))
        epoch = -1;
    properties_free(&keys);
    buffer_free(&contents);
    free(path);
    return epoch;
}

int64_t clean_shutdown_read(const struct data_folders *folders) {
    int64_t agreed = -1;
    for (int i = 0; i < folders->log_dir_count; i++) {
        const struct data_folder *folder = &folders->items[i];
        if (!folder->cluster_id && !folder->has_failed)
            continue;
        int64_t epoch = folder->has_failed ? -1 : read_epoch(folder);
        if (epoch < 0 || (agreed >= 0 && epoch != agreed))
            return -1;
        agreed = epoch;
    }
    return agreed;
}

static bool erase(const struct data_folder *folder, struct err *err) {
    char *path = path_in(folder);
    bool ok = unlink(path) == 0 ? folder_sync(folder->path, err)
                                : errno == ENOENT || fail_errno(err, KAFKA_STORAGE_ERROR,
                                                                "cannot remove %s", path);
    free(path);
    return ok;
}

bool clean_shutdown_erase(struct data_folders *folders, struct err *err) {
    for (int i = 0; i < folders->log_dir_count; i++) {
        struct data_folder *folder = &folders->items[i];
        if (!folder->has_failed && !erase(folder, err) && !data_folder_fail(folders, folder, err))
            return false;
    }
    return true;
}

bool clean_shutdown_write(const struct data_folders *folders, int64_t broker_epoch,
                          struct err *err) {
    char *text = text_printf("version=0\nbroker.epoch=%" PRId64 "\n", broker_epoch);
    bool ok = true;
    for (int i = 0; ok && i < folders->log_dir_count; i++) {
        char *path = path_in(&folders->items[i]);
        ok = file_replace(path, bytes_of_text(text), SYNCED, err);
        free(path);
    }
    free(text);
    return ok;
}
