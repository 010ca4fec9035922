#include "server/storage.h"

#include "os/machine.h"

enum { MAX_RECOVERY_THREADS = 256 };

bool storage_inspect(struct storage *storage, const struct broker_config *config, struct err *err) {
    struct data_folders *folders = storage->data_folders = data_folders_inspect(config, err);
    if (!folders)
        return false;
    for (int i = 0; i < folders->count && !storage->cluster_id; i++)
        storage->cluster_id = folders->items[i].cluster_id;
    int64_t threads = (int64_t)config->num_recovery_threads_per_data_dir * folders->log_dir_count;
    storage->recovery_threads = (int)MIN(threads, MAX_RECOVERY_THREADS);
    storage->clean_epoch = -1;
    return true;
}

bool storage_survey(struct storage *storage, const struct image *image, struct err *err) {
    if (!data_folders_check_cluster(storage->data_folders, image->cluster_id, err))
        return false;
    storage->partition_folders =
        partition_folders_survey(storage->data_folders, image, storage->recovery_threads, err);
    return storage->partition_folders != NULL;
}

bool storage_create(struct storage *storage, struct err *err) {
    return data_folders_create(storage->data_folders, err);
}

bool storage_prepare(struct storage *storage, const char *cluster_id, struct err *err) {
    struct rng rng = machine_rng();
    return data_folders_format(storage->data_folders, cluster_id, &rng, err) &&
           partition_folders_tidy(storage->partition_folders, err);
}

bool storage_begin_run(struct storage *storage, struct err *err) {
    (void)storage, (void)err;
    return true;
}

bool storage_end_run(struct storage *storage, int64_t broker_epoch, bool is_whole,
                     struct err *err) {
    (void)storage, (void)broker_epoch, (void)is_whole, (void)err;
    return true;
}

void storage_close(struct storage *storage) {
    partition_folders_free(storage->partition_folders);
    data_folders_close(storage->data_folders);
    *storage = (struct storage){0};
}
