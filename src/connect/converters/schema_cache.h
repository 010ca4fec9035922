/* connect/converters/schema_cache.h: the schemas that were last read from JSON, by their texts. */
#pragma once

#include "base/table.h"
#include "connect/data/schema.h"

/* A zeroed one is empty, and keeps nothing. */
struct schema_cache {
    size_t max_count;
    bool uses_defaults;
    struct table entries; /* The least recently used first. */
    struct cached_schema *latest;
    size_t size_bytes;
};

/* The schema lasts as long as the arena does, even if the cache drops it. */
MUST_USE klamm_error *schema_cache_read(struct schema_cache *cache, struct bytes text,
                                        struct arena *arena, const klamm_schema **schema);
/* The text that was last read, and is quickest to read again; or null. */
struct bytes schema_cache_latest(const struct schema_cache *cache);
void schema_cache_clear(struct schema_cache *cache);
