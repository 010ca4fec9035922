/* log/key_map.h: the latest offset of each key, in bounded memory, for compaction. It holds the
 * keys themselves and not digests of them, so no collision can ever cost a record. A key takes its
 * own size and 24 to 36 bytes. */
#pragma once

#include "base/buffer.h"

/* Set the first two fields and zero the rest. Memory is taken as keys arrive. */
struct key_map {
    size_t max_bytes;
    uint64_t seed;

    struct key_slot *slots;
    size_t slot_count, key_count;
    struct buffer entries;
};

void key_map_free(struct key_map *map);
/* False if the key is new and there is no room. The first key always fits, so that every pass of
 * the cleaner gets somewhere. */
MUST_USE bool key_map_put(struct key_map *map, struct bytes key, int64_t offset);
/* Or -1. */
int64_t key_map_get(const struct key_map *map, struct bytes key);
size_t key_map_size_bytes(const struct key_map *map);
