/* server/data_folders.h: the folders of log.dirs and metadata.log.dir, and whose they are.
 *
 * There is no format step, so identity does its job. Each folder has a file, klamm.properties:
 *
 *     format.version=1    the layout of the folder as a whole
 *     cluster.id=...      as in the metadata journal
 *     node.id=1
 *     directory.id=...    this folder's own, which the broker's registration lists
 *
 * Inspecting writes nothing, so that a start-up which is refused leaves everything as it was.
 * Threads: any, once formatted. */
#pragma once

#include "base/uuid.h"
#include "config/broker_config.h"

struct data_folder {
    const char *path;       /* Absolute. */
    const char *cluster_id; /* NULL while the folder is blank. */
    struct uuid id;
    int lock_fd;
};

struct data_folders {
    struct data_folder *items; /* Those of log.dirs, then metadata.log.dir if it is another. */
    int count, log_dir_count;
    const char *journal_path;
    int32_t node_id;
    struct arena arena;
};

/* Locks the folders that exist, and checks that each is writable, and blank or this node's. */
MUST_USE struct data_folders *data_folders_inspect(const struct broker_config *config,
                                                   struct err *err);
/* Takes NULL. */
void data_folders_close(struct data_folders *folders);

/* Checks the folders against the journal's cluster id, which is NULL if there is no journal. */
MUST_USE bool data_folders_check_cluster(const struct data_folders *folders, const char *cluster_id,
                                         struct err *err);
/* Creates and locks those that are missing. */
MUST_USE bool data_folders_create(struct data_folders *folders, struct err *err);
/* Gives the blank ones an identity. The journal comes first, so that an identity implies one. */
MUST_USE bool data_folders_format(struct data_folders *folders, const char *cluster_id,
                                  struct rng *rng, struct err *err);
