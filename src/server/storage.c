#include "server/storage.h"

#include "base/logger.h"
#include "os/machine.h"
#include "server/clean_shutdown.h"

enum { MAX_RECOVERY_THREADS = 256 };

static bool check_cluster(const struct storage *storage, const char *found, struct err *err) {
    const char *required = storage->required_cluster_id;
    return !required || !found || strcmp(required, found) == 0 ||
           fail(err, INCONSISTENT_CLUSTER_ID,
                "cluster.id is %s, but this node's data or controllers are those of cluster %s",
                required, found);
}

bool storage_inspect(struct storage *storage, const struct broker_config *config, struct err *err) {
    struct data_folders *folders = storage->data_folders = data_folders_inspect(config, err);
    if (!folders)
        return false;
    for (int i = 0; i < folders->count && !storage->cluster_id; i++)
        storage->cluster_id = folders->items[i].cluster_id;
    int64_t threads = (int64_t)config->num_recovery_threads_per_data_dir * folders->log_dir_count;
    storage->recovery_threads = (int)MIN(threads, MAX_RECOVERY_THREADS);
    storage->clean_epoch = -1;
    storage->required_cluster_id = config->required_cluster_id;
    return check_cluster(storage, storage->cluster_id, err);
}

bool storage_survey(struct storage *storage, const struct image *image, struct err *err) {
    if (!check_cluster(storage, image->cluster_id, err) ||
        !data_folders_check_cluster(storage->data_folders, image->cluster_id, err))
        return false;
    struct data_folders *folders = storage->data_folders;
    const struct broker_state *broker = image_find_broker(image, folders->node_id);
    if (broker)
        data_folders_presume_ids(folders, broker->directories, broker->directory_count);
    int64_t epoch = clean_shutdown_read(folders);
    bool is_at_rest = epoch >= 0;
    storage->partition_folders =
        partition_folders_survey(folders, image, storage->recovery_threads, &is_at_rest, err);
    if (!storage->partition_folders)
        return false;
    if (epoch >= 0 && !is_at_rest)
        LOG_WARN("partitions are missing or have changed since the shutdown, so it does not count "
                 "as clean");
    storage->clean_epoch = is_at_rest ? epoch : -1;
    return true;
}

bool storage_create(struct storage *storage, struct err *err) {
    return data_folders_create(storage->data_folders, err);
}

bool storage_prepare(struct storage *storage, const char *cluster_id, struct err *err) {
    struct rng rng = machine_rng();
    return data_folders_format(storage->data_folders, cluster_id, &rng, err);
}

bool storage_begin_run(struct storage *storage, struct err *err) {
    return clean_shutdown_erase(storage->data_folders, err);
}

bool storage_end_run(struct storage *storage, int64_t broker_epoch, bool is_whole,
                     struct err *err) {
    /* The logs are safe without it; the broker only has to catch up before it may lead. */
    if (is_whole && data_folders_count_failed(storage->data_folders) == 0 &&
        !clean_shutdown_write(storage->data_folders, broker_epoch, err))
        LOG_WARN("cannot record the clean shutdown: %s", err->message);
    return true;
}

void storage_close(struct storage *storage) {
    partition_folders_free(storage->partition_folders);
    data_folders_close(storage->data_folders);
    *storage = (struct storage){0};
}
