/* server/storage.h: all that a node finds on its disks at start-up, in two steps: first every check
 * that could refuse, with nothing written; then the changes. */
#pragma once

#include "server/partition_folders.h"
#include "store/journal.h"

struct storage {
    struct data_folders *data_folders;
    struct partition_folders *partition_folders;
    struct journal *journal; /* NULL in a new cluster, until it is prepared. */
    struct image image;      /* What the journal holds. */
    int recovery_threads;
};

/* `storage` starts zeroed, and needs closing even after a failure. */
MUST_USE bool storage_inspect(struct storage *storage, const struct broker_config *config,
                              struct err *err);
/* Creates what is missing, founding a cluster if there is none. */
MUST_USE bool storage_prepare(struct storage *storage, struct err *err);
void storage_close(struct storage *storage);
