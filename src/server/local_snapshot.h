/* server/local_snapshot.h: a recent copy of the committed metadata in each node's metadata folder.
 * It is the newest backup that there is, and shows at start-up if the journal has gone back in
 * time. Threads: the control loop, but where a function says otherwise. */
#pragma once

#include "base/buffer.h"
#include "metadata/image.h"
#include "os/pool.h"

struct local_snapshot;

/* All three are borrowed. */
struct local_snapshot *local_snapshot_new(const char *folder, struct loop *loop, struct pool *pool);
/* Writes the image, or a later one, within a few seconds. The image is copied. */
void local_snapshot_offer(struct local_snapshot *snapshot, const struct image *image);
/* Starts no more work in the pool. */
void local_snapshot_stop(struct local_snapshot *snapshot);
/* Once the pool and the loop have ended: writes what was offered last. Takes NULL. */
void local_snapshot_close(struct local_snapshot *snapshot);

/* From any thread, and it blocks: the last entry in the folder's snapshot, or -1. */
int64_t local_snapshot_read_sequence(const char *folder);
/* From any thread: appends the file of store/backup_file.h for an image. */
void local_snapshot_encode(const struct image *image, struct buffer *out);
