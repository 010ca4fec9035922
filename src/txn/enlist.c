/* Adding partitions to a transaction, which begins it. */
#include "txn/txn.h"

static void set_codes(const struct txn_enlistment *enlistment, enum kafka_code code) {
    for (int32_t i = 0; i < enlistment->partition_count; i++)
        enlistment->codes[i] = code;
}

/* This is checked against the coordinator's own metadata, which none of its successors can be
 * behind. So a partition that one of them does not know has been deleted, and needs no marker. */
static bool check_existence(const struct txn_enlistment *enlistment, const struct image *image) {
    bool all_exist = true;
    for (int32_t i = 0; i < enlistment->partition_count; i++) {
        bool exists = txn_partition_find(enlistment->partitions[i], image) != NULL;
        enlistment->codes[i] = exists ? OPERATION_NOT_ATTEMPTED : UNKNOWN_TOPIC_OR_PARTITION;
        all_exist &= exists;
    }
    return all_exist;
}

static bool includes(const struct txn_state *state, const struct txn_partition *partition) {
    return state->phase == TXN_ONGOING && state->partition_count > 0 &&
           bsearch(partition, state->partitions, (size_t)state->partition_count, sizeof(*partition),
                   txn_partition_compare);
}

/* Returns whether there is a transaction, and all are part of it. */
static bool verify(const struct txn *txn, const struct txn_enlistment *enlistment) {
    bool has_all = txn->state.phase == TXN_ONGOING;
    for (int32_t i = 0; i < enlistment->partition_count; i++) {
        bool has = includes(&txn->state, &enlistment->partitions[i]);
        enlistment->codes[i] = has ? NO_ERROR : TRANSACTION_ABORTABLE;
        has_all &= has;
    }
    return has_all;
}

static enum kafka_code add(struct txn *txn, const struct txn_enlistment *enlistment,
                           struct decision *decision) {
    struct txn_state state = txn->state;
    if (state.phase != TXN_ONGOING) {
        state.phase = TXN_ONGOING;
        state.started_ms = decision->wall_ms;
        state.previous_id = -1;
        state.partition_count = 0;
    }
    int32_t count = state.partition_count + enlistment->partition_count;
    struct txn_partition *all = NEW_ARRAY(struct txn_partition, count);
    for (int32_t i = 0; i < count; i++)
        all[i] = i < state.partition_count ? state.partitions[i]
                                           : enlistment->partitions[i - state.partition_count];
    state.partition_count = txn_partitions_sort(all, count);
    state.partitions = all;
    state.protocol = enlistment->protocol;
    bool fits =
        state.partition_count <= TXN_MAX_PARTITIONS && txn_state_fits(txn->id, &state, decision);
    if (fits)
        txns_store(txn->set, txn->id, state, decision);
    else
        txn_note(txn->id, decision,
                 "it cannot have %d partitions: the limit is %d, in a record that fits "
                 "max.message.bytes of __transaction_state, %zu",
                 state.partition_count, TXN_MAX_PARTITIONS, decision->max_batch_bytes);
    free(all);
    return fits ? NO_ERROR : UNKNOWN_SERVER_ERROR;
}

static void stop_waiting(struct txn_enlistment *enlistment) {
    list_remove(&enlistment->txn->waiting, &enlistment->link);
    deadline_clear(&enlistment->txn->set->deadlines, &enlistment->deadline);
}

static void lose_patience(struct deadline *deadline, struct decision *decision) {
    struct txn_enlistment *enlistment = CONTAINER_OF(deadline, struct txn_enlistment, deadline);
    stop_waiting(enlistment);
    set_codes(enlistment, CONCURRENT_TRANSACTIONS);
    decision_answer(decision, enlistment->call);
}

/* A producer begins its next transaction as soon as the last is decided. Holding the request until
 * the markers are written saves it a pause and a retry. */
static void start_waiting(struct txn *txn, struct txn_enlistment *enlistment,
                          const struct decision *decision) {
    enlistment->txn = txn;
    enlistment->deadline = (struct deadline){0};
    list_append(&txn->waiting, &enlistment->link);
    deadline_set(&txn->set->deadlines, &enlistment->deadline,
                 decision->now_ms + enlistment->patience_ms, lose_patience);
}

static void enlist(struct txn *txn, struct txn_enlistment *enlistment, struct decision *decision) {
    enum kafka_code code = txn_identify(txn, enlistment->producer);
    if (code != NO_ERROR)
        set_codes(enlistment, code);
    else if (txn_is_ending(txn))
        set_codes(enlistment, CONCURRENT_TRANSACTIONS);
    else if (!verify(txn, enlistment) && !enlistment->only_verifies)
        set_codes(enlistment, add(txn, enlistment, decision));
}

void txns_enlist(struct txns *txns, const struct image *image, struct txn_enlistment *enlistment,
                 struct decision *decision) {
    struct txn *txn = txns_find(txns, enlistment->transactional_id);
    bool all_exist = check_existence(enlistment, image);
    if (all_exist && txn && txn_is_ending(txn) && !enlistment->only_verifies) {
        start_waiting(txn, enlistment, decision);
        return;
    }
    if (all_exist && txn)
        enlist(txn, enlistment, decision);
    else if (all_exist)
        set_codes(enlistment, INVALID_PRODUCER_ID_MAPPING);
    decision_answer(decision, enlistment->call);
}

void txn_admit_waiting(struct txn *txn, const struct image *image, struct decision *decision) {
    LIST_EACH(&txn->waiting, struct txn_enlistment, enlistment, link) {
        stop_waiting(enlistment);
        txns_enlist(txn->set, image, enlistment, decision);
    }
}
