/* log/transactions.h: what a leader checks before it appends a transaction's batch or marker.
 * Followers and recovery check nothing. All of these are Locked, as log.h explains. */
#pragma once

#include "log/log.h"

/* How a partition stood when the coordinator was asked whether it is part of a transaction. The
 * answer holds only until that transaction ends (KIP-890). */
struct txn_guard {
    int32_t leader_epoch;
    int64_t end_offset;
    int16_t producer_epoch;
    /* The caller's to set: the producer takes a new epoch for each transaction. */
    bool is_version_2;
};

/* Fills the guard's end offset and producer epoch. `is_open` is whether the producer has a
 * transaction open in the batch's epoch. Fails with INVALID_PRODUCER_EPOCH. Of the batch it reads
 * the producer's id and epoch, and the base sequence. */
MUST_USE bool log_begin_guard(struct log *log, const struct batch *batch, int64_t wall_ms,
                              bool *is_open, struct txn_guard *guard, struct err *err);
/* Fails with INVALID_PRODUCER_EPOCH or INVALID_TXN_STATE if the transaction has ended since. */
MUST_USE bool log_check_guard(const struct log *log, const struct txn_guard *guard,
                              int64_t producer_id, struct err *err);
/* The same just before log_append(), but that a retry passes; or OUT_OF_ORDER_SEQUENCE_NUMBER for a
 * producer's first batch here, if an earlier one must be missing. */
MUST_USE bool log_check_guarded(struct log *log, const struct txn_guard *guard,
                                const struct batch *batch, struct err *err);

struct marker_write {
    int64_t producer_id;
    int16_t producer_epoch;
    int32_t coordinator_epoch;
    bool is_commit;
    int8_t transaction_version;
};

/* Fails with INVALID_PRODUCER_EPOCH or TRANSACTION_COORDINATOR_FENCED. */
MUST_USE bool log_check_marker(const struct log *log, const struct marker_write *marker,
                               struct err *err);
