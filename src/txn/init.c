/* InitProducerId. A new producer fences the one before it. One that names its id and epoch only
 * wants a new epoch, to start its sequences again (KIP-360). */
#include "txn/txn.h"

static bool is_new(const struct txn_turn *turn) { return turn->producer.id < 0; }

static enum kafka_code admit(const struct txns *txns, const struct txn *txn,
                             const struct txn_turn *turn, struct decision *decision) {
    if (turn->timeout_ms <= 0 || turn->timeout_ms > txns->max_timeout_ms)
        return INVALID_TRANSACTION_TIMEOUT;
    if (!txn && table_count(&txns->by_id) >= TXNS_MAX_IDS) {
        txn_note(turn->transactional_id, decision,
                 "refused: its partition of __transaction_state has the limit of %d ids; lower "
                 "transactional.id.expiration.ms",
                 TXNS_MAX_IDS);
        return POLICY_VIOLATION;
    }
    if (txn && txn_is_ending(txn))
        return CONCURRENT_TRANSACTIONS;
    /* An id that has expired starts afresh, whoever asks. */
    if (!txn || is_new(turn) || txn_identify(txn, turn->producer) == NO_ERROR ||
        txn_has_predecessor(txn, turn->producer))
        return NO_ERROR;
    return PRODUCER_FENCED;
}

void txns_init_producer(struct txns *txns, struct txn_turn *turn, struct decision *decision) {
    struct txn *txn = txns_find(txns, turn->transactional_id);
    turn->next = NO_TXN_PRODUCER;
    turn->wants_fresh_id = false;
    turn->code = admit(txns, txn, turn, decision);
    if (turn->code != NO_ERROR)
        return;
    if (txn && txn->state.phase == TXN_ONGOING) {
        txn_note(txn->id, decision, "aborting: a producer starts while it is open");
        txn_fence(txn, !is_new(turn), decision);
        turn->code = CONCURRENT_TRANSACTIONS;
        return;
    }

    struct txn_state state = {
        .phase = TXN_EMPTY,
        .previous_id = txn ? turn->producer.id : -1,
        .next_id = -1,
        .timeout_ms = turn->timeout_ms,
        .started_ms = -1,
    };
    if (txn && txn_has_predecessor(txn, turn->producer) &&
        txn->state.producer.epoch <= TXN_LAST_EPOCH) {
        state.producer = txn->state.producer;
    } else if (txn && txn->state.producer.epoch < TXN_LAST_EPOCH) {
        state.producer = txn->state.producer;
        state.producer.epoch++;
    } else {
        state.producer = (struct txn_producer){turn->fresh_id, 0};
        turn->wants_fresh_id = turn->fresh_id < 0;
    }
    if (turn->wants_fresh_id)
        return;
    txns_store(txns, turn->transactional_id, state, decision);
    turn->next = state.producer;
}
