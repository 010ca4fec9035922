#include "server/coordinator_batches.h"

enum { KEPT_BUFFER_BYTES = 16 * 1024 };

void coordinator_batches_free(struct coordinator_batches *batches) {
    buffer_free(&batches->bytes);
    batches->record_count = 0;
}

static void finish_batch(struct coordinator_batches *batches) {
    batch_builder_finish(&batches->builder, (struct compression){0}, NULL);
}

static void begin_next_batch(struct coordinator_batches *batches) {
    finish_batch(batches);
    batch_builder_start(&batches->builder, &batches->bytes);
}

static void add(struct coordinator_batches *batches, const struct decision *decision,
                bool needs_own_batch) {
    struct batch_builder *builder = &batches->builder;
    size_t limit_bytes = decision->max_batch_bytes;
    if (batches->record_count == 0)
        batch_builder_start(builder, &batches->bytes);
    else if (needs_own_batch || batch_has(&builder->header, BATCH_TRANSACTIONAL) ||
             batch_builder_size(builder) + decision->records.size > limit_bytes)
        begin_next_batch(batches);

    bool may_split = !decision_fits_one_batch(decision);
    struct record record = {.timestamp = decision->wall_ms};
    for (size_t position = 0; decision_next_record(decision, &position, &record.key, &record.value);
         batches->record_count++) {
        if (may_split && batch_builder_size(builder) > BATCH_HEADER_BYTES &&
            batch_builder_size_with(builder, &record) > limit_bytes)
            begin_next_batch(batches);
        batch_builder_add(builder, &record);
    }
}

void coordinator_batches_add(struct coordinator_batches *batches, const struct decision *decision) {
    add(batches, decision, false);
}

void coordinator_batches_add_in_transaction(struct coordinator_batches *batches,
                                            const struct decision *decision, int64_t producer_id,
                                            int16_t producer_epoch) {
    ASSERT(decision_fits_one_batch(decision));
    add(batches, decision, true);
    struct batch *header = &batches->builder.header;
    header->attributes |= BATCH_TRANSACTIONAL;
    header->producer_id = producer_id;
    header->producer_epoch = producer_epoch;
}

bool coordinator_batches_append(struct coordinator_batches *batches, struct partition *partition,
                                int32_t leader_epoch, int64_t wall_ms,
                                struct partition_appended *last, struct err *err) {
    ASSERT(batches->record_count > 0);
    finish_batch(batches);
    struct buffer *bytes = &batches->bytes;
    bool ok = true;
    struct batch batch = {0};
    for (size_t start = 0; ok && start < bytes->size; start += (size_t)batch.size_bytes)
        ok = batch_parse((struct bytes){bytes->data + start, bytes->size - start}, &batch, err) &&
             partition_append(partition, leader_epoch, false, &batch, wall_ms, last, err);
    batches->record_count = 0;
    bytes->size = 0;
    if (bytes->capacity > KEPT_BUFFER_BYTES)
        buffer_free(bytes);
    return ok;
}
