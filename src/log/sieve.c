#include "log/sieve.h"

#include "base/array.h"
#include "protocol/batch_builder.h"

struct offset_range {
    int64_t first, last;
};

struct sieve_producer {
    struct table_entry entry;
    int64_t id;
    bool is_live;
    int16_t epoch;
    int64_t last_offset; /* Of its last batch, or -1 if all that it has in this epoch is markers. */
    int64_t open_offset; /* While transactions are being learned; -1 between them. */
    ARRAY(struct offset_range) aborted;
    bool has_kept_batches; /* While filtering: since its last marker. */
};

static struct sieve_producer *find(const struct sieve *sieve, int64_t id) {
    return TABLE_FIND(&sieve->producers, &id, sizeof(id), struct sieve_producer, entry);
}

static struct sieve_producer *find_or_add(struct sieve *sieve, int64_t id) {
    struct sieve_producer *producer = find(sieve, id);
    if (!producer) {
        producer = NEW(struct sieve_producer);
        *producer = (struct sieve_producer){.id = id, .open_offset = -1};
        table_add(&sieve->producers, &producer->entry, &producer->id, sizeof(producer->id));
    }
    return producer;
}

void sieve_free(struct sieve *sieve) {
    TABLE_EACH(&sieve->producers, struct sieve_producer, producer, entry) {
        table_remove(&sieve->producers, &producer->entry);
        ARRAY_FREE(&producer->aborted);
        free(producer);
    }
    key_map_free(&sieve->keys);
    workspace_free(sieve->workspace);
    buffer_free(&sieve->thinned);
}

void sieve_note_producers(struct sieve *sieve, const struct producers *producers) {
    TABLE_EACH(&producers->by_id, struct producer, live, entry) {
        struct sieve_producer *producer = find_or_add(sieve, live->id);
        const struct producer_batch *last = producer_last_batch(live);
        producer->is_live = true;
        producer->epoch = live->epoch;
        producer->last_offset = last ? last->last_offset : -1;
    }
}

void sieve_learn_transactions(struct sieve *sieve, const struct batch *batch) {
    if (!batch_has(batch, BATCH_TRANSACTIONAL))
        return;
    struct sieve_producer *producer = find_or_add(sieve, batch->producer_id);
    struct transaction_marker marker;
    if (!batch_has(batch, BATCH_CONTROL)) {
        if (producer->open_offset < 0)
            producer->open_offset = batch->base_offset;
    } else if (record_read_marker(batch, &marker)) {
        if (!marker.is_commit && producer->open_offset >= 0)
            ARRAY_PUSH(&producer->aborted,
                       (struct offset_range){producer->open_offset, batch->base_offset});
        producer->open_offset = -1;
    }
}

static int compare_to_range(const void *key, const void *item) {
    int64_t offset = *(const int64_t *)key;
    const struct offset_range *range = item;
    return (offset > range->last) - (offset < range->first);
}

static bool is_aborted(const struct sieve *sieve, const struct batch *batch) {
    const struct sieve_producer *producer =
        batch_has(batch, BATCH_TRANSACTIONAL) ? find(sieve, batch->producer_id) : NULL;
    return producer && producer->aborted.count > 0 &&
           bsearch(&batch->base_offset, producer->aborted.items, producer->aborted.count,
                   sizeof(struct offset_range), compare_to_range) != NULL;
}

static bool open_records(struct sieve *sieve, const struct batch *batch,
                         struct record_reader *reader, struct err *err) {
    if (!sieve->workspace)
        sieve->workspace = workspace_new();
    return record_reader_open(reader, batch, sieve->workspace, err);
}

bool sieve_learn_keys(struct sieve *sieve, const struct batch *batch, struct err *err) {
    if (sieve->is_full || batch_last_offset(batch) < sieve->dirty_offset ||
        batch_has(batch, BATCH_CONTROL) || is_aborted(sieve, batch))
        return true;
    struct record_reader reader;
    if (!open_records(sieve, batch, &reader, err))
        return false;
    for (struct record record; record_reader_next(&reader, &record);)
        if (record.key.data && record.offset >= sieve->dirty_offset &&
            !key_map_put(&sieve->keys, record.key, record.offset)) {
            sieve->is_full = true;
            sieve->mapped_offset = record.offset;
            return true;
        }
    return record_reader_finish(&reader, err);
}

static bool is_past_horizon(const struct sieve *sieve, const struct batch *batch) {
    return batch_has(batch, BATCH_DELETE_HORIZON) && batch->base_timestamp <= sieve->wall_ms;
}

/* A tombstone has stood beside no older record of its key since it was given its horizon. */
static bool keeps_record(const struct sieve *sieve, const struct batch *batch,
                         const struct record *record) {
    if (batch_has(batch, BATCH_CONTROL) || record->offset >= sieve->mapped_offset)
        return true;
    return record->key.data && record->offset >= key_map_get(&sieve->keys, record->key) &&
           (record->value.data || !is_past_horizon(sieve, batch));
}

/* The time from which readers have had delete.retention.ms to see what is about to go (KIP-534). */
static int64_t horizon_of(const struct sieve *sieve, const struct batch *batch) {
    if (batch_has(batch, BATCH_DELETE_HORIZON))
        return batch->base_timestamp;
    return batch_last_offset(batch) < sieve->mapped_offset
               ? add_saturating(sieve->wall_ms, sieve->delete_retention_ms)
               : NO_TIMESTAMP;
}

/* Rebuilds the batch from the records that are kept, which `reader` reads; or with none if NULL. */
static void thin(struct sieve *sieve, struct batch *batch, struct record_reader *reader,
                 int64_t horizon_ms) {
    struct batch_builder builder;
    sieve->thinned.size = 0;
    batch_builder_start_thinned(&builder, &sieve->thinned, batch, horizon_ms);
    for (struct record record; reader && record_reader_next(reader, &record);)
        if (keeps_record(sieve, batch, &record))
            batch_builder_keep(&builder, &record);
    *batch =
        batch_builder_finish(&builder, (struct compression){batch_codec(batch)}, sieve->workspace);
}

/* Clients step by a batch's last offset, so the pass's last batch must stay for them to reach the
 * end. A live producer's last batch, or last marker, holds its sequence and epoch. */
static bool must_stay(const struct sieve *sieve, const struct batch *batch) {
    const struct sieve_producer *producer = find(sieve, batch->producer_id);
    int64_t last_offset = batch_last_offset(batch);
    if (last_offset + 1 == sieve->end_offset)
        return true;
    if (!producer || !producer->is_live)
        return false;
    return batch_has(batch, BATCH_CONTROL)
               ? producer->last_offset < 0 && producer->epoch == batch->producer_epoch
               : producer->last_offset == last_offset;
}

/* A marker goes once its transaction's batches have gone and its own horizon has passed. */
static bool filter_control(struct sieve *sieve, struct batch *batch, struct err *err) {
    struct transaction_marker marker;
    if (batch->record_count > 0) {
        if (!record_read_marker(batch, &marker))
            return true;
        struct sieve_producer *producer = find_or_add(sieve, batch->producer_id);
        bool is_needed = producer->has_kept_batches || batch->base_offset >= sieve->mapped_offset;
        producer->has_kept_batches = false;
        if (is_needed)
            return true;
        if (!batch_has(batch, BATCH_DELETE_HORIZON)) {
            struct record_reader reader;
            if (!open_records(sieve, batch, &reader, err))
                return false;
            thin(sieve, batch, &reader, horizon_of(sieve, batch));
            return true;
        }
        if (!is_past_horizon(sieve, batch))
            return true;
    }
    if (!must_stay(sieve, batch))
        batch->size_bytes = 0;
    return true;
}

static bool filter_records(struct sieve *sieve, struct batch *batch, struct err *err) {
    struct record_reader reader, again;
    int32_t kept = 0;
    bool has_tombstone = false;
    if (!is_aborted(sieve, batch)) {
        if (!open_records(sieve, batch, &reader, err))
            return false;
        again = reader;
        for (struct record record; record_reader_next(&reader, &record);)
            if (keeps_record(sieve, batch, &record)) {
                kept++;
                has_tombstone |= !record.value.data;
            }
        if (!record_reader_finish(&reader, err))
            return false;
    }
    sieve->removed_records += batch->record_count - kept;
    int64_t horizon_ms = has_tombstone ? horizon_of(sieve, batch) : NO_TIMESTAMP;
    if (kept == 0 && !must_stay(sieve, batch))
        batch->size_bytes = 0;
    else if (kept < batch->record_count ||
             (horizon_ms != NO_TIMESTAMP) != batch_has(batch, BATCH_DELETE_HORIZON))
        thin(sieve, batch, kept > 0 ? &again : NULL, horizon_ms);
    return true;
}

bool sieve_filter(struct sieve *sieve, struct batch *batch, struct err *err) {
    if (batch_has(batch, BATCH_CONTROL))
        return filter_control(sieve, batch, err);
    if (!filter_records(sieve, batch, err))
        return false;
    if (batch->size_bytes > 0 && batch_has(batch, BATCH_TRANSACTIONAL))
        find_or_add(sieve, batch->producer_id)->has_kept_batches = true;
    return true;
}
