/* The records of __transaction_state, in Kafka's format: schema/record/transaction_log.schema, in
 * the form of protocol/coordinator_record.h. Each id has one key, whose value is all of its state.
 *
 * Kafka keeps only in memory whether a producer may repeat the request that raised its epoch. Here
 * that is so exactly when the value has a previous_producer_id, so it survives a failover. */
#include "protocol/coordinator_record.h"
#include "schema/transaction_log.h"
#include "txn/txn.h"

#include <inttypes.h>

enum {
    VALUE_VERSION = 1,
    MAX_FIXED_BYTES = 96, /* Of a key and value with every tag, but no id and no partitions. */
    MAX_TOPIC_FRAMING_BYTES = 8,
};

static struct transaction_log_value value_of(const struct txn_state *state, struct arena *arena) {
    struct transaction_log_value value = transaction_log_value_defaults;
    value.producer_id = state->producer.id;
    value.producer_epoch = state->producer.epoch;
    value.previous_producer_id = state->previous_id;
    value.next_producer_id = state->next_id;
    value.client_transaction_version = state->protocol;
    value.transaction_timeout_ms = state->timeout_ms;
    value.transaction_status = (int8_t)state->phase;
    value.transaction_start_timestamp_ms = state->started_ms;
    value.transaction_last_update_timestamp_ms = state->updated_ms;
    value.transaction_partition_count = state->phase == TXN_EMPTY ? -1 : 0;
    value.transaction_partitions = transaction_log_value_topic_new(arena, state->partition_count);
    for (int32_t i = 0, length; i < state->partition_count; i += length) {
        const struct txn_partition *first = &state->partitions[i];
        length = txn_partitions_of_topic(first, state->partition_count - i);
        value.transaction_partitions[value.transaction_partition_count++] =
            (struct transaction_log_value_topic){
                first->topic, txn_partitions_indexes(first, length, arena), length};
    }
    return value;
}

/* The partitions are the caller's to free. */
static struct txn_state state_of(const struct transaction_log_value *value, struct arena *arena) {
    int32_t count = 0;
    for (int32_t t = 0; t < value->transaction_partition_count; t++)
        count += value->transaction_partitions[t].partition_id_count;
    struct txn_partition *partitions = ARENA_ARRAY(arena, struct txn_partition, count);
    for (int32_t t = 0, next = 0; t < value->transaction_partition_count; t++) {
        const struct transaction_log_value_topic *topic = &value->transaction_partitions[t];
        for (int32_t p = 0; p < topic->partition_id_count; p++)
            partitions[next++] = (struct txn_partition){topic->topic, topic->partition_ids[p]};
    }
    count = txn_partitions_sort(partitions, count);
    return (struct txn_state){
        .phase = (enum txn_phase)value->transaction_status,
        .producer = {value->producer_id, value->producer_epoch},
        .previous_id = value->previous_producer_id,
        .next_id = value->next_producer_id,
        .protocol = value->client_transaction_version,
        .timeout_ms = value->transaction_timeout_ms,
        .started_ms = value->transaction_start_timestamp_ms,
        .updated_ms = value->transaction_last_update_timestamp_ms,
        .partitions =
            count == 0 ? NULL
                       : txn_partitions_copy(partitions, count,
                                             memory_alloc(txn_partitions_size(partitions, count))),
        .partition_count = count,
    };
}

static bool check_value(const struct transaction_log_value *value, struct err *err) {
    int phase = (uint8_t)value->transaction_status;
    bool has_partitions = value->transaction_partition_count > 0;
    if (phase >= TXN_PHASE_COUNT || value->producer_id < 0 || value->producer_epoch < 0 ||
        (phase == TXN_ONGOING && value->producer_epoch > TXN_LAST_EPOCH) ||
        (phase == TXN_EMPTY && has_partitions))
        return fail(err, CORRUPT_MESSAGE,
                    "no transaction has state %d, producer %" PRId64 ", epoch %d and %d topics",
                    phase, value->producer_id, value->producer_epoch,
                    value->transaction_partition_count);
    return true;
}

static bool replay_state(struct txns *txns, struct reader *key_reader, struct bytes bytes,
                         struct arena *arena, struct err *err) {
    struct transaction_log_key key;
    if (!transaction_log_key_decode(key_reader, 0, arena, &key, err))
        return false;
    struct txn *txn = txns_find(txns, key.transactional_id);
    if (!bytes.data) {
        if (txn)
            txns_remove(txn);
        return true;
    }
    struct transaction_log_value value;
    if (!record_value_decode(&transaction_log_value_type, bytes, arena, &value, err) ||
        !check_value(&value, err))
        return false;
    if (!txn)
        txn = txns_add(txns, key.transactional_id);
    free((void *)txn->state.partitions);
    txn->state = state_of(&value, arena);
    return true;
}

bool txns_replay(struct txns *txns, struct bytes key, struct bytes value, struct err *err) {
    struct reader key_reader = reader_of(key);
    int16_t type = read_i16(&key_reader);
    if (key_reader.failed)
        return fail(err, CORRUPT_MESSAGE, "a key of %zu bytes has no record type", key.size);
    uint64_t scratch[64];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    bool ok =
        type != TRANSACTION_LOG_KEY_TYPE || replay_state(txns, &key_reader, value, &arena, err);
    arena_free(&arena);
    if (!ok)
        err->code = CORRUPT_MESSAGE;
    return ok;
}

static void emit_and_settle(struct txns *txns, const char *transactional_id,
                            const struct transaction_log_value *value, struct decision *decision) {
    emit_record(decision, &transaction_log_key_type,
                &(struct transaction_log_key){transactional_id}, &transaction_log_value_type, value,
                VALUE_VERSION);
    struct bytes key, bytes;
    struct err err;
    bool is_sound = decision_next_record(decision, &decision->settled_bytes, &key, &bytes) &&
                    txns_replay(txns, key, bytes, &err);
    ASSERT(is_sound);
}

void txns_store(struct txns *txns, const char *transactional_id, struct txn_state state,
                struct decision *decision) {
    uint64_t scratch[64];
    struct arena arena;
    arena_init(&arena, scratch, sizeof(scratch));
    state.updated_ms = decision->wall_ms;
    struct transaction_log_value value = value_of(&state, &arena);
    emit_and_settle(txns, transactional_id, &value, decision);
    arena_free(&arena);
    txn_watch(txns_find(txns, transactional_id), decision);
}

void txn_forget(struct txn *txn, struct decision *decision) {
    emit_and_settle(txn->set, txn->id, NULL, decision);
}

bool txn_state_fits(const char *transactional_id, const struct txn_state *state,
                    const struct decision *decision) {
    int32_t count = state->partition_count;
    size_t size = MAX_FIXED_BYTES + strlen(transactional_id) + (size_t)count * sizeof(int32_t);
    for (int32_t i = 0; i < count; i += txn_partitions_of_topic(state->partitions + i, count - i))
        size += MAX_TOPIC_FRAMING_BYTES + strlen(state->partitions[i].topic);
    return decision_fits_alone(decision, size);
}
