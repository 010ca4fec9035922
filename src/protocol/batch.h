/* protocol/batch.h: the header of a record batch, the unit that is sent, stored and fetched.
 * All numbers are big-endian. Only magic 2 exists in Kafka 4.
 *
 *      0  base offset        int64       27  base timestamp   int64
 *      8  length of the rest int32       35  max timestamp    int64
 *     12  leader epoch       int32       43  producer id      int64
 *     16  magic              int8        51  producer epoch   int16
 *     17  CRC-32C from 21 on uint32      53  base sequence    int32
 *     21  attributes         int16       57  record count     int32
 *     23  last offset delta  int32       61  the records, compressed as a whole (record.h)
 */
#pragma once

#include "protocol/compression.h"

enum {
    BATCH_PREFIX_BYTES = 12, /* What the length leaves out. */
    BATCH_MAGIC_POSITION = 16,
    BATCH_MAGIC = 2,
    BATCH_CRC_START = 21,
    BATCH_HEADER_BYTES = 61,
    /* The most that one batch's records may take once decompressed. */
    BATCH_MAX_PLAIN_BYTES = 256 * 1024 * 1024,
};

enum batch_attribute {
    BATCH_CODEC_MASK = 0x07,
    BATCH_LOG_APPEND_TIME = 0x08, /* Every record's timestamp is the batch's max timestamp. */
    BATCH_TRANSACTIONAL = 0x10,
    BATCH_CONTROL = 0x20,
    BATCH_DELETE_HORIZON = 0x40, /* The base timestamp says when tombstones may go (KIP-534). */
};

enum { NO_TIMESTAMP = -1, NO_PRODUCER_ID = -1, NO_SEQUENCE = -1, NO_EPOCH = -1 };

/* A decoded header, beside the borrowed bytes that it came from. */
struct batch {
    const uint8_t *data;
    int32_t size_bytes; /* Header included. */
    int32_t leader_epoch;
    int64_t base_offset;
    int64_t base_timestamp, max_timestamp;
    int64_t producer_id;
    uint32_t crc;
    int32_t last_offset_delta;
    int32_t base_sequence;
    int32_t record_count; /* After compaction, fewer than the offsets that the batch spans. */
    int16_t producer_epoch;
    int16_t attributes;
};

/* Whether `bytes` starts with as many bytes as its first batch claims. A fetch may end with a part
 * of a batch, which is not an error. */
bool batch_is_whole(struct bytes bytes);
/* Decodes the first batch of `bytes`; the next starts `size_bytes` further on. Fails with
 * CORRUPT_MESSAGE if it is cut short or its header is impossible. Does not check the CRC. */
MUST_USE bool batch_parse(struct bytes bytes, struct batch *batch, struct err *err);
/* The same from BATCH_HEADER_BYTES alone, with no word on whether the rest is there. */
MUST_USE bool batch_parse_header(const uint8_t *header, struct batch *batch, struct err *err);
/* Fails with CORRUPT_MESSAGE. */
MUST_USE bool batch_check_crc(const struct batch *batch, struct err *err);

/* These two write to the batch's bytes, which must be the caller's to change. */
/* Sets the fields that the CRC leaves out. */
void batch_stamp(struct batch *batch, int64_t base_offset, int32_t leader_epoch);
/* Writes every field of the struct to the header, with a new CRC. */
void batch_seal(struct batch *batch);

static inline enum codec batch_codec(const struct batch *batch) {
    return (enum codec)(batch->attributes & BATCH_CODEC_MASK);
}

static inline bool batch_has(const struct batch *batch, enum batch_attribute attribute) {
    return (batch->attributes & (int)attribute) != 0;
}

static inline int64_t batch_last_offset(const struct batch *batch) {
    return batch->base_offset + batch->last_offset_delta;
}

/* After INT32_MAX comes 0. */
static inline int32_t sequence_add(int32_t sequence, int32_t count) {
    return (int32_t)(((uint32_t)sequence + (uint32_t)count) & INT32_MAX);
}

static inline int32_t batch_last_sequence(const struct batch *batch) {
    return batch->base_sequence < 0 ? NO_SEQUENCE
                                    : sequence_add(batch->base_sequence, batch->last_offset_delta);
}

static inline struct bytes batch_bytes(const struct batch *batch) {
    return (struct bytes){batch->data, (size_t)batch->size_bytes};
}

/* What follows the header, still compressed. */
static inline struct bytes batch_payload(const struct batch *batch) {
    return (struct bytes){batch->data + BATCH_HEADER_BYTES,
                          (size_t)(batch->size_bytes - BATCH_HEADER_BYTES)};
}
