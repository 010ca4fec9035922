/* Whatever validation accepts, a reader reads and the builder can write again. */
#include "fuzz.h"

#include "protocol/batch_builder.h"
#include "protocol/batch_validate.h"

static struct workspace *workspace;

static void check_accepted(struct bytes accepted) {
    struct batch batch;
    struct record_reader reader;
    struct batch_builder builder;
    struct buffer copy = {0};
    struct err err;
    ASSERT(batch_parse(accepted, &batch, &err) && batch_check_crc(&batch, &err));
    ASSERT(record_reader_open(&reader, &batch, workspace, &err));
    batch_builder_start(&builder, &copy);
    for (struct record record; record_reader_next(&reader, &record);) {
        ASSERT(record.offset == builder.header.record_count);
        batch_builder_add(&builder, &record);
        for (struct record_header header; record_header_next(&record.headers, &header);)
            record.header_count--;
        ASSERT(record.header_count == 0 && record.headers.size == 0);
    }
    ASSERT(record_reader_finish(&reader, &err));
    ASSERT(builder.header.max_timestamp == batch.max_timestamp);
    buffer_free(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!workspace)
        workspace = workspace_new();
    struct bytes input = {memory_copy(data, size), size};
    struct batch batch;
    struct err err;
    if (size >= BATCH_HEADER_BYTES && batch_parse_header(input.data, &batch, &err)) {
        batch.size_bytes = (int32_t)size; /* So that a mutation gets past the length and CRC. */
        batch_seal(&batch);
    }
    struct batch_rules rules = {.max_message_bytes = MIB,
                                .max_plain_bytes = BATCH_MAX_PLAIN_BYTES,
                                .requires_key = size % 7 == 0,
                                .log_append_time = size % 3 == 0,
                                .timestamp_before_max_ms = INT64_MAX,
                                .timestamp_after_max_ms = DAY_MS,
                                .forces_codec = size % 2 == 0,
                                .compression = {(enum codec)(size % 5)}};
    struct record_errors errors;
    if (batch_validate(input, &rules, 13, 1000, workspace, &batch, &errors, &err))
        check_accepted(batch_bytes(&batch));
    bytes_free(input);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct workspace *packer = workspace_new();
    struct buffer out = {0}, headers = {0};
    record_header_append(&headers, (struct record_header){bytes_of_text("h"), bytes_of_text("v")});
    for (enum codec codec = CODEC_NONE; codec <= CODEC_ZSTD; codec++) {
        struct batch_builder builder;
        out.size = 0;
        batch_builder_start(&builder, &out);
        for (int64_t i = 0; i < 6; i++) {
            static const uint8_t value[70];
            struct record record = {.timestamp = i * i * 400,
                                    .key = i == 2 ? NULL_BYTES : bytes_of_text("key"),
                                    .value = {i == 3 ? NULL : value, i == 1 ? sizeof(value) : 0}};
            if (i >= 4) {
                record.header_count = 1;
                record.headers = buffer_bytes(&headers);
            }
            batch_builder_add(&builder, &record);
        }
        struct batch batch = batch_builder_finish(&builder, (struct compression){codec}, packer);
        add(batch_bytes(&batch));
    }
    buffer_free(&out);
    buffer_free(&headers);
    workspace_free(packer);
}
