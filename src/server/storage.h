/* server/storage.h: all that a node finds on its disks at start-up. The steps come in the order
 * below, and the first two write nothing, so that a start-up which they refuse leaves everything as
 * it was. A voter whose metadata is not in a file of its own creates its folders before the survey.
 * Threads: one at a time; every step may block. */
#pragma once

#include "server/partition_folders.h"

struct storage {
    struct data_folders *data_folders;
    const char *cluster_id;          /* As the folders have it; NULL if all are blank. */
    const char *required_cluster_id; /* By cluster.id; or NULL. */
    int recovery_threads;

    /* From the survey on. */
    struct partition_folders *partition_folders;
    int64_t clean_epoch; /* The broker epoch of a proven clean shutdown, or -1. */
};

/* `storage` starts zeroed, and needs closing even after a failure. */
MUST_USE bool storage_inspect(struct storage *storage, const struct broker_config *config,
                              struct err *err);
/* Checks the folders against committed metadata. */
MUST_USE bool storage_survey(struct storage *storage, const struct image *image, struct err *err);
/* Creates and locks the folders that are missing. It may be repeated. */
MUST_USE bool storage_create(struct storage *storage, struct err *err);
/* Gives blank folders an identity. It is hosting that acts on the survey. */
MUST_USE bool storage_prepare(struct storage *storage, const char *cluster_id, struct err *err);
/* The broker has registered and is about to open its logs: the proof of a clean shutdown goes. */
MUST_USE bool storage_begin_run(struct storage *storage, struct err *err);
/* Every log that could be has been checkpointed. `is_whole` is false if any was offline. */
MUST_USE bool storage_end_run(struct storage *storage, int64_t broker_epoch, bool is_whole,
                              struct err *err);
void storage_close(struct storage *storage);
