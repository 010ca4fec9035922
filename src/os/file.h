/* os/file.h: whole operations on files and folders, which retry what the kernel did only in part.
 * All may block. Failures are KAFKA_STORAGE_ERROR and leave errno set; those that were given a path
 * name it. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/err.h"

#include <sys/uio.h>

/* open() with O_CLOEXEC; -1 on failure. */
MUST_USE int file_open(const char *path, int flags, struct err *err);
/* Takes -1. */
void file_close(int fd);
bool file_exists(const char *path);
/* Follows links. False for a folder, and for what cannot be examined. */
bool file_is_regular(const char *path);
MUST_USE bool file_size(int fd, int64_t *size, struct err *err);
/* Reaching the end of the file first is a failure. */
MUST_USE bool file_read_at(int fd, int64_t position, void *data, size_t size, struct err *err);
MUST_USE bool file_write_at(int fd, int64_t position, const void *data, size_t size,
                            struct err *err);
/* One after another, and as a rule by one system call. */
MUST_USE bool file_write_pieces_at(int fd, int64_t position, const struct iovec *pieces, int count,
                                   struct err *err);
MUST_USE bool file_sync(int fd, struct err *err);

/* Whether an errno tells of a lack, of room above all, that may pass. */
bool errno_is_shortage(int number);

/* Appends the file to `out`, or fails if it is longer than the limit. */
MUST_USE bool file_read_all(const char *path, size_t limit_bytes, struct buffer *out,
                            struct err *err);
/* The same, but fails with POLICY_VIOLATION unless it is within one of the folders. */
MUST_USE bool file_read_all_within(const char *const *folders, size_t folder_count,
                                   const char *path, size_t limit_bytes, struct buffer *out,
                                   struct err *err);

enum durability { UNSYNCED, SYNCED };
/* Writes PATH.tmp and renames it, so that a reader sees the old contents or the new. Only SYNCED
 * extends that promise to a loss of power. */
MUST_USE bool file_replace(const char *path, struct bytes contents, enum durability durability,
                           struct err *err);

/* Creates the folder and any missing above it, durably. */
MUST_USE bool folder_create(const char *path, struct err *err);
MUST_USE bool folder_sync(const char *path, struct err *err);
/* Makes durable the creation, renaming or removal of `path`. */
MUST_USE bool folder_sync_parent(const char *path, struct err *err);
/* Removes the folder and all in it, following no links. One that is missing is no failure. */
MUST_USE bool folder_remove(const char *path, struct err *err);

struct folder_listing {
    const char **names; /* Sorted, without "." and "..". */
    size_t count;
};
MUST_USE bool folder_list(const char *path, struct arena *arena, struct folder_listing *listing,
                          struct err *err);
