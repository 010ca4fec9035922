#include "protocol/batch_validate.h"

#include "protocol/record_decode.h"

#include <inttypes.h>
#include <stdio.h>

enum { FIRST_PRODUCE_VERSION_WITH_ZSTD = 7 };

/* Kafka calls a batch invalid, which no client retries, when it is cut short or of an old format,
 * and corrupt when its header makes no sense. */
static bool parse_only_batch(struct bytes records, struct batch *batch, struct err *err) {
    if (!batch_is_whole(records))
        return fail(err, INVALID_RECORD, "expected one whole batch, but found %zu bytes of one",
                    records.size);
    if (!batch_parse(records, batch, err)) {
        bool is_old =
            records.size > BATCH_MAGIC_POSITION && records.data[BATCH_MAGIC_POSITION] < BATCH_MAGIC;
        if (is_old)
            return fail(err, INVALID_RECORD, "the batch has magic %d, but must have magic 2",
                        records.data[BATCH_MAGIC_POSITION]);
        if (records.size >= BATCH_HEADER_BYTES && load_i64(records.data) != 0)
            err->code = INVALID_RECORD;
        return false;
    }
    if ((size_t)batch->size_bytes < records.size)
        return fail(err, INVALID_RECORD, "expected exactly one batch, but %zu bytes follow it",
                    records.size - (size_t)batch->size_bytes);
    return true;
}

static bool check_size(const struct batch *batch, const struct batch_rules *rules,
                       struct err *err) {
    if (batch->size_bytes > rules->max_message_bytes)
        return fail(err, MESSAGE_TOO_LARGE, "the batch is %d bytes, but max.message.bytes is %d",
                    batch->size_bytes, rules->max_message_bytes);
    return true;
}

static bool check_header(const struct batch *batch, struct err *err) {
    if (batch->base_offset != 0)
        return fail(err, INVALID_RECORD, "the batch's base offset is %" PRId64 ", but must be 0",
                    batch->base_offset);
    if (batch->record_count <= 0 || batch->record_count - 1 != batch->last_offset_delta)
        return fail(err, INVALID_RECORD,
                    "the batch counts %d records and spans %" PRId64
                    " offsets; these must be equal and above 0",
                    batch->record_count, (int64_t)batch->last_offset_delta + 1);
    if (batch_has(batch, BATCH_CONTROL))
        return fail(err, INVALID_RECORD, "only a broker may write a control batch");
    if (batch->producer_id >= 0 && batch->base_sequence < 0)
        return fail(err, INVALID_RECORD, "producer %" PRId64 " sent the negative sequence %d",
                    batch->producer_id, batch->base_sequence);
    return true;
}

/* What the rules need to know of all the records. */
struct survey {
    int64_t min_timestamp, max_timestamp;
    bool lacks_key;
};

/* The hot loop. It only gathers: a batch that breaks a rule is walked again to say where. */
static bool survey_records(const struct batch *batch, struct bytes plain, struct survey *out,
                           struct err *err) {
    const uint8_t *next = plain.data, *end = plain.data + plain.size;
    struct survey survey = {.min_timestamp = INT64_MAX, .max_timestamp = INT64_MIN};
    const int64_t count = batch->record_count, base_timestamp = batch->base_timestamp;
    for (int64_t index = 0; index < count; index++) {
        struct record record;
        if (UNLIKELY(!decode_record(&next, end, &record)))
            return fail(err, INVALID_RECORD, "record %" PRId64 " of %d is malformed or missing",
                        index, batch->record_count);
        if (UNLIKELY(record.offset != index))
            return fail(err, INVALID_RECORD, "record %" PRId64 " has the offset delta %" PRId64,
                        index, record.offset);
        int64_t timestamp = timestamp_add(base_timestamp, record.timestamp);
        survey.min_timestamp = MIN(survey.min_timestamp, timestamp);
        survey.max_timestamp = MAX(survey.max_timestamp, timestamp);
        survey.lacks_key |= !record.key.data;
    }
    if (next != end)
        return fail(err, INVALID_RECORD, "the batch has %td bytes after the %d records it counts",
                    end - next, batch->record_count);
    *out = survey;
    return true;
}

static PRINTF_LIKE(3, 4) void add_error(struct record_errors *errors, int32_t index,
                                        const char *format, ...) {
    struct record_error *error = &errors->items[errors->count++];
    error->batch_index = index;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

static bool check_records(const struct batch *batch, struct bytes plain,
                          const struct survey *survey, const struct batch_rules *rules,
                          int64_t wall_ms, struct record_errors *errors, struct err *err) {
    int64_t earliest = INT64_MIN, latest = INT64_MAX;
    if (!rules->log_append_time) {
        earliest = add_saturating(wall_ms, -rules->timestamp_before_max_ms);
        latest = add_saturating(wall_ms, rules->timestamp_after_max_ms);
    }
    if (!(rules->requires_key && survey->lacks_key) && survey->min_timestamp >= earliest &&
        survey->max_timestamp <= latest)
        return true;

    enum kafka_code code = INVALID_RECORD;
    const uint8_t *next = plain.data, *end = plain.data + plain.size;
    struct record record;
    for (int32_t index = 0;
         errors->count < BATCH_MAX_RECORD_ERRORS && decode_record(&next, end, &record); index++) {
        int64_t timestamp = timestamp_add(batch->base_timestamp, record.timestamp);
        if (rules->requires_key && !record.key.data) {
            add_error(errors, index, "the record has no key, which a compacted topic requires");
        } else if (timestamp != NO_TIMESTAMP && (timestamp < earliest || timestamp > latest)) {
            bool is_early = timestamp < earliest;
            code = INVALID_TIMESTAMP;
            add_error(errors, index,
                      "the timestamp %" PRId64 " is out of range: message.timestamp.%s.max.ms "
                      "allows none %s %" PRId64,
                      timestamp, is_early ? "before" : "after", is_early ? "before" : "after",
                      is_early ? earliest : latest);
        }
    }
    return errors->count == 0 || fail(err, code, "record %d was rejected: %s",
                                      errors->items[0].batch_index, errors->items[0].message);
}

/* Only the records of a compressed batch can be larger than max.message.bytes. */
static bool check_plain_sizes(struct bytes plain, int32_t limit_bytes, struct err *err) {
    if (limit_bytes <= 0 || plain.size <= (size_t)limit_bytes)
        return true;
    const uint8_t *next = plain.data, *end = plain.data + plain.size;
    for (struct bytes body; decode_sized(&next, end, &body);)
        if (body.size > (size_t)limit_bytes)
            return fail(err, INVALID_RECORD,
                        "a record decompresses to %zu bytes, but max.decompressed.message.bytes "
                        "is %d",
                        body.size, limit_bytes);
    return true;
}

static void recompress(struct batch *batch, struct bytes plain, struct compression compression,
                       struct workspace *workspace) {
    struct buffer *out = workspace_scratch(workspace);
    buffer_extend(out, BATCH_HEADER_BYTES);
    compression_pack(workspace, compression, plain, out);
    batch->data = out->data;
    batch->size_bytes = (int32_t)MIN(out->size, INT32_MAX);
}

bool batch_validate(struct bytes records, const struct batch_rules *rules, int produce_version,
                    int64_t wall_ms, struct workspace *workspace, struct batch *batch,
                    struct record_errors *errors, struct err *err) {
    errors->count = 0;
    if (!parse_only_batch(records, batch, err))
        return false;
    enum codec codec = batch_codec(batch);
    if (codec == CODEC_ZSTD && produce_version < FIRST_PRODUCE_VERSION_WITH_ZSTD)
        return fail(err, UNSUPPORTED_COMPRESSION_TYPE, "zstd needs Produce v7, but this is v%d",
                    produce_version);
    if (!check_size(batch, rules, err) || !batch_check_crc(batch, err) || !check_header(batch, err))
        return false;

    struct bytes plain = batch_payload(batch);
    if (codec != CODEC_NONE &&
        !(compression_unpack(workspace, codec, plain, rules->max_plain_bytes, &plain, err) &&
          check_plain_sizes(plain, rules->max_decompressed_message_bytes, err)))
        return false;
    struct survey survey;
    if (!survey_records(batch, plain, &survey, err) ||
        !check_records(batch, plain, &survey, rules, wall_ms, errors, err))
        return false;

    /* The timestamp type and the delete horizon are the broker's to set. */
    enum codec stored_codec = rules->forces_codec ? rules->compression.codec : codec;
    int attributes = (batch->attributes & BATCH_TRANSACTIONAL) | (int)stored_codec |
                     (rules->log_append_time ? BATCH_LOG_APPEND_TIME : 0);
    int64_t max_timestamp = rules->log_append_time ? wall_ms : survey.max_timestamp;
    if (attributes == batch->attributes && max_timestamp == batch->max_timestamp)
        return true;
    if (stored_codec != codec) {
        recompress(batch, plain, rules->compression, workspace);
        if (!check_size(batch, rules, err))
            return err_prefix(err, "converted to compression.type=%s", codec_name(stored_codec));
    }
    batch->attributes = (int16_t)attributes;
    batch->max_timestamp = max_timestamp;
    batch_seal(batch);
    return true;
}
