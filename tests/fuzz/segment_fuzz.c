/* The input is a segment file. Opening either refuses it as damaged, or gives a log that serves
 * only good batches, in order, and opens again the same. One that starts with a letter is instead
 * one of the files beside a segment. Verifying must find whatever makes opening refuse. */
#include "fuzz.h"

#include "base/logger.h"
#include "log/directory.h"
#include "log/read.h"
#include "log/verify.h"
#include "protocol/batch_builder.h"
#include "scratch.h"
#include "segment/companions.h"

#include <ctype.h>

int fuzz_run_count = 3000;

static void build(struct buffer *out, int64_t offset) {
    struct batch_builder builder;
    batch_builder_start(&builder, out);
    builder.header.base_offset = offset;
    builder.header.producer_id = offset % 4 == 0 ? offset : NO_PRODUCER_ID;
    builder.header.base_sequence = 0;
    builder.header.attributes = offset % 8 == 0 ? BATCH_TRANSACTIONAL : 0;
    for (int i = 0; i < 2; i++)
        batch_builder_add(&builder,
                          &(struct record){.timestamp = offset + i,
                                           .value = bytes_of_text("a value of some size")});
    batch_builder_finish(&builder, (struct compression){0}, NULL);
}

static bool check_batch(void *context, const struct batch *batch, struct err *err) {
    int64_t *next_offset = context;
    ASSERT(batch->base_offset >= *next_offset && batch_check_crc(batch, err));
    *next_offset = batch_last_offset(batch) + 1;
    return true;
}

static size_t count_faults(const char *folder, enum fault_kind kind) {
    struct verdict verdict = log_verify_at_rest(folder);
    size_t count = 0;
    for (size_t i = 0; i < verdict.faults.count; i++)
        count += verdict.faults.items[i].kind == kind;
    verdict_free(&verdict);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    logger_set_level(LOGGER_ERROR);
    if (size > 0 && isalpha(data[0])) {
        companions_try((char)data[0], (struct bytes){data + 1, size - 1});
        return 0;
    }
    struct err err;
    const char *folder = scratch_empty();
    scratch_write(file_name_of(0, LOG_SUFFIX).text, (struct bytes){data, size});

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct descriptor_budget budget = {.limit = 1};
    struct log_config config = {.segment_bytes = GIB,
                                .segment_index_bytes = MIB,
                                .index_interval_bytes = 150,
                                .segment_ms = INT64_MAX,
                                .compacts = size % 2 == 0};
    struct log_options options = {folder, {{1}}, &config, &mutex, &budget};
    bool has_damage = count_faults(folder, FAULT_DAMAGE) > 0;
    struct log *log = log_open(&options, &err);
    if (!log) {
        ASSERT(err.code == CORRUPT_MESSAGE && has_damage);
        return 0;
    }
    int64_t end_offset = log_end_offset(log), next_offset = 0;
    ASSERT(log_scan(log, 0, end_offset, check_batch, &next_offset, &err));
    ASSERT(next_offset == end_offset && (size_t)log_size_bytes(log) <= size);
    struct log_range range;
    struct log_query query = {0, log_last_stable_offset(log, end_offset), MIB, true, true};
    ASSERT(query.upper_offset <= end_offset && log_read_cold(log, &query, &range, &err));
    for (size_t i = 0; i < range.aborts.count; i++)
        ASSERT(range.aborts.items[i].first_offset < range.aborts.items[i].last_offset);
    log_range_release(&range);
    log_close(log);
    ASSERT(count_faults(folder, FAULT_TORN_TAIL) == 0);
    ASSERT((log = log_open(&options, &err)) && log_end_offset(log) == end_offset);
    log_close(log);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct buffer out = {0};
    for (int64_t offset = 0; offset < 24; offset += offset == 10 ? 4 : 2) {
        build(&out, offset);
        if (offset % 10 == 2)
            add(buffer_bytes(&out));
    }
    for (int64_t producer_id = 0; producer_id <= 8; producer_id += 8) {
        struct batch marker =
            batch_build_marker(&out, producer_id, NO_EPOCH, (struct transaction_marker){0}, 0);
        batch_stamp(&marker, 24 + producer_id, NO_EPOCH);
    }
    add(buffer_bytes(&out));
    memset(out.data + 512, 0, 512);
    add(buffer_bytes(&out));
    buffer_free(&out);
    companions_add_seeds(add);
}
