/* tier/cache.h: entries within a budget of bytes. Those that are being loaded or read are live, and
 * are never evicted, so that more readers than there is room for take turns instead of spoiling one
 * another's work. The rest are spare, and go oldest first. A zeroed cache needs only its first
 * three members set. Pure. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "base/uuid.h"

struct cache_key {
    struct uuid segment_id;
    int64_t number;
};

struct cache_entry {
    struct table_entry entry;
    struct link link;
    struct cache_key key;
    int64_t size_bytes, used_ms;
    bool is_loading, is_live;
};

struct cache {
    int64_t capacity_bytes;
    int64_t least_entry_bytes; /* What a smaller one is charged, which bounds their count. */
    void (*free_entry)(struct cache_entry *entry);
    struct table entries;
    struct list live, spare; /* By last use. One that is loading is in neither. */
    int64_t live_bytes, size_bytes;
};

struct cache_entry *cache_find(const struct cache *cache, struct cache_key key);
/* Whether the live ones, with one more of that size, would take at most `1 / divisor` of it. */
bool cache_has_room(struct cache *cache, int64_t size_bytes, int divisor, int64_t now_ms);
/* Adds one that is loading, and evicts spare ones to make room. */
void cache_add(struct cache *cache, struct cache_entry *entry, struct cache_key key,
               int64_t size_bytes);
/* It has been loaded or used. One that stays live for long without another use becomes spare. */
void cache_touch(struct cache *cache, struct cache_entry *entry, bool is_live, int64_t now_ms);
/* For one that is loading, once its size is known. */
void cache_resize(struct cache *cache, struct cache_entry *entry, int64_t size_bytes);
void cache_remove(struct cache *cache, struct cache_entry *entry);
/* Removes all that were last used before then, and are not loading. */
void cache_expire(struct cache *cache, int64_t used_before_ms);
