/* protocol/compression.h: Kafka's four codecs, both ways. */
#pragma once

#include "base/buffer.h"
#include "base/err.h"

/* The numbers are those in a batch's attributes. */
enum codec { CODEC_NONE, CODEC_GZIP, CODEC_SNAPPY, CODEC_LZ4, CODEC_ZSTD };

struct compression {
    enum codec codec;
    int32_t level; /* As in compression.CODEC.level; 0 is the codec's default. */
};

/* "none", "gzip", "snappy", "lz4" or "zstd". */
const char *codec_name(enum codec codec);

/* The codecs' state and buffers, made when first needed and reused, so that a batch costs no
 * allocation. What an unusually large batch needed is released at the next use.
 * Threads: one at a time; keep one for each event loop or job. */
struct workspace;
NEVER_NULL struct workspace *workspace_new(void);
/* Takes NULL. */
void workspace_free(struct workspace *workspace);
/* Releases large buffers now, which ends the life of all that was borrowed from the workspace. */
void workspace_trim(struct workspace *workspace);
/* An emptied buffer for the caller, which lasts until the next call of this function. */
NEVER_NULL struct buffer *workspace_scratch(struct workspace *workspace);

/* All that it has decompressed so far, in vain too. */
int64_t workspace_unpacked_bytes(const struct workspace *workspace);

/* `plain` is borrowed from the workspace until its next decompression (from `packed`, for
 * CODEC_NONE). Fails with CORRUPT_MESSAGE, or with MESSAGE_TOO_LARGE beyond the limit. */
MUST_USE bool compression_unpack(struct workspace *workspace, enum codec codec, struct bytes packed,
                                 size_t limit_bytes, struct bytes *plain, struct err *err);
/* Appends to `out` in the framing that Java's client writes. */
void compression_pack(struct workspace *workspace, struct compression compression,
                      struct bytes plain, struct buffer *out);
