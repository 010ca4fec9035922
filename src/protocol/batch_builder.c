#include "protocol/batch_builder.h"

static size_t varint_size(int64_t value) {
    uint64_t zigzag = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    return (size_t)(63 - __builtin_clzll(zigzag | 1)) / 7 + 1;
}

static int64_t length_of(struct bytes bytes) { return bytes.data ? (int64_t)bytes.size : -1; }

static void write_sized(struct buffer *out, struct bytes bytes) {
    write_varint(out, length_of(bytes));
    buffer_append(out, bytes.data, bytes.size);
}

/* The first record sets the base timestamp, unless a delete horizon has taken its place. */
static int64_t base_timestamp_for(const struct batch *header, const struct record *record) {
    return header->record_count > 0 || batch_has(header, BATCH_DELETE_HORIZON)
               ? header->base_timestamp
               : record->timestamp;
}

static int64_t timestamp_delta(const struct batch *header, const struct record *record) {
    return (int64_t)((uint64_t)record->timestamp - (uint64_t)base_timestamp_for(header, record));
}

static size_t body_size(const struct batch *header, const struct record *record,
                        int64_t offset_delta) {
    return 1 + varint_size(timestamp_delta(header, record)) + varint_size(offset_delta) +
           varint_size(length_of(record->key)) + record->key.size +
           varint_size(length_of(record->value)) + record->value.size +
           varint_size(record->header_count) + record->headers.size;
}

static void write_record(struct batch_builder *builder, const struct record *record,
                         int64_t offset_delta) {
    struct batch *header = &builder->header;
    struct buffer *out = builder->out;
    write_varint(out, (int64_t)body_size(header, record, offset_delta));
    write_i8(out, 0);
    write_varint(out, timestamp_delta(header, record));
    write_varint(out, offset_delta);
    write_sized(out, record->key);
    write_sized(out, record->value);
    write_varint(out, record->header_count);
    buffer_append(out, record->headers.data, record->headers.size);
    header->base_timestamp = base_timestamp_for(header, record);
    if (header->record_count == 0 || record->timestamp > header->max_timestamp)
        header->max_timestamp = record->timestamp;
    header->record_count++;
}

void batch_builder_start(struct batch_builder *builder, struct buffer *out) {
    *builder = (struct batch_builder){
        .out = out,
        .start = out->size,
        .header = {.leader_epoch = NO_EPOCH,
                   .base_timestamp = NO_TIMESTAMP,
                   .max_timestamp = NO_TIMESTAMP,
                   .producer_id = NO_PRODUCER_ID,
                   .producer_epoch = NO_EPOCH,
                   .base_sequence = NO_SEQUENCE},
    };
    buffer_extend(out, BATCH_HEADER_BYTES);
}

void batch_builder_add(struct batch_builder *builder, const struct record *record) {
    builder->header.last_offset_delta = builder->header.record_count;
    write_record(builder, record, builder->header.last_offset_delta);
}

size_t batch_builder_size(const struct batch_builder *builder) {
    return builder->out->size - builder->start;
}

size_t batch_builder_size_with(const struct batch_builder *builder, const struct record *record) {
    size_t size = body_size(&builder->header, record, builder->header.record_count);
    return batch_builder_size(builder) + varint_size((int64_t)size) + size;
}

struct batch batch_builder_finish(struct batch_builder *builder, struct compression compression,
                                  struct workspace *workspace) {
    struct buffer *out = builder->out;
    struct batch batch = builder->header;
    enum codec codec = batch.record_count > 0 ? compression.codec : CODEC_NONE;
    if (codec != CODEC_NONE) {
        size_t records_start = builder->start + BATCH_HEADER_BYTES;
        struct buffer *packed = workspace_scratch(workspace);
        compression_pack(workspace, compression,
                         (struct bytes){out->data + records_start, out->size - records_start},
                         packed);
        out->size = records_start;
        buffer_append(out, packed->data, packed->size);
    }
    ASSERT(batch_builder_size(builder) <= INT32_MAX);
    batch.data = out->data + builder->start;
    batch.size_bytes = (int32_t)batch_builder_size(builder);
    batch.attributes = (int16_t)((batch.attributes & ~BATCH_CODEC_MASK) | (int)codec);
    batch_seal(&batch);
    return batch;
}

struct batch batch_build_marker(struct buffer *out, int64_t producer_id, int16_t producer_epoch,
                                struct transaction_marker marker, int64_t timestamp) {
    uint8_t key[4] = {0}, value[6] = {0};
    store_i16(key + 2, marker.is_commit ? MARKER_COMMIT : MARKER_ABORT);
    store_i32(value + 2, marker.coordinator_epoch);
    struct batch_builder builder;
    batch_builder_start(&builder, out);
    batch_builder_add(&builder, &(struct record){.timestamp = timestamp,
                                                 .key = {key, sizeof(key)},
                                                 .value = {value, sizeof(value)}});
    builder.header.attributes = BATCH_TRANSACTIONAL | BATCH_CONTROL;
    builder.header.producer_id = producer_id;
    builder.header.producer_epoch = producer_epoch;
    return batch_builder_finish(&builder, (struct compression){0}, NULL);
}

void batch_builder_start_thinned(struct batch_builder *builder, struct buffer *out,
                                 const struct batch *original, int64_t delete_horizon_ms) {
    batch_builder_start(builder, out);
    struct batch *header = &builder->header;
    *header = *original;
    header->record_count = 0;
    header->base_timestamp = delete_horizon_ms;
    header->attributes = (int16_t)((header->attributes & ~BATCH_DELETE_HORIZON) |
                                   (delete_horizon_ms == NO_TIMESTAMP ? 0 : BATCH_DELETE_HORIZON));
}

void batch_builder_keep(struct batch_builder *builder, const struct record *record) {
    write_record(builder, record, record->offset - builder->header.base_offset);
}
