/* protocol/record_decode.h: decodes one record. It is in a header so that produce validation, which
 * runs it for every record that the broker receives, inlines it and keeps the fields in registers.
 * Other callers want record.h. */
#pragma once

#include "protocol/record.h"

#define RECORD_INLINE __attribute__((always_inline)) static inline

/* Each of these moves `*next` past what it read, and is false if that would pass `end`. */

/* Lengths and deltas nearly always take one byte or two. */
RECORD_INLINE bool decode_varint(const uint8_t **next, const uint8_t *end, int max_bytes,
                                 int64_t *value) {
    const uint8_t *from = *next;
    if (UNLIKELY(from == end))
        return false;
    uint64_t zigzag = from[0];
    if (zigzag < 0x80) {
        *next = from + 1;
    } else if (from + 1 < end && from[1] < 0x80) {
        zigzag += ((uint64_t)from[1] << 7) - 0x80;
        *next = from + 2;
    } else {
        struct reader reader = {.next = from, .end = end};
        zigzag = read_groups_of_seven(&reader, max_bytes);
        if (reader.failed)
            return false;
        *next = reader.next;
    }
    *value = (int64_t)((zigzag >> 1) ^ (0 - (zigzag & 1)));
    return true;
}

RECORD_INLINE bool decode_sized(const uint8_t **next, const uint8_t *end, struct bytes *bytes) {
    int64_t size;
    if (UNLIKELY(!decode_varint(next, end, 5, &size)))
        return false;
    if (size == -1) {
        *bytes = NULL_BYTES;
        return true;
    }
    if (UNLIKELY((uint64_t)size > (uint64_t)(end - *next)))
        return false;
    *bytes = (struct bytes){*next, (size_t)size};
    *next += size;
    return true;
}

RECORD_INLINE bool decode_header(const uint8_t **next, const uint8_t *end,
                                 struct record_header *header) {
    return decode_sized(next, end, &header->key) && header->key.data &&
           decode_sized(next, end, &header->value);
}

/* Leaves deltas in the record's offset and timestamp. */
RECORD_INLINE bool decode_record(const uint8_t **next, const uint8_t *batch_end,
                                 struct record *record) {
    struct bytes body;
    if (UNLIKELY(!decode_sized(next, batch_end, &body) || body.size == 0))
        return false;
    const uint8_t *at = body.data + 1, *end = body.data + body.size;
    int64_t header_count;
    if (UNLIKELY(!decode_varint(&at, end, 10, &record->timestamp) ||
                 !decode_varint(&at, end, 5, &record->offset) ||
                 !decode_sized(&at, end, &record->key) || !decode_sized(&at, end, &record->value) ||
                 !decode_varint(&at, end, 5, &header_count)))
        return false;
    record->header_count = (int32_t)header_count;
    record->headers = (struct bytes){at, (size_t)(end - at)};
    for (struct record_header header; header_count > 0; header_count--)
        if (!decode_header(&at, end, &header))
            return false;
    return at == end && header_count == 0;
}

/* Timestamps are the client's to choose, and wrap as they do in Java. */
static inline int64_t timestamp_add(int64_t base, int64_t delta) {
    return (int64_t)((uint64_t)base + (uint64_t)delta);
}
