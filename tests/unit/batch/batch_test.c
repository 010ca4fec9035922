#include "protocol/batch_builder.h"
#include "protocol/batch_validate.h"
#include "support/test.h"

#define NOW_MS INT64_C(1700000000000)

struct fixture {
    struct test *t;
    struct workspace *workspace;
    struct buffer buffer;
    struct batch_rules rules;
    int version;
    struct batch sent, stored;
    struct record_errors errors;
};

static void free_fixture(void *subject) {
    struct fixture *f = subject;
    workspace_free(f->workspace);
    buffer_free(&f->buffer);
}

static struct fixture *new_fixture(struct test *t) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    *f = (struct fixture){.t = t, .workspace = workspace_new(), .version = 13};
    f->rules = (struct batch_rules){.max_message_bytes = 100000,
                                    .max_plain_bytes = BATCH_MAX_PLAIN_BYTES,
                                    .timestamp_before_max_ms = INT64_MAX,
                                    .timestamp_after_max_ms = HOUR_MS};
    arena_defer(t->arena, free_fixture, f);
    return f;
}

static void build(struct fixture *f, enum codec codec, const struct record *records, size_t count) {
    struct batch_builder builder;
    f->buffer.size = 0;
    batch_builder_start(&builder, &f->buffer);
    for (size_t i = 0; i < count; i++) {
        size_t expected = batch_builder_size_with(&builder, &records[i]);
        batch_builder_add(&builder, &records[i]);
        EXPECT_INT(batch_builder_size(&builder), expected);
    }
    f->sent = batch_builder_finish(&builder, (struct compression){codec}, f->workspace);
}

/* Three records; the second has no key and the largest timestamp. */
static void build_three(struct fixture *f, enum codec codec) {
    struct record records[] = {
        {.timestamp = NOW_MS - 5, .key = bytes_of_text("a"), .value = bytes_of_text("one")},
        {.timestamp = NOW_MS + 7, .value = bytes_of_text("two")},
        {.timestamp = NOW_MS - 900, .key = EMPTY_BYTES},
    };
    build(f, codec, records, COUNT_OF(records));
}

static bool validate(struct fixture *f) {
    return batch_validate(buffer_bytes(&f->buffer), &f->rules, f->version, NOW_MS, f->workspace,
                          &f->stored, &f->errors, f->t->err);
}

static bool reseal_and_validate(struct fixture *f) {
    batch_seal(&f->sent);
    return validate(f);
}

static const char *text_of(struct test *t, struct bytes bytes) {
    return bytes.data ? arena_text_n(t->arena, (const char *)bytes.data, bytes.size) : "null";
}

/* "OFFSET@TIME KEY=VALUE" for each record, from the batch's bytes alone. */
static const char *describe(struct fixture *f, const struct batch *described) {
    struct test *t = f->t;
    struct batch batch;
    struct record_reader reader;
    EXPECT_OK(batch_parse(arena_bytes(t->arena, batch_bytes(described)), &batch, t->err));
    EXPECT_OK(batch_check_crc(&batch, t->err));
    EXPECT_OK(record_reader_open(&reader, &batch, f->workspace, t->err));
    const char *text = "";
    for (struct record record; record_reader_next(&reader, &record);)
        text = arena_printf(t->arena, "%s%d@%d %s=%s;", text, (int)record.offset,
                            (int)(record.timestamp - NOW_MS), text_of(t, record.key),
                            text_of(t, record.value));
    EXPECT_OK(record_reader_finish(&reader, t->err));
    return text;
}

static const char three[] = "0@-5 a=one;1@7 null=two;2@-900 =null;";

TEST(batch, has_the_bytes_that_the_format_gives) {
    struct fixture *f = new_fixture(t);
    build(f, CODEC_NONE, &(struct record){.timestamp = 1, .value = bytes_of_text("v")}, 1);
    static const uint8_t record[] = {14, 0, 0, 0, 1, 2, 'v', 0};
    EXPECT(bytes_equal(batch_payload(&f->sent), (struct bytes){record, sizeof(record)}));
    EXPECT_INT(load_i32(f->sent.data + 8), 49 + sizeof(record));
    EXPECT_INT(load_i64(f->sent.data + 43), -1);
}

TEST(batch, headers_keep_null_apart_from_empty) {
    struct fixture *f = new_fixture(t);
    struct buffer headers = {0};
    record_header_append(&headers, (struct record_header){bytes_of_text("a"), NULL_BYTES});
    record_header_append(&headers, (struct record_header){bytes_of_text("b"), EMPTY_BYTES});
    build(f, CODEC_LZ4, &(struct record){.header_count = 2, .headers = buffer_bytes(&headers)}, 1);
    buffer_free(&headers);
    EXPECT_OK(validate(f));
    struct record_reader reader;
    struct record record;
    struct record_header header;
    EXPECT_OK(record_reader_open(&reader, &f->stored, f->workspace, t->err));
    EXPECT(record_reader_next(&reader, &record) && record.header_count == 2);
    EXPECT(record_header_next(&record.headers, &header) && !header.value.data);
    EXPECT(record_header_next(&record.headers, &header) && header.value.data);
    EXPECT_TEXT(text_of(t, header.key), "b");
    EXPECT(!record_header_next(&record.headers, &header));
}

TEST(batch, thinning_keeps_offsets_and_timestamps_under_a_delete_horizon) {
    struct fixture *f = new_fixture(t);
    build_three(f, CODEC_NONE);
    batch_stamp(&f->sent, 100, 4);
    struct buffer out = {0};
    struct batch_builder builder;
    struct record_reader reader;
    batch_builder_start_thinned(&builder, &out, &f->sent, NOW_MS + DAY_MS);
    EXPECT_OK(record_reader_open(&reader, &f->sent, NULL, t->err));
    for (struct record record; record_reader_next(&reader, &record);)
        if (record.offset == 101)
            batch_builder_keep(&builder, &record);
    struct batch thin =
        batch_builder_finish(&builder, (struct compression){CODEC_GZIP}, f->workspace);
    EXPECT_TEXT(describe(f, &thin), "101@7 null=two;");
    EXPECT(thin.base_offset == 100 && batch_last_offset(&thin) == 102 && thin.leader_epoch == 4);
    EXPECT(batch_has(&thin, BATCH_DELETE_HORIZON) && thin.base_timestamp == NOW_MS + DAY_MS);
    buffer_free(&out);
}

TEST(validate, converts_between_every_pair_of_codecs) {
    struct fixture *f = new_fixture(t);
    f->rules.forces_codec = true;
    for (enum codec from = CODEC_NONE; from <= CODEC_ZSTD; from++)
        for (enum codec to = CODEC_NONE; to <= CODEC_ZSTD; to++) {
            build_three(f, from);
            f->rules.compression.codec = to;
            EXPECT_OK(validate(f));
            EXPECT_INT(batch_codec(&f->stored), to);
            EXPECT_INT(f->stored.data == f->sent.data, from == to);
            EXPECT_TEXT(describe(f, &f->stored), three);
        }
}

TEST(validate, corrects_what_only_the_broker_may_say) {
    struct fixture *f = new_fixture(t);
    for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++) {
        build_three(f, codec);
        f->sent.max_timestamp = NO_TIMESTAMP;
        f->sent.attributes |= BATCH_LOG_APPEND_TIME | BATCH_DELETE_HORIZON;
        EXPECT_OK(reseal_and_validate(f));
        EXPECT_INT(f->stored.max_timestamp, NOW_MS + 7);
        EXPECT_INT(f->stored.attributes, codec);
        EXPECT_TEXT(describe(f, &f->stored), three);
    }
}

TEST(validate, log_append_time_overrides_every_timestamp) {
    struct fixture *f = new_fixture(t);
    f->rules.log_append_time = true;
    f->rules.timestamp_after_max_ms = 0;
    build_three(f, CODEC_SNAPPY);
    EXPECT_OK(validate(f));
    EXPECT_TEXT(describe(f, &f->stored), "0@0 a=one;1@0 null=two;2@0 =null;");
}

TEST(validate, wants_exactly_one_whole_batch_of_magic_2) {
    struct fixture *f = new_fixture(t);
    build_three(f, CODEC_NONE);
    size_t size = f->buffer.size;
    for (f->buffer.size = 0; f->buffer.size < size; f->buffer.size++)
        EXPECT_ERROR(validate(f), INVALID_RECORD, "one whole batch");
    write_i8(&f->buffer, 0);
    EXPECT_ERROR(validate(f), INVALID_RECORD, "exactly one batch");
    f->buffer.size--;
    f->buffer.data[BATCH_MAGIC_POSITION] = 1;
    EXPECT_ERROR(validate(f), INVALID_RECORD, "magic 1");
    f->buffer.data[BATCH_MAGIC_POSITION] = 3;
    EXPECT_ERROR(validate(f), CORRUPT_MESSAGE, "magic 3");
}

TEST(validate, refuses_a_header_that_lies) {
    struct fixture *f = new_fixture(t);
    build_three(f, CODEC_NONE);
    const struct batch good = f->sent;
    f->buffer.data[f->buffer.size - 1] ^= 1;
    EXPECT_ERROR(validate(f), CORRUPT_MESSAGE, "CRC");
    f->buffer.data[f->buffer.size - 1] ^= 1;
    f->sent.record_count = 2;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "counts 2 records and spans 3 offsets");
    f->sent.last_offset_delta = 1;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "after the 2 records it counts");
    f->sent.record_count = 4, f->sent.last_offset_delta = 3;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "record 3 of 4 is malformed or missing");
    f->sent = good, f->sent.base_offset = 1;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "base offset is 1");
    f->sent = good, f->sent.attributes = BATCH_CONTROL;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "control batch");
    f->sent = good, f->sent.producer_id = 7;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "negative sequence");
    f->sent = good, f->sent.attributes = 5;
    EXPECT_ERROR(reseal_and_validate(f), CORRUPT_MESSAGE, "codec 5");
    f->sent = good, f->buffer.data[BATCH_HEADER_BYTES + 3] = 2;
    EXPECT_ERROR(reseal_and_validate(f), INVALID_RECORD, "record 0 has the offset delta 1");
}

TEST(validate, zstd_needs_produce_v7) {
    struct fixture *f = new_fixture(t);
    build_three(f, CODEC_ZSTD);
    f->version = 6;
    EXPECT_ERROR(validate(f), UNSUPPORTED_COMPRESSION_TYPE, "v6");
    f->version = 7;
    EXPECT_OK(validate(f));
}

TEST(validate, sizes_are_checked_before_and_after_conversion) {
    struct fixture *f = new_fixture(t);
    struct bytes zeroes = {arena_zeroed(t->arena, 5000, 1), 5000};
    build(f, CODEC_GZIP, &(struct record){.timestamp = NOW_MS, .value = zeroes}, 1);
    f->rules.max_message_bytes = f->sent.size_bytes - 1;
    EXPECT_ERROR(validate(f), MESSAGE_TOO_LARGE, "max.message.bytes");
    f->rules.max_message_bytes++;
    EXPECT_OK(validate(f));
    f->rules.forces_codec = true;
    EXPECT_ERROR(validate(f), MESSAGE_TOO_LARGE, "converted to compression.type=none");
    f->rules.max_decompressed_message_bytes = 5000;
    EXPECT_ERROR(validate(f), INVALID_RECORD, "max.decompressed.message.bytes is 5000");
}

TEST(validate, names_the_records_at_fault) {
    struct fixture *f = new_fixture(t);
    build_three(f, CODEC_LZ4);
    f->rules.requires_key = true;
    EXPECT_ERROR(validate(f), INVALID_RECORD, "record 1 was rejected: the record has no key");
    EXPECT_INT(f->errors.count, 1);
    f->rules.timestamp_before_max_ms = 899;
    EXPECT_ERROR(validate(f), INVALID_TIMESTAMP, "record 1");
    EXPECT(f->errors.count == 2 && f->errors.items[1].batch_index == 2);
    EXPECT_CONTAINS(f->errors.items[1].message, "message.timestamp.before.max.ms");

    struct record keyless[100] = {0};
    build(f, CODEC_NONE, keyless, COUNT_OF(keyless));
    EXPECT(!validate(f));
    EXPECT_INT(f->errors.count, BATCH_MAX_RECORD_ERRORS);
}

TEST(validate, timestamp_limits_are_inclusive_and_spare_records_without_one) {
    struct fixture *f = new_fixture(t);
    f->rules.timestamp_before_max_ms = 900, f->rules.timestamp_after_max_ms = 7;
    build_three(f, CODEC_NONE);
    EXPECT_OK(validate(f));
    f->rules.timestamp_after_max_ms = 6;
    EXPECT_ERROR(validate(f), INVALID_TIMESTAMP, "message.timestamp.after.max.ms");
    build(f, CODEC_NONE, &(struct record){.timestamp = NO_TIMESTAMP}, 1);
    EXPECT_OK(validate(f));
}
