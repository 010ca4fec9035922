/* The caller's side of a transaction: asks the sender for each step, and waits. */
#include "client/transaction.h"

#include "client/producer_state.h"

static const char *const phase_words[] = {
    [PHASE_NEW] = "the producer is not initialized",
    [PHASE_INITIALIZING] = "the producer is being initialized",
    [PHASE_READY] = "no transaction is open",
    [PHASE_OPEN] = "a transaction is open",
    [PHASE_COMMITTING] = "a transaction is being committed",
    [PHASE_ABORTING] = "a transaction is being aborted",
};

static bool refuse_step(const struct transaction *transaction, const char *verb, struct err *err) {
    return fail(err, INVALID_REQUEST, "cannot %s while %s", verb, phase_words[transaction->phase]);
}

static bool check_alive(const struct producer *producer, struct err *err) {
    if (producer->has_failed)
        *err = producer->failure;
    return !producer->has_failed;
}

static bool await_step(struct producer *producer, int64_t deadline_ms, struct err *err) {
    const struct transaction *transaction = &producer->transaction;
    while (transaction->phase != PHASE_READY) {
        if (!(transaction->phase == PHASE_ABORTING ? check_alive : producer_check_running)(producer,
                                                                                           err))
            return false;
        if (producer->is_interrupted)
            return fail(err, UNKNOWN_SERVER_ERROR, "interrupted");
        if (!condition_wait(&producer->progress, &producer->mutex, deadline_ms) &&
            transaction->phase != PHASE_READY)
            return fail(err, REQUEST_TIMED_OUT, "time ran out while %s: %s",
                        phase_words[transaction->phase],
                        transaction->problem.code != NO_ERROR ? transaction->problem.message
                                                              : "a broker has not answered");
    }
    return true;
}

/* Starts the step unless it has been asked for already. It may have ended since. */
static bool take_step(struct producer *producer, enum transaction_phase step, int64_t deadline_ms,
                      struct err *err) {
    struct transaction *transaction = &producer->transaction;
    if (transaction->asked != step) {
        if (!check_alive(producer, err))
            return false;
        transaction->phase = transaction->asked = step;
        client_wake(producer->client);
    }
    if (!await_step(producer, deadline_ms, err))
        return false;
    transaction->asked = PHASE_READY;
    return true;
}

bool transaction_init(struct producer *producer, int64_t deadline_ms, struct err *err) {
    ASSERT(producer->config->transactional_id);
    mutex_lock(&producer->mutex);
    const struct transaction *transaction = &producer->transaction;
    bool ok = transaction->asked <= PHASE_INITIALIZING
                  ? take_step(producer, PHASE_INITIALIZING, deadline_ms, err)
                  : refuse_step(transaction, "initialize", err);
    mutex_unlock(&producer->mutex);
    return ok;
}

bool transaction_begin(struct producer *producer, struct err *err) {
    mutex_lock(&producer->mutex);
    struct transaction *transaction = &producer->transaction;
    bool ok = producer_check_running(producer, err) &&
              (transaction->phase == PHASE_READY || refuse_step(transaction, "begin", err));
    if (ok)
        transaction->phase = transaction->asked = PHASE_OPEN;
    mutex_unlock(&producer->mutex);
    return ok;
}

bool transaction_commit(struct producer *producer, int64_t deadline_ms, struct err *err) {
    mutex_lock(&producer->mutex);
    const struct transaction *transaction = &producer->transaction;
    bool ok = transaction->asked == PHASE_OPEN || transaction->asked == PHASE_COMMITTING
                  ? take_step(producer, PHASE_COMMITTING, deadline_ms, err)
                  : refuse_step(transaction, "commit", err);
    mutex_unlock(&producer->mutex);
    return ok;
}

static bool is_in_doubt(const struct transaction *transaction) {
    return transaction->asked == PHASE_COMMITTING &&
           (transaction->may_have_committed || transaction->phase == PHASE_READY);
}

bool transaction_abort(struct producer *producer, int64_t deadline_ms, struct err *err) {
    mutex_lock(&producer->mutex);
    const struct transaction *transaction = &producer->transaction;
    bool ok = transaction->asked < PHASE_OPEN ? refuse_step(transaction, "abort", err)
              : is_in_doubt(transaction)
                  ? fail(err, INVALID_REQUEST, "cannot abort what may have been committed")
                  : take_step(producer, PHASE_ABORTING, deadline_ms, err);
    mutex_unlock(&producer->mutex);
    return ok;
}

bool transaction_is_committing(struct producer *producer) {
    mutex_lock(&producer->mutex);
    bool is_committing = producer->transaction.asked == PHASE_COMMITTING;
    mutex_unlock(&producer->mutex);
    return is_committing;
}

bool transaction_is_in_doubt(struct producer *producer) {
    mutex_lock(&producer->mutex);
    bool is_unknown = is_in_doubt(&producer->transaction);
    mutex_unlock(&producer->mutex);
    return is_unknown;
}

bool transaction_was_taken_away(const struct err *err) {
    switch (err->code) {
    case PRODUCER_FENCED:
    case INVALID_PRODUCER_EPOCH:
    case INVALID_PRODUCER_ID_MAPPING:
    case INVALID_TXN_STATE:
    case TRANSACTION_ABORTABLE:
    case UNKNOWN_PRODUCER_ID: return true;
    default: return false;
    }
}
