#include "connect/converters/schema_cache.h"

#include "base/shared.h"
#include "connect/converters/json_reader.h"

#define MAX_CACHE_BYTES ((size_t)(32 * MIB))

/* Shared by the cache and the arenas of the records that use it. */
struct cached_schema {
    struct shared shared;
    struct table_entry entry;
    struct arena arena;
    struct bytes text;
    const klamm_schema *schema;
};

static void destroy(void *cached) {
    arena_free(&((struct cached_schema *)cached)->arena);
    free(cached);
}

static klamm_error *parse(struct cached_schema *cached, bool uses_defaults) {
    struct json_parser parser = {0};
    struct json_reader reader = {&cached->arena, uses_defaults};
    const struct json_node *root;
    klamm_error *error = json_parser_run(&parser, cached->text, &cached->arena, &root);
    if (!error)
        error = json_read_schema(&reader, root, &cached->schema);
    json_parser_free(&parser);
    return error;
}

static void drop_oldest(struct schema_cache *cache) {
    struct cached_schema *oldest = TABLE_ITEM(cache->entries.first, struct cached_schema, entry);
    table_remove(&cache->entries, &oldest->entry);
    cache->size_bytes -= oldest->arena.size_bytes;
    if (cache->latest == oldest)
        cache->latest = NULL;
    shared_unref(oldest);
}

static struct cached_schema *find(struct schema_cache *cache, struct bytes text) {
    if (cache->latest && bytes_equal(cache->latest->text, text))
        return cache->latest;
    struct cached_schema *cached =
        TABLE_FIND(&cache->entries, text.data, text.size, struct cached_schema, entry);
    if (cached)
        table_move_last(&cache->entries, &cached->entry);
    return cached;
}

klamm_error *schema_cache_read(struct schema_cache *cache, struct bytes text, struct arena *arena,
                               const klamm_schema **schema) {
    struct cached_schema *cached = find(cache, text);
    if (!cached) {
        cached = NEW(struct cached_schema);
        shared_init(&cached->shared, destroy);
        cached->text = arena_bytes(&cached->arena, text);
        klamm_error *error = parse(cached, cache->uses_defaults);
        if (error) {
            shared_unref(cached);
            return error;
        }
        table_add(&cache->entries, &cached->entry, cached->text.data, cached->text.size);
        cache->size_bytes += cached->arena.size_bytes;
    }
    cache->latest = cached;
    *schema = cached->schema;
    arena_hold(arena, shared_ref(cached));
    while (table_count(&cache->entries) > cache->max_count || cache->size_bytes > MAX_CACHE_BYTES)
        drop_oldest(cache);
    return NULL;
}

struct bytes schema_cache_latest(const struct schema_cache *cache) {
    return cache->latest ? cache->latest->text : NULL_BYTES;
}

void schema_cache_clear(struct schema_cache *cache) {
    while (cache->entries.first)
        drop_oldest(cache);
}
