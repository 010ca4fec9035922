#include "tier/cache.h"

#include "support/test.h"

static void forget(struct cache_entry *entry) { entry->size_bytes = 0; }

static void load(struct cache *cache, struct cache_entry *entries, int number, bool is_live,
                 int64_t now_ms) {
    cache_add(cache, &entries[number], (struct cache_key){.number = number}, 10);
    cache_touch(cache, &entries[number], is_live, now_ms);
}

static bool has(const struct cache *cache, int number) {
    return cache_find(cache, (struct cache_key){.number = number}) != NULL;
}

TEST(cache, spare_entries_go_oldest_first_and_live_ones_stay) {
    struct cache cache = {30, 1, forget};
    struct cache_entry entries[4];
    load(&cache, entries, 0, true, 0);
    load(&cache, entries, 1, false, 1);
    load(&cache, entries, 2, false, 2);
    EXPECT(cache_has_room(&cache, 20, 1, 3) && !cache_has_room(&cache, 10, 2, 3));
    load(&cache, entries, 3, true, 3);
    EXPECT(has(&cache, 0) && !has(&cache, 1) && has(&cache, 2) && cache.size_bytes == 30);
    cache_expire(&cache, 3);
    EXPECT(has(&cache, 3) && cache.size_bytes == 10);
    cache_expire(&cache, INT64_MAX);
    table_clear(&cache.entries);
}

TEST(cache, a_reader_that_has_left_gives_up_its_room_and_one_huge_entry_gets_in) {
    struct cache cache = {10, 1, forget};
    struct cache_entry entries[1];
    load(&cache, entries, 0, true, 0);
    EXPECT(!cache_has_room(&cache, 1, 1, 2999));
    EXPECT(cache_has_room(&cache, 1000, 1, 3000) && !cache_has_room(&cache, 1000, 2, 3000));
    cache_expire(&cache, INT64_MAX);
    table_clear(&cache.entries);
}
