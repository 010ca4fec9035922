#include "tier/cache.h"

enum { LIVE_MS = 3000 };

static struct cache_entry *oldest(const struct list *list) {
    return LIST_FIRST_ITEM(list, struct cache_entry, link);
}

static void unlink_entry(struct cache *cache, struct cache_entry *entry) {
    if (!entry->is_loading)
        list_remove(entry->is_live ? &cache->live : &cache->spare, &entry->link);
    cache->live_bytes -= entry->is_live ? entry->size_bytes : 0;
}

struct cache_entry *cache_find(const struct cache *cache, struct cache_key key) {
    return TABLE_FIND(&cache->entries, &key, sizeof(key), struct cache_entry, entry);
}

void cache_touch(struct cache *cache, struct cache_entry *entry, bool is_live, int64_t now_ms) {
    unlink_entry(cache, entry);
    entry->is_loading = false;
    entry->is_live = is_live;
    entry->used_ms = now_ms;
    list_append(is_live ? &cache->live : &cache->spare, &entry->link);
    cache->live_bytes += is_live ? entry->size_bytes : 0;
}

bool cache_has_room(struct cache *cache, int64_t size_bytes, int divisor, int64_t now_ms) {
    for (struct cache_entry *entry;
         (entry = oldest(&cache->live)) && now_ms - entry->used_ms >= LIVE_MS;)
        cache_touch(cache, entry, false, now_ms);
    /* One batch may be larger than the whole cache. */
    return (cache->live_bytes == 0 && divisor == 1) ||
           cache->live_bytes + MAX(size_bytes, cache->least_entry_bytes) <=
               cache->capacity_bytes / divisor;
}

void cache_resize(struct cache *cache, struct cache_entry *entry, int64_t size_bytes) {
    ASSERT(entry->is_loading);
    int64_t growth_bytes = MAX(size_bytes, cache->least_entry_bytes) - entry->size_bytes;
    entry->size_bytes += growth_bytes;
    cache->live_bytes += growth_bytes;
    cache->size_bytes += growth_bytes;
    while (cache->size_bytes > cache->capacity_bytes && oldest(&cache->spare))
        cache_remove(cache, oldest(&cache->spare));
}

void cache_add(struct cache *cache, struct cache_entry *entry, struct cache_key key,
               int64_t size_bytes) {
    *entry = (struct cache_entry){.key = key, .is_loading = true, .is_live = true};
    table_add(&cache->entries, &entry->entry, &entry->key, sizeof(key));
    cache_resize(cache, entry, size_bytes);
}

void cache_remove(struct cache *cache, struct cache_entry *entry) {
    unlink_entry(cache, entry);
    cache->size_bytes -= entry->size_bytes;
    table_remove(&cache->entries, &entry->entry);
    cache->free_entry(entry);
}

void cache_expire(struct cache *cache, int64_t used_before_ms) {
    struct list *lists[] = {&cache->live, &cache->spare};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        while (oldest(lists[i]) && oldest(lists[i])->used_ms < used_before_ms)
            cache_remove(cache, oldest(lists[i]));
    }
}
