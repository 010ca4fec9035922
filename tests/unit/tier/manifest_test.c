#include "tier/manifest.h"

#include "support/test.h"

static const struct remote_partition partition = {"orders", {{1}}, 3};
static const struct uuid segment_id = {{2}};

/* As stored. Every later release must read it. */
static const char version_1[] =
    "{\"version\":1,\"topic\":\"orders\",\"topic_id\":\"AQAAAAAAAAAAAAAAAAAAAA\",\"partition\":3,"
    "\"segment_id\":\"AgAAAAAAAAAAAAAAAAAAAA\",\"start_offset\":10,\"end_offset\":29,\"max_"
    "timestamp\":1700000000000,\"size_bytes\":300,\"snapshot_bytes\":56,\"epochs\":[[0,0],[1,5],[4,"
    "25]],\"chunks\":[[100,20,1600000000000,7],[200,30,1700000000000,4000000000]],\"crc32c\":"
    "507639362}\n";

static struct manifest *parse(struct test *t, struct bytes text, struct remote_partition of) {
    struct manifest *manifest = manifest_parse(text, of, segment_id, t->err);
    if (manifest)
        arena_hold(t->arena, manifest);
    return manifest;
}

TEST(manifest, version_1_is_read_and_written_alike) {
    const struct manifest *manifest = parse(t, bytes_of_text(version_1), partition);
    EXPECT_OK(manifest);
    EXPECT(manifest->start_offset == 10 && manifest->end_offset == 29 &&
           manifest->snapshot_bytes == 56);
    EXPECT_INT(manifest_find_chunk(manifest, 19), 0);
    EXPECT_INT(manifest->chunks.items[manifest_find_chunk(manifest, 20)].position, 100);
    const struct remote_segment *segment = manifest_describe(manifest);
    arena_hold(t->arena, segment);
    EXPECT(segment->epoch_count == 2 && segment->epochs[0].leader_epoch == 1 &&
           segment->epochs[0].start_offset == 10);
    struct buffer text = {0};
    manifest_format(manifest, partition, &text);
    EXPECT_TEXT(buffer_text(&text), version_1);
    buffer_free(&text);
}

TEST(manifest, only_aborts_call_for_version_2) {
    struct manifest *manifest = parse(t, bytes_of_text(version_1), partition);
    EXPECT_OK(manifest);
    const struct remote_segment *segment = manifest_describe(manifest);
    arena_hold(t->arena, segment);
    EXPECT(segment->lacks_aborts);
    manifest->abort_count = 5;
    manifest->chunks.items[0].abort_count = 2;
    manifest->chunks.items[1].abort_count = 3;
    manifest->chunks.items[1].aborts_crc = UINT32_MAX;
    struct buffer text = {0};
    manifest_format(manifest, partition, &text);
    const char *stored = arena_text(t->arena, buffer_text(&text));
    buffer_free(&text);
    EXPECT_CONTAINS(stored, "{\"version\":2,");
    EXPECT_CONTAINS(
        stored, "[[100,20,1600000000000,7,2,0],[200,30,1700000000000,4000000000,3,4294967295]]");
    EXPECT_OK(manifest = parse(t, bytes_of_text(stored), partition));
    const struct chunk *chunk = &manifest->chunks.items[1];
    EXPECT(chunk->first_abort == 2 && chunk->abort_count == 3 && chunk->aborts_crc == UINT32_MAX);
    arena_hold(t->arena, segment = manifest_describe(manifest));
    EXPECT(!segment->lacks_aborts);
}

TEST(manifest, any_changed_byte_or_another_partition_is_refused) {
    uint8_t *text = arena_copy(t->arena, version_1, sizeof(version_1));
    for (size_t i = 0; i < strlen(version_1); i++) {
        text[i] ^= 1;
        EXPECT_ERROR(parse(t, (struct bytes){text, strlen(version_1)}, partition), CORRUPT_MESSAGE,
                     "checksum");
        text[i] ^= 1;
    }
    EXPECT_ERROR(parse(t, bytes_of_text(version_1), (struct remote_partition){"orders", {{1}}, 4}),
                 CORRUPT_MESSAGE, "another segment's");
}

TEST(manifest, only_a_segments_own_keys_are_recognised) {
    const char *key = arena_text(t->arena, segment_key(partition, 10, segment_id, LOG_OBJECT).text);
    EXPECT_TEXT(key,
                "AQAAAAAAAAAAAAAAAAAAAA/orders-3/00000000000000000010-AgAAAAAAAAAAAAAAAAAAAA.log");
    struct uuid id;
    EXPECT_TEXT(segment_key_parse(partition, key, &id), LOG_OBJECT);
    EXPECT(uuid_equal(id, segment_id));
    EXPECT(!segment_key_parse(partition, arena_printf(t->arena, "%s.bak", key), &id));
    for (int length = 0; key[length]; length++)
        EXPECT(!segment_key_parse(partition, arena_printf(t->arena, "%.*s", length, key), &id));
}
