/* Ending a transaction: deciding its outcome, and completing it once its markers are written. */
#include "txn/txn.h"

static struct txn_state prepared(const struct txn *txn, bool is_commit, int16_t protocol,
                                 const struct decision *decision) {
    struct txn_state state = txn->state;
    if (state.phase != TXN_ONGOING)
        state.started_ms = decision->wall_ms;
    state.phase = is_commit ? TXN_PREPARE_COMMIT : TXN_PREPARE_ABORT;
    state.protocol = protocol;
    state.previous_id = -1;
    return state;
}

void txn_fence(struct txn *txn, bool may_resume, struct decision *decision) {
    struct txn_state state = prepared(txn, false, txn->set->protocol, decision);
    state.producer.epoch++;
    if (may_resume)
        state.previous_id = state.producer.id;
    txns_store(txn->set, txn->id, state, decision);
}

static enum kafka_code repeat(const struct txn *txn, bool is_commit) {
    return txn->state.phase == (is_commit ? TXN_COMPLETE_COMMIT : TXN_COMPLETE_ABORT)
               ? NO_ERROR
               : INVALID_TXN_STATE;
}

static enum kafka_code end_in_old_protocol(struct txn *txn, const struct txn_turn *turn,
                                           struct decision *decision) {
    enum kafka_code code = txn_identify(txn, turn->producer);
    if (code != NO_ERROR)
        return code;
    if (txn_is_ending(txn))
        return CONCURRENT_TRANSACTIONS;
    if (txn->state.phase != TXN_ONGOING)
        return repeat(txn, turn->is_commit);
    txns_store(txn->set, txn->id, prepared(txn, turn->is_commit, turn->protocol, decision),
               decision);
    return NO_ERROR;
}

/* An abort by the coordinator may have used the last epoch up, and it had no id to go on with. */
static enum kafka_code repeat_in_protocol_2(struct txn *txn, struct txn_turn *turn,
                                            struct decision *decision) {
    enum kafka_code code = repeat(txn, turn->is_commit);
    if (code != NO_ERROR || txn->state.producer.epoch <= TXN_LAST_EPOCH)
        return code;
    struct txn_state state = txn->state;
    state.producer = (struct txn_producer){turn->fresh_id, 0};
    turn->wants_fresh_id = turn->fresh_id < 0;
    if (!turn->wants_fresh_id)
        txns_store(txn->set, txn->id, state, decision);
    return NO_ERROR;
}

static enum kafka_code end_in_protocol_2(struct txn *txn, struct txn_turn *turn,
                                         struct decision *decision) {
    if (txn_is_ending(txn))
        return CONCURRENT_TRANSACTIONS;
    if (txn->state.phase != TXN_EMPTY && txn_has_predecessor(txn, turn->producer))
        return repeat_in_protocol_2(txn, turn, decision);
    enum kafka_code code = txn_identify(txn, turn->producer);
    if (code != NO_ERROR)
        return code;
    /* A producer cannot know whether a write that failed began a transaction. So it may abort
     * where there is none, and the new epoch then shuts that write out. */
    if (txn->state.phase != TXN_ONGOING && turn->is_commit)
        return INVALID_TXN_STATE;

    struct txn_state state = prepared(txn, turn->is_commit, turn->protocol, decision);
    state.previous_id = state.producer.id;
    if (state.producer.epoch++ == TXN_LAST_EPOCH) {
        state.next_id = turn->fresh_id;
        turn->wants_fresh_id = turn->fresh_id < 0;
    }
    if (!turn->wants_fresh_id)
        txns_store(txn->set, txn->id, state, decision);
    return NO_ERROR;
}

static struct txn_producer producer_after(const struct txn_state *state) {
    return state->next_id < 0 ? state->producer : (struct txn_producer){state->next_id, 0};
}

void txns_end(struct txns *txns, struct txn_turn *turn, struct decision *decision) {
    struct txn *txn = txns_find(txns, turn->transactional_id);
    turn->wants_fresh_id = false;
    if (!txn)
        turn->code = INVALID_PRODUCER_ID_MAPPING;
    else if (turn->protocol < TXN_PROTOCOL_2)
        turn->code = end_in_old_protocol(txn, turn, decision);
    else
        turn->code = end_in_protocol_2(txn, turn, decision);
    turn->next = turn->code == NO_ERROR ? producer_after(&txn->state) : NO_TXN_PRODUCER;
}

bool txns_have_new_ending(const struct txns *txns) { return !list_is_empty(&txns->new_endings); }

struct txn_ending txns_take_ending(struct txns *txns, struct arena *arena) {
    struct txn *txn = LIST_FIRST_ITEM(&txns->new_endings, struct txn, ending_link);
    ASSERT(txn);
    list_remove(&txns->new_endings, &txn->ending_link);
    const struct txn_state *state = &txn->state;
    size_t size = txn_partitions_size(state->partitions, state->partition_count);
    return (struct txn_ending){
        .transactional_id = arena_text(arena, txn->id),
        .token = txn->ending_token,
        .producer = state->producer,
        .is_commit = state->phase == TXN_PREPARE_COMMIT,
        .protocol = state->protocol,
        .partitions = txn_partitions_copy(state->partitions, state->partition_count,
                                          arena_alloc(arena, size)),
        .partition_count = state->partition_count,
    };
}

static struct txn *find_awaiting(const struct txns *txns, const struct txn_ending *ending) {
    struct txn *txn = txns_find(txns, ending->transactional_id);
    return txn && txn_is_ending(txn) && txn->ending_token == ending->token ? txn : NULL;
}

bool txns_await(const struct txns *txns, const struct txn_ending *ending) {
    return find_awaiting(txns, ending) != NULL;
}

void txns_complete(struct txns *txns, const struct image *image, const struct txn_ending *ending,
                   struct decision *decision) {
    struct txn *txn = find_awaiting(txns, ending);
    if (!txn)
        return;
    struct txn_state state = txn->state;
    state.phase = ending->is_commit ? TXN_COMPLETE_COMMIT : TXN_COMPLETE_ABORT;
    state.producer = producer_after(&state);
    state.next_id = -1;
    state.partition_count = 0;
    txns_store(txns, txn->id, state, decision);
    txn_admit_waiting(txn, image, decision);
}
