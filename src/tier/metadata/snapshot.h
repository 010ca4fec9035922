/* tier/metadata/snapshot.h: an inventory in a local file. It is only a cache of the topic. */
#pragma once

#include "tier/metadata/inventory.h"

#define SNAPSHOT_FILE_NAME "remote-log-metadata.snapshot"

/* Replaces the file at one stroke, durably. */
MUST_USE bool inventory_save(const struct inventory *inventory, const char *path, struct err *err);
/* Fails for a file that is damaged, of a later version, or of another number of shards. */
MUST_USE struct inventory *inventory_load(const char *path, int32_t shard_count, struct err *err);
