/* server/data_folders.h: the folders of log.dirs and metadata.log.dir, and whose they are.
 *
 * There is no format step, so identity does its job. Each folder has a file, klamm.properties:
 *
 *     format.version=1    the layout of the folder as a whole
 *     cluster.id=...      as in the metadata journal
 *     node.id=1
 *     directory.id=...    this folder's own, which the broker's registration lists
 *     restored.at.ms=...  if it has been matched with metadata that was restored from a backup
 *
 * Inspecting writes nothing, so that a start-up which is refused leaves everything as it was.
 * A folder that cannot be used has failed, for as long as the node runs.
 * Threads: any, once formatted. */
#pragma once

#include "base/uuid.h"
#include "config/broker_config.h"

#include <stdatomic.h>

struct data_folder {
    const char *path;       /* Absolute. */
    const char *cluster_id; /* NULL while the folder is blank. */
    struct uuid id;
    int64_t restored_at_ms;
    int lock_fd;
    bool is_essential; /* It holds a voter's metadata, or nothing else. */
    atomic_bool has_failed, is_cordoned;
    atomic_bool is_suspect; /* One of its partitions has met a fault. */
    atomic_bool has_room;   /* It has taken a write since a partition of it last failed to open. */
};

struct data_folders {
    struct data_folder *items; /* Those of log.dirs, then metadata.log.dir if it is another. */
    int count, log_dir_count;
    const char *journal_path;
    int32_t node_id;
    struct arena arena;
};

/* Locks the folders that exist, and checks that each is writable, and blank or this node's. Here
 * and below, a fault of a disk fails only its folder, unless that is essential or the last. */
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

/* Gives the folders that failed before their identity was read those of `ids` that no folder has.
 */
void data_folders_presume_ids(struct data_folders *folders, const struct uuid *ids, int32_t count);
/* The place in log.dirs of the folder with that id or that path, or -1. */
int data_folders_find_id(const struct data_folders *folders, struct uuid id);
int data_folders_find_path(const struct data_folders *folders, const char *path);
MUST_USE bool data_folder_note_restore(struct data_folders *folders, struct data_folder *folder,
                                       int64_t restored_at_ms, struct err *err);

/* Marks the folder as failed, and says so, if `err` is a fault of its disk. Returns false if the
 * node cannot go on. */
MUST_USE bool data_folder_fail(struct data_folders *folders, struct data_folder *folder,
                               const struct err *err);
/* Worker. Fails the folder if it has gone, or, when it is suspect, if it cannot be written for any
 * reason but a lack of room. */
void data_folder_check(struct data_folders *folders, struct data_folder *folder);
int data_folders_count_failed(const struct data_folders *folders);
