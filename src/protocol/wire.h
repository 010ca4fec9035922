/* protocol/wire.h: Kafka's primitive types, read from bytes and appended to a buffer. */
#pragma once

#include "base/buffer.h"

/* Reading past the end, or a malformed varint, yields zero and sets `failed`, which stays set. So a
 * run of reads needs one check, made before their results are trusted. */
struct reader {
    const uint8_t *next, *end;
    bool failed;
};

static inline struct reader reader_of(struct bytes bytes) {
    const uint8_t *start = bytes.data ? bytes.data : EMPTY_BYTES.data;
    return (struct reader){.next = start, .end = start + bytes.size};
}

static inline size_t reader_left(const struct reader *reader) {
    return (size_t)(reader->end - reader->next);
}

static inline void reader_fail(struct reader *reader) {
    reader->failed = true;
    reader->next = reader->end;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *read_raw(struct reader *reader, size_t size) {
    if (UNLIKELY(size > reader_left(reader))) {
        reader_fail(reader);
        return NULL;
    }
    reader->next += size;
    return reader->next - size;
}

static inline int8_t read_i8(struct reader *reader) {
    const uint8_t *from = read_raw(reader, 1);
    return (int8_t)(from ? *from : 0);
}

static inline int16_t read_i16(struct reader *reader) {
    const uint8_t *from = read_raw(reader, 2);
    return (int16_t)(from ? load_i16(from) : 0);
}

static inline int32_t read_i32(struct reader *reader) {
    const uint8_t *from = read_raw(reader, 4);
    return from ? load_i32(from) : 0;
}

static inline int64_t read_i64(struct reader *reader) {
    const uint8_t *from = read_raw(reader, 8);
    return from ? load_i64(from) : 0;
}

/* Seven bits a byte, lowest first, in at most `max_bytes`. */
static inline uint64_t read_groups_of_seven(struct reader *reader, int max_bytes) {
    uint64_t value = 0;
    for (int i = 0; i < max_bytes && reader->next < reader->end; i++) {
        uint8_t byte = *reader->next++;
        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80)
            return value;
    }
    reader_fail(reader);
    return 0;
}

static inline uint32_t read_uvarint(struct reader *reader) {
    return (uint32_t)read_groups_of_seven(reader, 5);
}

/* The signed, zigzag kinds, which only records use. */
static inline int32_t read_varint(struct reader *reader) {
    uint32_t zigzag = read_uvarint(reader);
    return (int32_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

static inline int64_t read_varlong(struct reader *reader) {
    uint64_t zigzag = read_groups_of_seven(reader, 10);
    return (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

static inline void write_i8(struct buffer *out, int8_t value) {
    *buffer_extend(out, 1) = (uint8_t)value;
}

static inline void write_i16(struct buffer *out, int16_t value) {
    store_i16(buffer_extend(out, 2), value);
}

static inline void write_i32(struct buffer *out, int32_t value) {
    store_i32(buffer_extend(out, 4), value);
}

static inline void write_i64(struct buffer *out, int64_t value) {
    store_i64(buffer_extend(out, 8), value);
}

static inline void write_uvarint(struct buffer *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *buffer_extend(out, 1) = (uint8_t)(value | 0x80);
    *buffer_extend(out, 1) = (uint8_t)value;
}

/* For varints and varlongs alike: they differ only in range. */
static inline void write_varint(struct buffer *out, int64_t value) {
    write_uvarint(out, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}
