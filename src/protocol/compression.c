#include "protocol/compression.h"

#include "protocol/wire.h"

#include <libdeflate.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { LARGEST_KEPT_BYTES = 8 * 1024 * 1024, FIRST_GUESS_BYTES = 64 * 1024 };

struct workspace {
    struct buffer plain, scratch;
    int64_t unpacked_bytes;
    struct libdeflate_decompressor *gzip_reader;
    struct libdeflate_compressor *gzip_writer;
    int gzip_level;
    LZ4F_dctx *lz4_reader;
    ZSTD_DCtx *zstd_reader;
    ZSTD_CCtx *zstd_writer;
};

/* An unpacker fills workspace->plain with at most `room` bytes, which that has the capacity for. */
enum unpacked { UNPACKED, NEEDS_ROOM, MALFORMED };

/* gzip */

static enum unpacked gzip_unpack(struct workspace *workspace, struct bytes packed, size_t room) {
    if (!workspace->gzip_reader)
        ASSERT((workspace->gzip_reader = libdeflate_alloc_decompressor()));
    struct buffer *plain = &workspace->plain;
    for (size_t at = 0, read, written; at < packed.size; at += read, plain->size += written) {
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            workspace->gzip_reader, packed.data + at, packed.size - at, plain->data + plain->size,
            room - plain->size, &read, &written);
        if (result != LIBDEFLATE_SUCCESS)
            return result == LIBDEFLATE_INSUFFICIENT_SPACE ? NEEDS_ROOM : MALFORMED;
    }
    return UNPACKED;
}

static void gzip_pack(struct workspace *workspace, int level, struct bytes plain,
                      struct buffer *out) {
    enum { DEFAULT_LEVEL = 6, MAX_LEVEL = 9 };
    level = level <= 0 ? DEFAULT_LEVEL : MIN(level, MAX_LEVEL);
    if (level != workspace->gzip_level) {
        libdeflate_free_compressor(workspace->gzip_writer);
        ASSERT((workspace->gzip_writer = libdeflate_alloc_compressor(level)));
        workspace->gzip_level = level;
    }
    size_t bound = libdeflate_gzip_compress_bound(workspace->gzip_writer, plain.size);
    size_t size = libdeflate_gzip_compress(workspace->gzip_writer, plain.data, plain.size,
                                           buffer_reserve(out, bound), bound);
    ASSERT(size > 0);
    out->size += size;
}

/* snappy: librdkafka sends one raw block. Java sends this header, which ends in two int32 versions,
 * and then blocks, each after its int32 size. */

static const uint8_t java_snappy_header[] = {0x82, 'S', 'N', 'A', 'P', 'P', 'Y', 0,
                                             0,    0,   0,   1,   0,   0,   0,   1};
enum { JAVA_SNAPPY_MAGIC_BYTES = 8, JAVA_SNAPPY_BLOCK_BYTES = 32 * 1024 };

static enum unpacked snappy_unpack_block(struct buffer *plain, struct bytes block, size_t room) {
    enum { BEST_RATIO = 22 }; /* Three bytes copy 64 at most. A length above that is a lie. */
    const char *from = (const char *)block.data;
    size_t size;
    if (snappy_uncompressed_length(from, block.size, &size) != SNAPPY_OK ||
        size > block.size * BEST_RATIO)
        return MALFORMED;
    if (size > room - plain->size)
        return NEEDS_ROOM;
    if (snappy_uncompress(from, block.size, (char *)plain->data + plain->size, &size) != SNAPPY_OK)
        return MALFORMED;
    plain->size += size;
    return UNPACKED;
}

static enum unpacked snappy_unpack(struct workspace *workspace, struct bytes packed, size_t room) {
    struct reader reader = reader_of(packed);
    const uint8_t *header = read_raw(&reader, sizeof(java_snappy_header));
    if (!header || memcmp(header, java_snappy_header, JAVA_SNAPPY_MAGIC_BYTES) != 0)
        return snappy_unpack_block(&workspace->plain, packed, room);
    enum unpacked result = UNPACKED;
    while (result == UNPACKED && reader_left(&reader) > 0) {
        size_t size = (uint32_t)read_i32(&reader);
        struct bytes block = {read_raw(&reader, size), size};
        result = reader.failed ? MALFORMED : snappy_unpack_block(&workspace->plain, block, room);
    }
    return result;
}

static void snappy_pack(struct workspace *workspace, int level, struct bytes plain,
                        struct buffer *out) {
    (void)workspace, (void)level;
    buffer_append(out, java_snappy_header, sizeof(java_snappy_header));
    for (size_t at = 0; at < plain.size; at += JAVA_SNAPPY_BLOCK_BYTES) {
        size_t length = MIN(plain.size - at, JAVA_SNAPPY_BLOCK_BYTES);
        size_t size = snappy_max_compressed_length(length);
        uint8_t *block = buffer_reserve(out, 4 + size);
        ASSERT(snappy_compress((const char *)plain.data + at, length, (char *)block + 4, &size) ==
               SNAPPY_OK);
        store_i32(block, (int32_t)size);
        out->size += 4 + size;
    }
}

/* lz4: one frame of independent blocks, since Java's client can read nothing else. */

static enum unpacked lz4_unpack(struct workspace *workspace, struct bytes packed, size_t room) {
    enum { MAGIC = 0x04224d18, FLAGS_POSITION = 4, FLAG_INDEPENDENT_BLOCKS = 0x20 };
    if (packed.size <= FLAGS_POSITION || load_i32(packed.data) != MAGIC ||
        !(packed.data[FLAGS_POSITION] & FLAG_INDEPENDENT_BLOCKS))
        return MALFORMED;
    if (!workspace->lz4_reader)
        ASSERT(LZ4F_createDecompressionContext(&workspace->lz4_reader, LZ4F_VERSION) == 0);
    size_t read = packed.size, written = room;
    size_t wanted =
        LZ4F_decompress(workspace->lz4_reader, workspace->plain.data, &written, packed.data, &read,
                        &(LZ4F_decompressOptions_t){.stableDst = 1});
    if (wanted == 0) {
        workspace->plain.size = written;
        return read == packed.size ? UNPACKED : MALFORMED;
    }
    /* liblz4 1.9.4's reset forgets the content size of an unfinished frame, and would hold the next
     * frame to it. */
    LZ4F_freeDecompressionContext(workspace->lz4_reader);
    workspace->lz4_reader = NULL;
    return !LZ4F_isError(wanted) && written == room ? NEEDS_ROOM : MALFORMED;
}

static void lz4_pack(struct workspace *workspace, int level, struct bytes plain,
                     struct buffer *out) {
    enum { KAFKA_DEFAULT_LEVEL = 9 }; /* Which in Kafka means the fast compressor. */
    (void)workspace;
    LZ4F_preferences_t preferences = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockIndependent},
        .compressionLevel = level == KAFKA_DEFAULT_LEVEL ? 0 : level,
    };
    size_t bound = LZ4F_compressFrameBound(plain.size, &preferences);
    size_t size =
        LZ4F_compressFrame(buffer_reserve(out, bound), bound, plain.data, plain.size, &preferences);
    ASSERT(!LZ4F_isError(size));
    out->size += size;
}

/* zstd: in one call, which needs no window of the size that a frame asks for. */

/* Java's client reads a stream, and so refuses a window above 128 MiB. Nor does it read the formats
 * from before 1.0, as Debian's library would. */
static bool java_reads_zstd_frame(struct bytes frame) {
    enum { FLAGS_POSITION = 4, FLAG_SINGLE_SEGMENT = 0x20, WINDOW_OF_128_MIB = 17 << 3 };
    uint32_t magic = __builtin_bswap32((uint32_t)load_i32(frame.data));
    if (magic != ZSTD_MAGICNUMBER)
        return (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    return frame.data[FLAGS_POSITION] & FLAG_SINGLE_SEGMENT
               ? ZSTD_getFrameContentSize(frame.data, frame.size) <= 128 * MIB
               : frame.data[FLAGS_POSITION + 1] <= WINDOW_OF_128_MIB;
}

static enum unpacked zstd_unpack(struct workspace *workspace, struct bytes packed, size_t room) {
    for (size_t at = 0, size; at < packed.size; at += size) {
        size = ZSTD_findFrameCompressedSize(packed.data + at, packed.size - at);
        if (ZSTD_isError(size) || !java_reads_zstd_frame((struct bytes){packed.data + at, size}))
            return MALFORMED;
    }
    if (!workspace->zstd_reader)
        ASSERT((workspace->zstd_reader = ZSTD_createDCtx()));
    size_t size = ZSTD_decompressDCtx(workspace->zstd_reader, workspace->plain.data, room,
                                      packed.data, packed.size);
    if (ZSTD_isError(size))
        return ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall ? NEEDS_ROOM : MALFORMED;
    workspace->plain.size = size;
    return UNPACKED;
}

static void zstd_pack(struct workspace *workspace, int level, struct bytes plain,
                      struct buffer *out) {
    if (!workspace->zstd_writer)
        ASSERT((workspace->zstd_writer = ZSTD_createCCtx()));
    size_t bound = ZSTD_compressBound(plain.size);
    size_t size = ZSTD_compressCCtx(workspace->zstd_writer, buffer_reserve(out, bound), bound,
                                    plain.data, plain.size, level);
    ASSERT(!ZSTD_isError(size));
    out->size += size;
}

static const struct {
    const char *name;
    enum unpacked (*unpack)(struct workspace *workspace, struct bytes packed, size_t room);
    void (*pack)(struct workspace *workspace, int level, struct bytes plain, struct buffer *out);
} codecs[] = {
    [CODEC_NONE] = {"none"},
    [CODEC_GZIP] = {"gzip", gzip_unpack, gzip_pack},
    [CODEC_SNAPPY] = {"snappy", snappy_unpack, snappy_pack},
    [CODEC_LZ4] = {"lz4", lz4_unpack, lz4_pack},
    [CODEC_ZSTD] = {"zstd", zstd_unpack, zstd_pack},
};

const char *codec_name(enum codec codec) { return codecs[codec].name; }

struct workspace *workspace_new(void) { return NEW(struct workspace); }

void workspace_free(struct workspace *workspace) {
    if (!workspace)
        return;
    buffer_free(&workspace->plain);
    buffer_free(&workspace->scratch);
    libdeflate_free_decompressor(workspace->gzip_reader);
    libdeflate_free_compressor(workspace->gzip_writer);
    LZ4F_freeDecompressionContext(workspace->lz4_reader);
    ZSTD_freeDCtx(workspace->zstd_reader);
    ZSTD_freeCCtx(workspace->zstd_writer);
    free(workspace);
}

static void empty_buffer(struct buffer *buffer) {
    if (buffer->capacity > LARGEST_KEPT_BYTES)
        buffer_free(buffer);
    buffer->size = 0;
}

void workspace_trim(struct workspace *workspace) {
    empty_buffer(&workspace->plain);
    empty_buffer(&workspace->scratch);
    if (ZSTD_sizeof_CCtx(workspace->zstd_writer) > LARGEST_KEPT_BYTES) {
        ZSTD_freeCCtx(workspace->zstd_writer);
        workspace->zstd_writer = NULL;
    }
}

struct buffer *workspace_scratch(struct workspace *workspace) {
    empty_buffer(&workspace->scratch);
    return &workspace->scratch;
}

int64_t workspace_unpacked_bytes(const struct workspace *workspace) {
    return workspace->unpacked_bytes;
}

/* No size that the input states is believed. The room doubles until the output fits, which at
 * worst doubles the work, and the buffer is usually large enough from the last batch. */
bool compression_unpack(struct workspace *workspace, enum codec codec, struct bytes packed,
                        size_t limit_bytes, struct bytes *plain, struct err *err) {
    if (codec == CODEC_NONE) {
        *plain = packed;
        return true;
    }
    struct buffer *out = &workspace->plain;
    empty_buffer(out);
    size_t guess = MAX(out->capacity, MAX(packed.size * 4, FIRST_GUESS_BYTES));
    enum unpacked result = NEEDS_ROOM;
    size_t room = 0;
    for (; result == NEEDS_ROOM && room < limit_bytes; guess *= 2) {
        room = MIN(guess, limit_bytes);
        if (room > out->capacity)
            buffer_free(out);
        out->size = 0;
        buffer_reserve(out, room);
        result = packed.size > 0 ? codecs[codec].unpack(workspace, packed, room) : MALFORMED;
    }
    workspace->unpacked_bytes += (int64_t)(result == UNPACKED ? out->size : room);
    if (result == UNPACKED) {
        *plain = buffer_bytes(out);
        return true;
    }
    empty_buffer(out);
    if (result == NEEDS_ROOM)
        return fail(err, MESSAGE_TOO_LARGE,
                    "the records decompress to more than the limit of %zu bytes", limit_bytes);
    return fail(err, CORRUPT_MESSAGE, "the records are not valid %s data%s", codec_name(codec),
                codec == CODEC_ZSTD ? " with a window of at most 128 MiB" : "");
}

void compression_pack(struct workspace *workspace, struct compression compression,
                      struct bytes plain, struct buffer *out) {
    if (compression.codec == CODEC_NONE)
        buffer_append(out, plain.data, plain.size);
    else
        codecs[compression.codec].pack(workspace, compression.level, plain, out);
}
