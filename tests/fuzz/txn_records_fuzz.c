/* Replays an arbitrary value in __transaction_state, and has a producer go on from there. */
#include "fuzz.h"

#include "schema/transaction_log.h"
#include "txn/txn.h"

static void write_markers(struct txns *txns, struct decision *decision, struct arena *arena) {
    while (txns_have_new_ending(txns)) {
        struct txn_ending ending = txns_take_ending(txns, arena);
        txns_complete(txns, &(struct image){0}, &ending, decision);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct broker_config config = {.transaction_max_timeout_ms = 1,
                                                .transaction_timeout_check_interval_ms = 1,
                                                .transactional_id_expiration_ms = 1,
                                                .transactional_id_expiry_check_interval_ms = 1};
    struct txns *txns = txns_new();
    struct rng rng = rng_from_seed(1);
    struct decision decision = {.wall_ms = DAY_MS, .rng = &rng, .max_batch_bytes = MIB};
    struct arena arena = {0};
    struct err err;
    struct bytes key = {(const uint8_t *)"\0\0\0\1x", 5};
    ASSERT(txns_replay(txns, key, (struct bytes){data, size}, &err) || err.code == CORRUPT_MESSAGE);
    txns_observe(txns, &(struct image){0}, &config);
    txns_activate(txns, &decision);

    struct describe_transactions_response_state state = {.transactional_id = "x"};
    txns_describe(txns, &state, &arena);
    txns_list(txns, &(struct txn_filter){~0U, .min_duration_ms = INT64_MAX}, DAY_MS,
              &(struct list_transactions_response){0}, &arena);
    struct txn_turn turn = {
        "x",          {state.producer_id, state.producer_epoch}, 1, false, (int16_t)(size % 3),
        .fresh_id = 1};
    (size % 2 ? txns_end : txns_init_producer)(txns, &turn, &decision);
    for (int round = 0; round < 3; round++) { /* A timeout is 25 days at most. */
        write_markers(txns, &decision, &arena);
        decision.now_ms += 30 * DAY_MS;
        while (deadline_expire_next(txns_deadlines(txns), &decision))
            ;
    }
    ASSERT(!txns_find(txns, "x"));
    arena_free(&arena);
    decision_free(&decision);
    txns_free(txns);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    int32_t partitions[] = {3, 1};
    struct transaction_log_value_topic topics[] = {{"u", partitions, 2}, {"t", partitions, 1}};
    for (int phase = 0; phase < TXN_PHASE_COUNT; phase++) {
        struct transaction_log_value value = transaction_log_value_defaults;
        value.previous_producer_id = value.next_producer_id = phase % 2 ? 5 : -1;
        value.producer_epoch = TXN_LAST_EPOCH;
        value.transaction_status = (int8_t)phase;
        value.transaction_partitions = topics;
        value.transaction_partition_count = phase == TXN_EMPTY ? -1 : 2;
        struct buffer seed = {0};
        write_i16(&seed, 1);
        transaction_log_value_encode(&value, 1, &seed);
        add(buffer_bytes(&seed));
        buffer_free(&seed);
    }
}
