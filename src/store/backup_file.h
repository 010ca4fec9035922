/* store/backup_file.h: a cluster's metadata as one file: a backup, or a node's own snapshot.
 * Numbers are big-endian.
 *
 *      0  "KLAMMBAK"
 *      8  format version (1)                        int32
 *     12  CRC-32C of all that follows               uint32
 *     16  the last journal entry that it includes   int64
 *     24  when it was taken, in ms since 1970       int64
 *     32  the image's restored_at_ms                int64
 *     40  the records of a snapshot (metadata/record.h), to the end
 */
#pragma once

#include "base/buffer.h"
#include "base/err.h"

/* In the metadata folder. */
#define LOCAL_SNAPSHOT_NAME "snapshot"

struct backup {
    int64_t sequence, taken_at_ms, restored_at_ms;
    struct bytes records;
};

void backup_file_encode(const struct backup *backup, struct buffer *out);
/* The records borrow from the file. Fails with CORRUPT_MESSAGE or UNSUPPORTED_VERSION. */
MUST_USE bool backup_file_decode(struct bytes file, struct backup *backup, struct err *err);
/* The records borrow from `file`, which starts empty and needs freeing even after a failure. */
MUST_USE bool backup_file_read(const char *path, struct buffer *file, struct backup *backup,
                               struct err *err);
/* Durably, and in one step. It replaces only an empty file or another backup. */
MUST_USE bool backup_file_write(const char *path, struct bytes file, struct err *err);
