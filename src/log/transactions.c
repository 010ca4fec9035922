#include "log/transactions.h"

#include "log/state.h"

#include <inttypes.h>

/* A producer that the log does not know may start at any sequence. If its first batch is turned
 * away while the coordinator is busy, the second must not get in ahead, or the first never could.
 * So the lowest sequence that it has offered is kept until a batch is let through. */
struct newcomer {
    struct table_entry entry;
    int64_t id, heard_ms;
    int32_t lowest_sequence;
    int16_t epoch;
};

enum { MAX_NEWCOMERS = 1024 }; /* Beyond it the oldest is forgotten. */

static struct newcomer *find_newcomer(const struct log *log, int64_t id) {
    return TABLE_FIND(&log->newcomers, &id, sizeof(id), struct newcomer, entry);
}

static void forget_newcomer(struct log *log, struct newcomer *newcomer) {
    table_remove(&log->newcomers, &newcomer->entry);
    free(newcomer);
}

static void note_newcomer(struct log *log, const struct batch *batch, int64_t wall_ms) {
    struct newcomer *newcomer = find_newcomer(log, batch->producer_id);
    if (!newcomer) {
        TABLE_EACH(&log->newcomers, struct newcomer, oldest, entry) {
            if (table_count(&log->newcomers) < MAX_NEWCOMERS)
                break;
            forget_newcomer(log, oldest);
        }
        newcomer = NEW(struct newcomer);
        *newcomer = (struct newcomer){.id = batch->producer_id, .epoch = NO_EPOCH};
        table_add(&log->newcomers, &newcomer->entry, &newcomer->id, sizeof(newcomer->id));
    }
    newcomer->heard_ms = wall_ms;
    if (batch->producer_epoch > newcomer->epoch ||
        (batch->producer_epoch == newcomer->epoch &&
         batch->base_sequence < newcomer->lowest_sequence)) {
        newcomer->epoch = batch->producer_epoch;
        newcomer->lowest_sequence = batch->base_sequence;
    }
}

void log_expire_newcomers(struct log *log, int64_t heard_ms) {
    TABLE_EACH(&log->newcomers, struct newcomer, newcomer, entry)
        if (newcomer->heard_ms <= heard_ms)
            forget_newcomer(log, newcomer);
}

bool log_begin_guard(struct log *log, const struct batch *batch, int64_t wall_ms, bool *is_open,
                     struct txn_guard *guard, struct err *err) {
    const struct producer *producer = producers_find(&log->producers, batch->producer_id);
    guard->end_offset = log_end_offset(log);
    guard->producer_epoch = batch->producer_epoch;
    *is_open = producer && producer->transaction_start_offset >= 0 &&
               producer->epoch == batch->producer_epoch;
    if (!producer)
        note_newcomer(log, batch, wall_ms);
    return producer_check_epoch(producer, batch->producer_epoch, err);
}

/* In version 2 the marker that ends this transaction has a higher epoch. One of the same epoch ends
 * the transaction before, and may well land while the coordinator is being asked. */
bool log_check_guard(const struct log *log, const struct txn_guard *guard, int64_t producer_id,
                     struct err *err) {
    const struct producer *producer = producers_find(&log->producers, producer_id);
    if (!producer_check_epoch(producer, guard->producer_epoch, err))
        return false;
    return !producer || guard->is_version_2 || producer->marker_offset < guard->end_offset ||
           fail(err, INVALID_TXN_STATE,
                "the transaction of producer %" PRId64 " ended before this write could join it",
                producer_id);
}

bool log_check_guarded(struct log *log, const struct txn_guard *guard, const struct batch *batch,
                       struct err *err) {
    const struct producer *producer = producers_find(&log->producers, batch->producer_id);
    if (producer && batch->base_sequence != NO_SEQUENCE && producer_find_original(producer, batch))
        return true;
    if (!log_check_guard(log, guard, batch->producer_id, err))
        return false;
    struct newcomer *newcomer = find_newcomer(log, batch->producer_id);
    int32_t lowest = guard->is_version_2 ? 0
                     : newcomer && newcomer->epoch == batch->producer_epoch
                         ? newcomer->lowest_sequence
                         : INT32_MAX;
    if (!producer && batch->base_sequence > lowest)
        return fail(err, OUT_OF_ORDER_SEQUENCE_NUMBER,
                    "producer %" PRId64 " sent sequence %d in epoch %d, but must start at %d",
                    batch->producer_id, batch->base_sequence, batch->producer_epoch, lowest);
    if (newcomer)
        forget_newcomer(log, newcomer);
    return true;
}

/* In version 2 a marker has the epoch after its transaction's. So one that has the epoch of the
 * open transaction is a late copy of the one before (KIP-1228), unless no epoch is left. */
bool log_check_marker(const struct log *log, const struct marker_write *marker, struct err *err) {
    const struct producer *producer = producers_find(&log->producers, marker->producer_id);
    if (!producer)
        return true;
    if (!producer_check_epoch(producer, marker->producer_epoch, err))
        return false;
    if (marker->transaction_version >= 2 && marker->producer_epoch == producer->epoch &&
        producer->transaction_start_offset >= 0 && producer->epoch != INT16_MAX)
        return fail(err, INVALID_PRODUCER_EPOCH,
                    "the marker is late: producer %" PRId64 " has begun another transaction in its "
                    "epoch, %d",
                    producer->id, producer->epoch);
    return marker->coordinator_epoch >= producer->coordinator_epoch ||
           fail(err, TRANSACTION_COORDINATOR_FENCED,
                "the marker has coordinator epoch %d, but the last of producer %" PRId64 " had %d",
                marker->coordinator_epoch, producer->id, producer->coordinator_epoch);
}
