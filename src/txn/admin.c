/* Describing and listing transactions. */
#include "base/text.h"
#include "txn/txn.h"

/* Kafka knows the last two, though no transaction is ever seen in them. */
static const char *const phase_names[] = {
    "Empty",          "Ongoing",       "PrepareCommit", "PrepareAbort",
    "CompleteCommit", "CompleteAbort", "Dead",          "PrepareEpochFence",
};

void txns_describe(const struct txns *txns, struct describe_transactions_response_state *out,
                   struct arena *arena) {
    const struct txn *txn = txns_find(txns, out->transactional_id);
    if (!txn) {
        out->error_code = TRANSACTIONAL_ID_NOT_FOUND;
        return;
    }
    const struct txn_state *state = &txn->state;
    out->transaction_state = phase_names[state->phase];
    out->transaction_timeout_ms = state->timeout_ms;
    out->transaction_start_time_ms = state->started_ms;
    out->producer_id = state->producer.id;
    out->producer_epoch = state->producer.epoch;
    out->topics = describe_transactions_response_topic_new(arena, state->partition_count);
    for (int32_t i = 0, length; i < state->partition_count; i += length) {
        const struct txn_partition *first = &state->partitions[i];
        length = txn_partitions_of_topic(first, state->partition_count - i);
        out->topics[out->topic_count++] = (struct describe_transactions_response_topic){
            arena_text(arena, first->topic), txn_partitions_indexes(first, length, arena), length};
    }
}

static unsigned phase_bit(const char *name) {
    for (unsigned phase = 0; phase < COUNT_OF(phase_names); phase++)
        if (text_equal(name, phase_names[phase]))
            return 1U << phase;
    return 0;
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

struct txn_filter txn_filter_of(const struct list_transactions_request *in,
                                struct list_transactions_response *out, struct arena *arena) {
    unsigned phases = in->state_filter_count == 0 ? ~0U : 0;
    out->unknown_state_filters = ARENA_ARRAY(arena, const char *, in->state_filter_count);
    for (int32_t i = 0; i < in->state_filter_count; i++) {
        unsigned bit = phase_bit(in->state_filters[i]);
        phases |= bit;
        if (!bit)
            out->unknown_state_filters[out->unknown_state_filter_count++] = in->state_filters[i];
    }
    size_t count = (size_t)in->producer_id_filter_count;
    int64_t *ids = arena_copy(arena, in->producer_id_filters, count * sizeof(*ids));
    array_sort(ids, count, sizeof(*ids), compare_ids);
    return (struct txn_filter){phases, ids, in->producer_id_filter_count, in->duration_filter};
}

static bool passes(const struct txn_filter *filter, const struct txn_state *state,
                   int64_t wall_ms) {
    return (filter->phases & 1U << state->phase) &&
           (filter->min_duration_ms < 0 || state->started_ms < wall_ms - filter->min_duration_ms) &&
           (filter->producer_id_count == 0 ||
            bsearch(&state->producer.id, filter->producer_ids, (size_t)filter->producer_id_count,
                    sizeof(int64_t), compare_ids));
}

void txns_list(const struct txns *txns, const struct txn_filter *filter, int64_t wall_ms,
               struct list_transactions_response *out, struct arena *arena) {
    out->transaction_state_count = 0;
    out->transaction_states =
        list_transactions_response_state_new(arena, (int32_t)table_count(&txns->by_id));
    TABLE_EACH(&txns->by_id, struct txn, txn, entry) {
        if (passes(filter, &txn->state, wall_ms))
            out->transaction_states[out->transaction_state_count++] =
                (struct list_transactions_response_state){arena_text(arena, txn->id),
                                                          txn->state.producer.id,
                                                          phase_names[txn->state.phase]};
    }
}
