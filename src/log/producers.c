#include "log/producers.h"

#include "protocol/crc.h"
#include "protocol/record.h"
#include "schema/producer_snapshot.h"

#include <inttypes.h>

enum { SNAPSHOT_VERSION = 1, SNAPSHOT_CRC_POSITION = 2, SNAPSHOT_BODY_POSITION = 6 };

static struct producer *find(const struct producers *producers, int64_t id) {
    return TABLE_FIND(&producers->by_id, &id, sizeof(id), struct producer, entry);
}

/* Batches of an earlier epoch are forgotten. */
static struct producer *find_or_add(struct producers *producers, int64_t id, int16_t epoch) {
    struct producer *producer = find(producers, id);
    if (!producer) {
        producer = NEW(struct producer);
        *producer = (struct producer){
            .id = id, .transaction_start_offset = -1, .marker_offset = -1, .coordinator_epoch = -1};
        table_add(&producers->by_id, &producer->entry, &producer->id, sizeof(producer->id));
    }
    if (producer->epoch != epoch)
        producer->batch_count = 0;
    producer->epoch = epoch;
    return producer;
}

static void forget(struct producers *producers, struct producer *producer) {
    table_remove(&producers->by_id, &producer->entry);
    free(producer);
}

static void remember(struct producer *producer, struct producer_batch batch) {
    if (producer->batch_count == PRODUCER_BATCHES) {
        producer->batch_count--;
        memmove(producer->batches, producer->batches + 1, (PRODUCER_BATCHES - 1) * sizeof(batch));
    }
    producer->batches[producer->batch_count++] = batch;
}

void producers_free(struct producers *producers) {
    TABLE_EACH(&producers->by_id, struct producer, producer, entry)
        forget(producers, producer);
    *producers = (struct producers){0};
}

const struct producer *producers_find(const struct producers *producers, int64_t id) {
    return find(producers, id);
}

bool producer_check_epoch(const struct producer *producer, int16_t epoch, struct err *err) {
    return !producer || epoch >= producer->epoch ||
           fail(err, INVALID_PRODUCER_EPOCH,
                "producer %" PRId64 " sent epoch %d, but has already used epoch %d", producer->id,
                epoch, producer->epoch);
}

const struct producer_batch *producer_find_original(const struct producer *producer,
                                                    const struct batch *batch) {
    for (int i = 0; i < producer->batch_count && batch->producer_epoch == producer->epoch; i++)
        if (producer->batches[i].last_sequence == batch_last_sequence(batch) &&
            producer->batches[i].offset_delta == batch->last_offset_delta)
            return &producer->batches[i];
    return NULL;
}

bool producers_check(const struct producers *producers, const struct batch *batch,
                     const struct producer_batch **original, struct err *err) {
    *original = NULL;
    /* One that is unknown may have expired, so any sequence is taken (KIP-360). */
    const struct producer *producer =
        batch->producer_id >= 0 ? find(producers, batch->producer_id) : NULL;
    if (!producer)
        return true;
    if (!producer_check_epoch(producer, batch->producer_epoch, err))
        return false;
    if (batch->base_sequence == NO_SEQUENCE ||
        (*original = producer_find_original(producer, batch)))
        return true;
    const struct producer_batch *last = producer_last_batch(producer);
    int32_t expected =
        last && batch->producer_epoch == producer->epoch ? sequence_add(last->last_sequence, 1) : 0;
    if (batch->base_sequence != expected)
        return fail(err, OUT_OF_ORDER_SEQUENCE_NUMBER,
                    "producer %" PRId64 " sent sequence %d in epoch %d, but the next is %d",
                    producer->id, batch->base_sequence, batch->producer_epoch, expected);
    if (producer->transaction_start_offset >= 0 && !batch_has(batch, BATCH_TRANSACTIONAL))
        return fail(err, INVALID_TXN_STATE,
                    "producer %" PRId64 " has a transaction open, but the batch is not part of it",
                    producer->id);
    return true;
}

struct ending producers_apply(struct producers *producers, const struct batch *batch,
                              int64_t active_ms) {
    struct ending ending = {-1};
    if (batch->producer_id < 0)
        return ending;
    struct producer *producer = find_or_add(producers, batch->producer_id, batch->producer_epoch);
    producer->last_timestamp = batch->max_timestamp;
    producer->active_ms = active_ms;
    struct transaction_marker marker;
    if (!batch_has(batch, BATCH_CONTROL)) {
        remember(producer, (struct producer_batch){.last_offset = batch_last_offset(batch),
                                                   .timestamp = batch->max_timestamp,
                                                   .last_sequence = batch_last_sequence(batch),
                                                   .offset_delta = batch->last_offset_delta});
        if (batch_has(batch, BATCH_TRANSACTIONAL) && producer->transaction_start_offset < 0) {
            producer->transaction_start_offset = batch->base_offset;
            list_append(&producers->open, &producer->open_link);
        }
    } else if (record_read_marker(batch, &marker)) {
        producer->coordinator_epoch = marker.coordinator_epoch;
        producer->marker_offset = batch->base_offset;
        ending = (struct ending){producer->transaction_start_offset, marker.is_commit};
        if (producer->transaction_start_offset >= 0)
            list_remove(&producers->open, &producer->open_link);
        producer->transaction_start_offset = -1;
    }
    return ending;
}

void producers_close_transactions(struct producers *producers) {
    LIST_EACH(&producers->open, struct producer, producer, open_link)
        producer->transaction_start_offset = -1;
    producers->open = (struct list){0};
}

void producers_set_active(struct producers *producers, int64_t id, int64_t active_ms) {
    struct producer *producer = find(producers, id);
    if (producer)
        producer->active_ms = active_ms;
}

void producers_expire(struct producers *producers, int64_t active_ms) {
    TABLE_EACH(&producers->by_id, struct producer, producer, entry)
        if (producer->active_ms <= active_ms && producer->transaction_start_offset < 0)
            forget(producers, producer);
}

int64_t producers_first_open_offset(const struct producers *producers) {
    const struct producer *oldest = LIST_FIRST_ITEM(&producers->open, struct producer, open_link);
    return oldest ? oldest->transaction_start_offset : INT64_MAX;
}

void producers_encode(const struct producers *producers, struct buffer *out) {
    ARRAY(struct producer_snapshot_producer_entry) entries = {0};
    TABLE_EACH(&producers->by_id, struct producer, producer, entry) {
        struct producer_batch none = {.last_offset = -1, .last_sequence = NO_SEQUENCE};
        for (int i = 0; i < MAX(producer->batch_count, 1); i++) {
            struct producer_batch batch = i < producer->batch_count ? producer->batches[i] : none;
            bool is_last = i + 1 >= producer->batch_count;
            ARRAY_PUSH(&entries,
                       (struct producer_snapshot_producer_entry){
                           .producer_id = producer->id,
                           .epoch = producer->epoch,
                           .last_sequence = batch.last_sequence,
                           .last_offset = batch.last_offset,
                           .offset_delta = batch.offset_delta,
                           .timestamp = is_last ? producer->last_timestamp : batch.timestamp,
                           .coordinator_epoch = producer->coordinator_epoch,
                           .current_txn_first_offset = producer->transaction_start_offset,
                       });
        }
    }
    struct producer_snapshot snapshot = {.producer_entries = entries.items,
                                         .producer_entry_count = (int32_t)entries.count};
    size_t start = out->size, body = start + SNAPSHOT_BODY_POSITION;
    write_i16(out, SNAPSHOT_VERSION);
    producer_snapshot_encode(&snapshot, SNAPSHOT_VERSION, out);
    store_i32(out->data + start + SNAPSHOT_CRC_POSITION,
              (int32_t)crc32c(out->data + body, out->size - body));
    ARRAY_FREE(&entries);
}

static int compare_transaction_starts(const void *a, const void *b) {
    return COMPARE((*(struct producer *const *)a)->transaction_start_offset,
                   (*(struct producer *const *)b)->transaction_start_offset);
}

static void list_open_transactions(struct producers *producers) {
    ARRAY(struct producer *) open = {0};
    TABLE_EACH(&producers->by_id, struct producer, producer, entry)
        if (producer->transaction_start_offset >= 0)
            ARRAY_PUSH(&open, producer);
    ARRAY_SORT(&open, compare_transaction_starts);
    producers->open = (struct list){0};
    for (size_t i = 0; i < open.count; i++)
        list_append(&producers->open, &open.items[i]->open_link);
    ARRAY_FREE(&open);
}

static int16_t count_batches_below(const struct producer *producer, int64_t offset) {
    int16_t count = 0;
    while (count < producer->batch_count && producer->batches[count].last_offset < offset)
        count++;
    return count;
}

static bool leads_up_to(const struct producer *producer, const struct batch *batch) {
    const struct producer_batch *last = producer_last_batch(producer);
    return batch->base_sequence == NO_SEQUENCE || batch->producer_epoch != producer->epoch ||
           batch->base_sequence == (last ? sequence_add(last->last_sequence, 1) : 0);
}

/* The replay lacks what retention or compaction removed after its snapshot. Then the batches still
 * remembered are the better word. With none, the producer is forgotten, since a sequence that is
 * out of date would refuse its next batch. A transaction whose marker is cut is always open again.
 */
static void rewind_one(struct producers *producers, const struct producer *earlier,
                       const struct batch *first) {
    struct producer *producer = find(producers, first->producer_id);
    bool was_open = earlier && earlier->transaction_start_offset >= 0;
    if (!producer && !was_open)
        return; /* It has expired. */
    if (!producer)
        producer = find_or_add(producers, earlier->id, earlier->epoch);
    producer->batch_count = count_batches_below(producer, first->base_offset);
    producer->marker_offset = -1;
    const struct producer_batch *last = producer_last_batch(producer);
    const struct producer_batch *replayed = earlier ? producer_last_batch(earlier) : NULL;
    if (last && !(replayed && replayed->last_offset == last->last_offset)) {
        producer->last_timestamp = last->timestamp;
        if (producer->transaction_start_offset >= first->base_offset)
            producer->transaction_start_offset = -1;
        if (producer->transaction_start_offset < 0 && earlier)
            producer->transaction_start_offset = earlier->transaction_start_offset;
    } else if (earlier && (last || was_open || leads_up_to(earlier, first))) {
        struct producer rewound = *earlier;
        rewound.entry = producer->entry;
        rewound.active_ms = producer->active_ms;
        *producer = rewound;
    } else {
        forget(producers, producer);
    }
}

void producers_rewind(struct producers *producers, const struct producers *earlier,
                      const struct batch *firsts, size_t count) {
    for (size_t i = 0; i < count; i++)
        rewind_one(producers, find(earlier, firsts[i].producer_id), &firsts[i]);
    list_open_transactions(producers);
}

bool producers_decode(struct producers *producers, struct bytes bytes, int64_t written_ms,
                      struct err *err) {
    struct reader reader = reader_of(bytes);
    struct arena arena = {0};
    struct producer_snapshot snapshot;
    int version = read_i16(&reader);
    bool ok = producer_snapshot_decode(&reader, version, &arena, &snapshot, err);
    if (ok && snapshot.crc !=
                  crc32c(bytes.data + SNAPSHOT_BODY_POSITION, bytes.size - SNAPSHOT_BODY_POSITION))
        ok = fail(err, CORRUPT_MESSAGE, "its bytes do not match its CRC");
    for (int32_t i = 0; ok && i < snapshot.producer_entry_count; i++) {
        const struct producer_snapshot_producer_entry *entry = &snapshot.producer_entries[i];
        struct producer *producer = find_or_add(producers, entry->producer_id, entry->epoch);
        producer->last_timestamp = entry->timestamp;
        producer->active_ms = written_ms;
        producer->coordinator_epoch = entry->coordinator_epoch;
        producer->transaction_start_offset = entry->current_txn_first_offset;
        if (entry->last_offset >= 0)
            remember(producer, (struct producer_batch){.last_offset = entry->last_offset,
                                                       .timestamp = entry->timestamp,
                                                       .last_sequence = entry->last_sequence,
                                                       .offset_delta = entry->offset_delta});
    }
    list_open_transactions(producers);
    arena_free(&arena);
    return ok;
}
