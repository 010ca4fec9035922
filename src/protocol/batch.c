#include "protocol/batch.h"

#include "protocol/crc.h"

#include <inttypes.h>

enum {
    AT_BASE_OFFSET = 0,
    AT_LENGTH = 8,
    AT_LEADER_EPOCH = 12,
    AT_CRC = 17,
    AT_ATTRIBUTES = 21,
    AT_LAST_OFFSET_DELTA = 23,
    AT_BASE_TIMESTAMP = 27,
    AT_MAX_TIMESTAMP = 35,
    AT_PRODUCER_ID = 43,
    AT_PRODUCER_EPOCH = 51,
    AT_BASE_SEQUENCE = 53,
    AT_RECORD_COUNT = 57,
};

/* Leaves room to add any delta without overflow. */
#define MAX_BASE_OFFSET (INT64_MAX / 2)

bool batch_is_whole(struct bytes bytes) {
    return bytes.size >= BATCH_PREFIX_BYTES &&
           (int64_t)(bytes.size - BATCH_PREFIX_BYTES) >= load_i32(bytes.data + AT_LENGTH);
}

bool batch_parse_header(const uint8_t *header, struct batch *batch, struct err *err) {
    int32_t length = load_i32(header + AT_LENGTH);
    if (length < BATCH_HEADER_BYTES - BATCH_PREFIX_BYTES || length > INT32_MAX - BATCH_PREFIX_BYTES)
        return fail(err, CORRUPT_MESSAGE, "a batch cannot have a length of %d bytes", length);
    if (header[BATCH_MAGIC_POSITION] != BATCH_MAGIC)
        return fail(err, CORRUPT_MESSAGE, "the batch has magic %d, but only magic 2 is supported",
                    header[BATCH_MAGIC_POSITION]);
    *batch = (struct batch){
        .data = header,
        .size_bytes = length + BATCH_PREFIX_BYTES,
        .leader_epoch = load_i32(header + AT_LEADER_EPOCH),
        .base_offset = load_i64(header + AT_BASE_OFFSET),
        .base_timestamp = load_i64(header + AT_BASE_TIMESTAMP),
        .max_timestamp = load_i64(header + AT_MAX_TIMESTAMP),
        .producer_id = load_i64(header + AT_PRODUCER_ID),
        .crc = (uint32_t)load_i32(header + AT_CRC),
        .last_offset_delta = load_i32(header + AT_LAST_OFFSET_DELTA),
        .base_sequence = load_i32(header + AT_BASE_SEQUENCE),
        .record_count = load_i32(header + AT_RECORD_COUNT),
        .producer_epoch = load_i16(header + AT_PRODUCER_EPOCH),
        .attributes = load_i16(header + AT_ATTRIBUTES),
    };
    if (batch->base_offset < 0 || batch->base_offset > MAX_BASE_OFFSET)
        return fail(err, CORRUPT_MESSAGE, "a batch cannot start at offset %" PRId64,
                    batch->base_offset);
    if (batch_codec(batch) > CODEC_ZSTD)
        return fail(err, CORRUPT_MESSAGE, "the batch names codec %d, but the codecs are 0 to %d",
                    batch_codec(batch), CODEC_ZSTD);
    return true;
}

bool batch_parse(struct bytes bytes, struct batch *batch, struct err *err) {
    if (bytes.size < BATCH_HEADER_BYTES)
        return fail(err, CORRUPT_MESSAGE, "%zu bytes are too few for a batch's header of %d",
                    bytes.size, BATCH_HEADER_BYTES);
    if (!batch_parse_header(bytes.data, batch, err))
        return false;
    if ((size_t)batch->size_bytes > bytes.size)
        return fail(err, CORRUPT_MESSAGE, "the batch claims %d bytes, but only %zu are there",
                    batch->size_bytes, bytes.size);
    return true;
}

static uint32_t compute_crc(const struct batch *batch) {
    return crc32c(batch->data + BATCH_CRC_START, (size_t)(batch->size_bytes - BATCH_CRC_START));
}

bool batch_check_crc(const struct batch *batch, struct err *err) {
    uint32_t crc = compute_crc(batch);
    if (crc != batch->crc)
        return fail(err, CORRUPT_MESSAGE, "the batch's CRC is %u, but its bytes give %u",
                    batch->crc, crc);
    return true;
}

void batch_stamp(struct batch *batch, int64_t base_offset, int32_t leader_epoch) {
    uint8_t *header = (uint8_t *)batch->data;
    batch->base_offset = base_offset;
    batch->leader_epoch = leader_epoch;
    store_i64(header + AT_BASE_OFFSET, base_offset);
    store_i32(header + AT_LEADER_EPOCH, leader_epoch);
}

void batch_seal(struct batch *batch) {
    uint8_t *header = (uint8_t *)batch->data;
    batch_stamp(batch, batch->base_offset, batch->leader_epoch);
    store_i32(header + AT_LENGTH, batch->size_bytes - BATCH_PREFIX_BYTES);
    header[BATCH_MAGIC_POSITION] = BATCH_MAGIC;
    store_i16(header + AT_ATTRIBUTES, batch->attributes);
    store_i32(header + AT_LAST_OFFSET_DELTA, batch->last_offset_delta);
    store_i64(header + AT_BASE_TIMESTAMP, batch->base_timestamp);
    store_i64(header + AT_MAX_TIMESTAMP, batch->max_timestamp);
    store_i64(header + AT_PRODUCER_ID, batch->producer_id);
    store_i16(header + AT_PRODUCER_EPOCH, batch->producer_epoch);
    store_i32(header + AT_BASE_SEQUENCE, batch->base_sequence);
    store_i32(header + AT_RECORD_COUNT, batch->record_count);
    batch->crc = compute_crc(batch);
    store_i32(header + AT_CRC, (int32_t)batch->crc);
}
