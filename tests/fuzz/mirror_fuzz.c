/* Whatever a mirror's own topics hold, its runs stay in order and its translations within them.
 * An input is a run of records, each of a sync's value and its header's. */
#include "../../plugins/mirror/offset_map.h"
#include "fuzz.h"

enum { VALUE_BYTES = 16, RECORD_BYTES = VALUE_BYTES + 10 };

static const klamm_bytes key = {(const uint8_t *)"\0\1t\0\0\0\0", 7};

void fuzz_seeds(void (*add)(struct bytes seed)) {
    uint8_t seed[MIRROR_MAX_RUNS + 2][RECORD_BYTES];
    for (size_t i = 0; i < COUNT_OF(seed); i++) {
        struct mirror_sync_record out;
        mirror_sync_write((struct mirror_sync){9 + 5 * (int64_t)i, 2 + 3 * (int64_t)i, 2}, "syncs",
                          key, &out);
        memcpy(seed[i], out.value, VALUE_BYTES);
        memcpy(seed[i] + VALUE_BYTES, out.run, sizeof(out.run));
    }
    add((struct bytes){seed[0], sizeof(seed)});
    add((struct bytes){seed[0], 2 * sizeof(seed[0])});
}

static void check(const struct mirror_map *map, const struct mirror_checkpoint *earlier) {
    ASSERT(map->count > 0 && map->count <= MIRROR_MAX_RUNS);
    for (size_t i = 1; i < map->count; i++) {
        const struct mirror_sync *run = &map->runs[i], *before = run - 1;
        ASSERT(before->run_length >= 0 && run->upstream - run->run_length > before->upstream &&
               run->downstream - run->run_length > before->downstream);
    }
    int64_t downstream = mirror_map_translate(map, earlier->upstream, earlier);
    ASSERT(downstream >= MIRROR_UNTRANSLATED &&
           downstream <= map->runs[map->count - 1].downstream + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    klamm_record whole = mirror_record("t", (klamm_bytes){data, size}, (klamm_bytes){data, size});
    klamm_bytes group;
    if (mirror_checkpoint_read_group(&whole, &group))
        ASSERT(group.size < size);
    struct mirror_checkpoint earlier;
    if (!mirror_checkpoint_read(&whole, &earlier))
        earlier = (struct mirror_checkpoint){20, 7};

    klamm_arena *arena = klamm_arena_new();
    struct mirror_map map = {0};
    for (size_t at = 0; at + RECORD_BYTES <= size; at += RECORD_BYTES) {
        struct mirror_sync sync = {0};
        struct mirror_sync_record out;
        mirror_sync_write(sync, "syncs", key, &out);
        memcpy(out.value, data + at, VALUE_BYTES);
        memcpy(out.run, data + at + VALUE_BYTES, sizeof(out.run));
        if (mirror_sync_read(&out.record, &sync)) {
            mirror_map_add(&map, sync, arena);
            check(&map, &earlier);
        }
    }
    klamm_arena_free(arena);
    return 0;
}
