/* log/directory.h: the files in a partition's folder. With N an offset in 20 digits:
 *
 *     N.log                    batches from offset N on                    segment.h
 *     N.index, N.timeindex     where to find them                          index.h
 *     N.txnindex               the transactions that they abort, if any    aborts.h
 *     N.snapshot               the producers as of offset N                producers.h
 *     leader-epoch-checkpoint  where each leader epoch starts              epochs.h
 *     partition.metadata       the topic's id                              identity.h
 *     log-start-offset         the first offset that may be read           identity.h
 *     klamm.checkpoint         what is known to be on disk                 checkpoint.h
 *     klamm.gaps               empty; gaps have been copied from a leader  recovery.c
 *     N.cleaned, N.M.swap      compaction's work in progress               swap.h
 *     N.log.TIME.cut           what recovery set aside, for the operator   repair.h
 *     NAME.tmp                 a file about to replace NAME
 *
 * A job pins the folder before it lets go of the partition's mutex. If the topic is then deleted
 * and made again, the job goes on in the old folder and cannot harm the new one. */
#pragma once

#include "os/file.h"

#include <sys/stat.h>

#define LOG_SUFFIX ".log"
#define OFFSET_INDEX_SUFFIX ".index"
#define TIME_INDEX_SUFFIX ".timeindex"
#define TRANSACTION_INDEX_SUFFIX ".txnindex"
#define SNAPSHOT_SUFFIX ".snapshot"
#define TEMPORARY_SUFFIX ".tmp"
#define GAPS_FILE "klamm.gaps"

struct directory {
    const char *path; /* Borrowed. */
    int fd;           /* -1 unless pinned. */
};

struct file_name {
    char text[80];
};

struct file_name file_name_of(int64_t offset, const char *suffix);
/* Returns what follows the offset that a name starts with, or NULL if it starts with none. */
const char *file_name_parse(const char *name, int64_t *offset);

static inline struct directory directory_at(const char *path) {
    return (struct directory){.path = path, .fd = -1};
}

static inline int64_t status_modified_ms(const struct stat *status) {
    return status->st_mtim.tv_sec * SECOND_MS + status->st_mtim.tv_nsec / 1000000;
}

MUST_USE bool directory_pin(struct directory *directory, struct err *err);
/* Takes one that is not pinned. */
void directory_unpin(struct directory *directory);

/* These leave errno set on failure. */
/* Returns -1 on failure. */
MUST_USE int directory_open(const struct directory *directory, const char *name, int flags,
                            struct err *err);
MUST_USE bool directory_stat(const struct directory *directory, const char *name,
                             struct stat *status, struct err *err);
/* Appends the whole file to `out`. */
MUST_USE bool directory_read(const struct directory *directory, const char *name,
                             size_t limit_bytes, struct buffer *out, struct err *err);
/* By way of NAME.tmp. SYNCED syncs the contents; the name is durable after directory_sync(). */
MUST_USE bool directory_replace(const struct directory *directory, const char *name,
                                struct bytes contents, enum durability durability, struct err *err);
MUST_USE bool directory_rename(const struct directory *directory, const char *from, const char *to,
                               struct err *err);
/* A missing file is no failure. */
MUST_USE bool directory_remove(const struct directory *directory, const char *name,
                               struct err *err);
/* The same for what a failed write has left. It keeps errno. */
void directory_discard(const struct directory *directory, const char *name);
/* Whether a file of that size could be written just now. */
MUST_USE bool directory_check_room(const struct directory *directory, int64_t size_bytes,
                                   struct err *err);
MUST_USE bool directory_remove_indexes(const struct directory *directory, int64_t base_offset,
                                       struct err *err);
MUST_USE bool directory_remove_segment(const struct directory *directory, int64_t base_offset,
                                       struct err *err);
MUST_USE bool directory_sync(const struct directory *directory, struct err *err);
/* Puts "PATH/NAME: " before the message and yields false. */
#define directory_blame(directory, name, err) err_prefix(err, "%s/%s", (directory)->path, name)
