#include "server/storage.h"

#include "base/logger.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "os/machine.h"

enum { MAX_RECOVERY_THREADS = 256 };

static bool replay_entry(void *context, int64_t sequence, struct bytes records, struct err *err) {
    struct image *image = context;
    image->sequence = sequence;
    return image_replay(image, records, err);
}

static bool load_journal(struct storage *storage, struct err *err) {
    storage->journal =
        journal_open(storage->data_folders->journal_path, replay_entry, &storage->image, err);
    return storage->journal != NULL;
}

bool storage_inspect(struct storage *storage, const struct broker_config *config, struct err *err) {
    struct data_folders *folders = storage->data_folders = data_folders_inspect(config, err);
    if (!folders || (journal_exists(folders->journal_path) && !load_journal(storage, err)) ||
        !data_folders_check_cluster(folders, storage->journal ? storage->image.cluster_id : NULL,
                                    err))
        return false;
    int64_t threads = (int64_t)config->num_recovery_threads_per_data_dir * folders->log_dir_count;
    storage->recovery_threads = (int)MIN(threads, MAX_RECOVERY_THREADS);
    storage->partition_folders =
        partition_folders_survey(folders, &storage->image, storage->recovery_threads, err);
    return storage->partition_folders != NULL;
}

static bool found_cluster(struct storage *storage, struct rng *rng, struct err *err) {
    struct uuid_text id = uuid_format(uuid_random(rng));
    struct buffer records = {0};
    WRITE_RECORD(&records, cluster_record, .cluster_id = id.text);
    bool ok = journal_create(storage->data_folders->journal_path, buffer_bytes(&records), err) &&
              load_journal(storage, err);
    buffer_free(&records);
    if (ok)
        LOG_INFO("founded the cluster %s in %s", id.text, storage->data_folders->items[0].path);
    return ok;
}

bool storage_prepare(struct storage *storage, struct err *err) {
    struct rng rng = machine_rng();
    return data_folders_create(storage->data_folders, err) &&
           (storage->journal || found_cluster(storage, &rng, err)) &&
           data_folders_format(storage->data_folders, storage->image.cluster_id, &rng, err) &&
           partition_folders_tidy(storage->partition_folders, err);
}

void storage_close(struct storage *storage) {
    partition_folders_free(storage->partition_folders);
    journal_close(storage->journal);
    image_free(&storage->image);
    data_folders_close(storage->data_folders);
    *storage = (struct storage){0};
}
