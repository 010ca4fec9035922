#include "log/aborts.h"

#include "protocol/wire.h"

enum { VERSION = 0 };

void abort_entry_write(struct buffer *entries, const struct aborted_transaction *aborted) {
    write_i16(entries, VERSION);
    write_i64(entries, aborted->producer_id);
    write_i64(entries, aborted->first_offset);
    write_i64(entries, aborted->last_offset);
    write_i64(entries, aborted->stable_offset);
}

struct aborted_transaction abort_entry_read(const uint8_t *entry) {
    return (struct aborted_transaction){load_i64(entry + 2), load_i64(entry + 10),
                                        load_i64(entry + 18), load_i64(entry + 26)};
}

bool aborts_select(struct bytes entries, int64_t from, int64_t to, abort_array *out) {
    size_t count = entries.size / ABORT_ENTRY_BYTES, low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (abort_entry_read(entries.data + middle * ABORT_ENTRY_BYTES).last_offset < from)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i < count; i++) {
        struct aborted_transaction aborted = abort_entry_read(entries.data + i * ABORT_ENTRY_BYTES);
        if (aborted.first_offset < to)
            ARRAY_PUSH(out, aborted);
        if (aborted.stable_offset >= to)
            return true;
    }
    return false;
}

static int compare_starts(const void *first, const void *second) {
    const struct aborted_transaction *a = first, *b = second;
    return COMPARE(a->first_offset, b->first_offset);
}

void aborts_sort_by_start(abort_array *aborts) { ARRAY_SORT(aborts, compare_starts); }

static int compare_producers(const void *first, const void *second) {
    const struct aborted_transaction *a = first, *b = second;
    return a->producer_id != b->producer_id ? COMPARE(a->producer_id, b->producer_id)
                                            : compare_starts(a, b);
}

void aborts_sort_by_producer(abort_array *aborts) { ARRAY_SORT(aborts, compare_producers); }

static int compare_to_batch(const void *key, const void *item) {
    const struct batch *batch = key;
    const struct aborted_transaction *aborted = item;
    if (batch->producer_id != aborted->producer_id)
        return COMPARE(batch->producer_id, aborted->producer_id);
    return (batch->base_offset > aborted->last_offset) -
           (batch->base_offset < aborted->first_offset);
}

bool aborts_cover(const abort_array *aborts, const struct batch *batch) {
    return aborts->count > 0 && batch_has(batch, BATCH_TRANSACTIONAL) &&
           bsearch(batch, aborts->items, aborts->count, sizeof(*aborts->items), compare_to_batch);
}
