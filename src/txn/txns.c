/* The set of ids, and their deadlines. */
#include "metadata/levels.h"
#include "txn/txn.h"

struct txns *txns_new(void) { return NEW(struct txns); }

void txns_free(struct txns *txns) {
    if (!txns)
        return;
    TABLE_EACH(&txns->by_id, struct txn, txn, entry)
        txns_remove(txn);
    heap_free(&txns->deadlines);
    free(txns);
}

void txns_observe(struct txns *txns, const struct image *image,
                  const struct broker_config *config) {
    txns->protocol = image_transaction_version(image);
    txns->max_timeout_ms = config->transaction_max_timeout_ms;
    txns->id_expiration_ms = config->transactional_id_expiration_ms;
    txns->timeout_check_interval_ms = config->transaction_timeout_check_interval_ms;
    txns->expiry_check_interval_ms = config->transactional_id_expiry_check_interval_ms;
}

void txns_activate(struct txns *txns, struct decision *decision) {
    TABLE_EACH(&txns->by_id, struct txn, txn, entry)
        txn_watch(txn, decision);
}

struct heap *txns_deadlines(struct txns *txns) { return &txns->deadlines; }

struct txn *txns_find(const struct txns *txns, const char *transactional_id) {
    return TABLE_FIND_TEXT(&txns->by_id, transactional_id, struct txn, entry);
}

struct txn *txns_add(struct txns *txns, const char *transactional_id) {
    size_t length = strlen(transactional_id);
    struct txn *txn = memory_zeroed(1, sizeof(*txn) + length + 1);
    txn->set = txns;
    memcpy(txn->id, transactional_id, length + 1);
    table_add(&txns->by_id, &txn->entry, txn->id, length);
    return txn;
}

void txns_remove(struct txn *txn) {
    table_remove(&txn->set->by_id, &txn->entry);
    deadline_clear(&txn->set->deadlines, &txn->deadline);
    free((void *)txn->state.partitions);
    free(txn);
}

enum kafka_code txn_identify(const struct txn *txn, struct txn_producer producer) {
    if (producer.id != txn->state.producer.id)
        return INVALID_PRODUCER_ID_MAPPING;
    return producer.epoch == txn->state.producer.epoch && producer.epoch <= TXN_LAST_EPOCH
               ? NO_ERROR
               : PRODUCER_FENCED;
}

bool txn_has_predecessor(const struct txn *txn, struct txn_producer producer) {
    struct txn_producer now = txn->state.producer;
    return producer.id >= 0 && producer.id == txn->state.previous_id &&
           producer.epoch == (producer.id == now.id ? now.epoch - 1 : TXN_LAST_EPOCH);
}

static void time_out(struct deadline *deadline, struct decision *decision) {
    struct txn *txn = CONTAINER_OF(deadline, struct txn, deadline);
    txn_note(txn->id, decision, "aborting: it has been open for over its timeout of %d ms",
             txn->state.timeout_ms);
    txn_fence(txn, true, decision);
}

static void expire(struct deadline *deadline, struct decision *decision) {
    txn_forget(CONTAINER_OF(deadline, struct txn, deadline), decision);
}

/* Kafka looks at intervals, and applications come to rely on the slack. The wait is never longer
 * than the limit, whatever the last coordinator's clock said. */
static int64_t next_check_ms(const struct decision *decision, int64_t since_wall_ms,
                             int64_t limit_ms, int64_t interval_ms) {
    int64_t passed_ms = decision->wall_ms - MIN(MAX(since_wall_ms, 0), decision->wall_ms);
    int64_t due_ms = decision->now_ms + MAX(limit_ms - passed_ms, 0);
    return (due_ms / interval_ms + 1) * interval_ms;
}

void txn_watch(struct txn *txn, struct decision *decision) {
    struct txns *txns = txn->set;
    const struct txn_state *state = &txn->state;
    if (txn_is_ending(txn)) {
        deadline_clear(&txns->deadlines, &txn->deadline);
        txn->ending_token = rng_next(decision->rng);
        list_append(&txns->new_endings, &txn->ending_link);
    } else if (state->phase == TXN_ONGOING) {
        deadline_set(&txns->deadlines, &txn->deadline,
                     next_check_ms(decision, state->started_ms, state->timeout_ms,
                                   txns->timeout_check_interval_ms),
                     time_out);
    } else {
        deadline_set(&txns->deadlines, &txn->deadline,
                     next_check_ms(decision, state->updated_ms, txns->id_expiration_ms,
                                   txns->expiry_check_interval_ms),
                     expire);
    }
}

void txn_note(const char *transactional_id, struct decision *decision, const char *format, ...) {
    buffer_printf(&decision->notes, "transaction %s: ", transactional_id);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&decision->notes, format, arguments);
    va_end(arguments);
    buffer_append(&decision->notes, "", 1);
}
