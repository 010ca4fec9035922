#include "protocol/compression.h"
#include "protocol/crc.h"
#include "support/test.h"

#include <lz4frame.h>

static void free_workspace(void *workspace) { workspace_free(workspace); }

static struct workspace *new_workspace(struct test *t) {
    struct workspace *workspace = workspace_new();
    arena_defer(t->arena, free_workspace, workspace);
    return workspace;
}

/* Random runs of one letter, which every codec shrinks. */
static struct bytes sample(struct test *t, size_t size) {
    uint8_t *data = arena_alloc(t->arena, size + 1);
    for (size_t at = 0; at < size; at += 50)
        memset(data + at, 'a' + (int)rng_below(t->rng, 26), MIN(50, size - at));
    return (struct bytes){data, size};
}

static struct bytes pack(struct test *t, struct compression compression, struct bytes plain) {
    struct buffer out = {0};
    compression_pack(new_workspace(t), compression, plain, &out);
    struct bytes packed = arena_bytes(t->arena, buffer_bytes(&out));
    buffer_free(&out);
    return packed;
}

TEST(crc, matches_the_published_check_value) {
    EXPECT_INT(crc32c("123456789", 9), 0xe3069283);
    EXPECT_INT(crc32c_extend(crc32c("1234", 4), "56789", 5), 0xe3069283);
    EXPECT_INT(crc32c(NULL, 0), 0);
}

TEST(compression, every_codec_reads_what_it_wrote) {
    static const size_t sizes[] = {1, 1000, 65536, 65537, 3000000, 10};
    struct workspace *workspace = new_workspace(t);
    for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct bytes original = sample(t, sizes[i]), plain;
            struct bytes packed = pack(t, (struct compression){codec, (int32_t)i}, original);
            EXPECT_OK(compression_unpack(workspace, codec, packed, 3000000, &plain, t->err));
            EXPECT(bytes_equal(plain, original));
            EXPECT(codec == CODEC_NONE || sizes[i] < 1000 || packed.size < sizes[i] / 2);
        }
}

TEST(compression, output_is_bounded_to_the_byte) {
    struct workspace *workspace = new_workspace(t);
    for (enum codec codec = CODEC_GZIP; codec <= CODEC_ZSTD; codec++) {
        struct bytes packed = pack(t, (struct compression){codec}, sample(t, 500000)), plain;
        EXPECT_ERROR(compression_unpack(workspace, codec, packed, 499999, &plain, t->err),
                     MESSAGE_TOO_LARGE, "limit of 499999 bytes");
        EXPECT_OK(compression_unpack(workspace, codec, packed, 500000, &plain, t->err));
    }
}

TEST(compression, data_that_is_cut_or_has_a_tail_is_corrupt) {
    struct workspace *workspace = new_workspace(t);
    for (enum codec codec = CODEC_GZIP; codec <= CODEC_ZSTD; codec++) {
        struct bytes packed = pack(t, (struct compression){codec}, sample(t, 5000)), plain;
        uint8_t *longer = arena_zeroed(t->arena, packed.size + 1, 1);
        memcpy(longer, packed.data, packed.size);
        for (size_t size = packed.size - 1; size <= packed.size + 1; size += 2)
            EXPECT_ERROR(compression_unpack(workspace, codec, (struct bytes){longer, size}, 1000000,
                                            &plain, t->err),
                         CORRUPT_MESSAGE, codec_name(codec));
    }
}

TEST(compression, snappy_is_read_without_javas_framing_too) {
    struct bytes plain, raw = bytes_of_text("\x05\x10hello");
    EXPECT_OK(compression_unpack(new_workspace(t), CODEC_SNAPPY, raw, 100, &plain, t->err));
    EXPECT(bytes_equal(plain, bytes_of_text("hello")));
    struct bytes lie = bytes_of_text("\xff\xff\xff\x7f\x10hello");
    EXPECT_ERROR(compression_unpack(new_workspace(t), CODEC_SNAPPY, lie, GIB, &plain, t->err),
                 CORRUPT_MESSAGE, "snappy");
}

static struct bytes lz4_frame(struct test *t, struct bytes plain, LZ4F_frameInfo_t frame) {
    LZ4F_preferences_t preferences = {.frameInfo = frame};
    size_t bound = LZ4F_compressFrameBound(plain.size, &preferences);
    uint8_t *data = arena_alloc(t->arena, bound);
    return (struct bytes){data,
                          LZ4F_compressFrame(data, bound, plain.data, plain.size, &preferences)};
}

TEST(compression, lz4_that_java_could_not_read_is_refused) {
    struct bytes plain;
    struct bytes linked = lz4_frame(t, sample(t, 200000), (LZ4F_frameInfo_t){0});
    EXPECT_ERROR(compression_unpack(new_workspace(t), CODEC_LZ4, linked, MIB, &plain, t->err),
                 CORRUPT_MESSAGE, "lz4");
}

TEST(compression, one_clients_bad_lz4_does_not_spoil_the_next) {
    struct workspace *workspace = new_workspace(t);
    struct bytes plain, original = sample(t, 5000);
    struct bytes cut = lz4_frame(
        t, original, (LZ4F_frameInfo_t){.blockMode = LZ4F_blockIndependent, .contentSize = 1});
    cut.size /= 2;
    EXPECT(!compression_unpack(workspace, CODEC_LZ4, cut, MIB, &plain, t->err));
    struct bytes good = pack(t, (struct compression){CODEC_LZ4}, sample(t, 300));
    EXPECT_OK(compression_unpack(workspace, CODEC_LZ4, good, MIB, &plain, t->err));
}
