/* Replays an arbitrary value in __share_group_state, loads it as a leader would, and reads on. */
#include "fuzz.h"

#include "group/share/states.h"
#include "group/share/window.h"
#include "schema/share_state.h"

static const struct share_snapshot_key key = {"g", {{1}}};

static bool next_batch(void *offset, struct offset_span *span) {
    span->first = span->last = (*(int64_t *)offset)++;
    return span->first < 1000;
}

static void read_on(const struct share_state_response_result *state) {
    struct window window = {MAX(state->start_offset, 0)};
    for (int32_t i = 0; i < state->batch_count; i++) {
        const struct share_state_response_batch *batch = &state->batches[i];
        window_restore(&window, (struct offset_span){batch->first_offset, batch->last_offset},
                       batch->delivery_state, batch->delivery_count);
    }
    struct lock_terms terms = {.holder = 1, .lock_ms = 1, .delivery_limit = 5, .max_locks = 100};
    int64_t offset = window_next_offset(&window, terms.max_locks);
    run_array acquired = {0};
    if (offset >= 0 && offset < 1000)
        ASSERT(window_acquire(&window, &(struct claim){offset, next_batch, &offset, 10}, &terms,
                              &acquired) > 0);
    window_release(&window, &terms);
    ASSERT(window_next_expiry_ms(&window) == INT64_MAX);
    ARRAY_FREE(&acquired);
    window_free(&window);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct share_states *states = share_states_new();
    struct rng rng = rng_from_seed(1);
    struct decision decision = {.rng = &rng, .max_batch_bytes = MIB};
    struct buffer key_bytes = {0};
    struct arena arena = {0};
    struct err err;
    write_i16(&key_bytes, SHARE_SNAPSHOT_KEY_TYPE);
    share_snapshot_key_encode(&key, 0, &key_bytes);
    ASSERT(
        share_states_replay(states, buffer_bytes(&key_bytes), (struct bytes){data, size}, &err) ||
        err.code == CORRUPT_MESSAGE);
    struct share_state_request_item item = {SHARE_OPEN, key.topic_id, .leader_epoch = INT32_MAX};
    struct share_state_response out;
    share_states_decide(states, &(struct image){0}, &(struct share_state_request){"g", &item, 1},
                        &out, &arena, &decision);
    ASSERT(out.results[0].error_code == NO_ERROR);
    read_on(&out.results[0]);
    arena_free(&arena);
    buffer_free(&key_bytes);
    decision_free(&decision);
    share_states_free(states);
    return 0;
}

void fuzz_seeds(void (*add)(struct bytes seed)) {
    struct share_snapshot_value_batch batches[] = {{5, 6, RECORD_AVAILABLE, 2},
                                                   {9, 20, RECORD_ACKNOWLEDGED, 1}};
    struct share_snapshot_value value = {
        .start_offset = 5, .state_batches = batches, .state_batch_count = 2};
    struct buffer seed = {0};
    write_i16(&seed, 0);
    share_snapshot_value_encode(&value, 0, &seed);
    add(buffer_bytes(&seed));
    buffer_free(&seed);
}
