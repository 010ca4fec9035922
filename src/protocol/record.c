#include "protocol/record.h"

#include "protocol/record_decode.h"

#include <inttypes.h>

bool record_reader_open(struct record_reader *reader, const struct batch *batch,
                        struct workspace *workspace, struct err *err) {
    struct bytes plain = batch_payload(batch);
    if (batch_codec(batch) != CODEC_NONE && plain.size > 0 &&
        !compression_unpack(workspace, batch_codec(batch), batch_payload(batch),
                            BATCH_MAX_PLAIN_BYTES, &plain, err))
        return false;
    *reader = (struct record_reader){.bytes = reader_of(plain), .batch = *batch};
    return true;
}

bool record_reader_next(struct record_reader *reader, struct record *record) {
    const struct batch *batch = &reader->batch;
    if (reader->records_read >= batch->record_count)
        return false;
    if (!decode_record(&reader->bytes.next, reader->bytes.end, record) || record->offset < 0 ||
        record->offset > batch->last_offset_delta) {
        reader_fail(&reader->bytes);
        return false;
    }
    record->offset += batch->base_offset;
    record->timestamp = batch_has(batch, BATCH_LOG_APPEND_TIME)
                            ? batch->max_timestamp
                            : timestamp_add(batch->base_timestamp, record->timestamp);
    reader->records_read++;
    return true;
}

bool record_reader_finish(const struct record_reader *reader, struct err *err) {
    const struct batch *batch = &reader->batch;
    if (reader->records_read != batch->record_count)
        return fail(err, INVALID_RECORD,
                    "the batch at offset %" PRId64 " counts %d records, but record %d is malformed "
                    "or missing",
                    batch->base_offset, batch->record_count, reader->records_read);
    if (reader_left(&reader->bytes) > 0)
        return fail(err, INVALID_RECORD,
                    "the batch at offset %" PRId64 " has %zu bytes after the %d records it counts",
                    batch->base_offset, reader_left(&reader->bytes), batch->record_count);
    return true;
}

bool record_header_next(struct bytes *headers, struct record_header *header) {
    struct reader reader = reader_of(*headers);
    if (!decode_header(&reader.next, reader.end, header))
        return false;
    *headers = (struct bytes){reader.next, reader_left(&reader)};
    return true;
}

void record_header_append(struct buffer *headers, struct record_header header) {
    write_varint(headers, (int64_t)header.key.size);
    buffer_append(headers, header.key.data, header.key.size);
    write_varint(headers, header.value.data ? (int64_t)header.value.size : -1);
    if (header.value.data)
        buffer_append(headers, header.value.data, header.value.size);
}

bool record_read_marker(const struct batch *batch, struct transaction_marker *marker) {
    if (!batch_has(batch, BATCH_CONTROL) || batch_codec(batch) != CODEC_NONE)
        return false;
    struct record_reader reader = {.bytes = reader_of(batch_payload(batch)), .batch = *batch};
    struct record record;
    if (!record_reader_next(&reader, &record) || record.key.size < 4 || record.value.size < 6)
        return false;
    int16_t type = load_i16(record.key.data + 2);
    *marker = (struct transaction_marker){.is_commit = type == MARKER_COMMIT,
                                          .coordinator_epoch = load_i32(record.value.data + 2)};
    return type == MARKER_ABORT || type == MARKER_COMMIT;
}
