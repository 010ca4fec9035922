#include "base/decision.h"

enum {
    SIZES_BYTES = 8, /* Also about what a record's framing takes in a batch. */
    MAX_FRAMING_BYTES = 32,
    BATCH_OVERHEAD_BYTES = 61,
};

void decision_free(struct decision *decision) {
    buffer_free(&decision->records);
    buffer_free(&decision->notes);
}

size_t decision_begin_record(struct decision *decision) {
    size_t record = decision->records.size;
    store_i32(buffer_extend(&decision->records, SIZES_BYTES) + 4, -1);
    return record;
}

void decision_end_key(struct decision *decision, size_t record) {
    struct buffer *records = &decision->records;
    store_i32(records->data + record, (int32_t)(records->size - record - SIZES_BYTES));
}

void decision_end_value(struct decision *decision, size_t record) {
    struct buffer *records = &decision->records;
    size_t value_start = record + SIZES_BYTES + (size_t)load_i32(records->data + record);
    /* A larger value fits no batch, so its machine drops it before anyone reads this size. */
    store_i32(records->data + record + 4, (int32_t)MIN(records->size - value_start, INT32_MAX));
}

bool decision_next_record(const struct decision *decision, size_t *position, struct bytes *key,
                          struct bytes *value) {
    if (*position == decision->records.size)
        return false;
    const uint8_t *record = decision->records.data + *position;
    int32_t value_size = load_i32(record + 4);
    *key = (struct bytes){record + SIZES_BYTES, (size_t)load_i32(record)};
    *value =
        value_size < 0 ? NULL_BYTES : (struct bytes){key->data + key->size, (size_t)value_size};
    *position += SIZES_BYTES + key->size + value->size;
    return true;
}

bool decision_fits_one_batch(const struct decision *decision) {
    return decision->records.size + BATCH_OVERHEAD_BYTES <= decision->max_batch_bytes;
}

size_t decision_largest_record_bytes(const struct decision *decision, size_t position) {
    size_t largest = 0;
    for (struct bytes key, value; decision_next_record(decision, &position, &key, &value);)
        largest = MAX(largest, key.size + value.size);
    return largest;
}

bool decision_fits_alone(const struct decision *decision, size_t size_bytes) {
    return size_bytes + MAX_FRAMING_BYTES + BATCH_OVERHEAD_BYTES <= decision->max_batch_bytes;
}

void deadline_set(struct heap *deadlines, struct deadline *deadline, int64_t at_ms,
                  void (*expire)(struct deadline *deadline, struct decision *decision)) {
    deadline->expire = expire;
    heap_set(deadlines, &deadline->node, at_ms);
}

void deadline_clear(struct heap *deadlines, struct deadline *deadline) {
    heap_remove(deadlines, &deadline->node);
}

bool deadline_expire_next(struct heap *deadlines, struct decision *decision) {
    struct heap_node *first = heap_first(deadlines);
    if (!first || first->deadline > decision->now_ms)
        return false;
    heap_remove(deadlines, first);
    struct deadline *deadline = CONTAINER_OF(first, struct deadline, node);
    deadline->expire(deadline, decision);
    return true;
}
