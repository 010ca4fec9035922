/* controller/restore.h: the metadata with which a cluster goes on from a backup. The brokers' logs
 * have moved on since, so nothing that it says of leaders, epochs and producer ids can be trusted.
 */
#pragma once

#include "base/buffer.h"
#include "metadata/image.h"

/* Appends a snapshot of the restored image, and returns its sequence, which is above any that the
 * lost journal can have reached. Brokers are fenced, in epochs that no run has; no voter is
 * registered; and each partition awaits its replicas' log ends, to elect the longest. */
int64_t restore_write_snapshot(const struct image *backup, int64_t wall_ms, struct buffer *out);
