/* server/partition_txn.h: a leader's writes for transactions. Threads and errors are as in
 * partition.h; log/transactions.h has struct txn_guard and struct marker_write.
 *
 *     partition_check_transaction() -> ask the coordinator, unless it is open
 *                                   -> partition_append_guarded() */
#pragma once

#include "log/transactions.h"
#include "server/partition.h"

/* As log_begin_guard(). It fills all of the guard but `is_version_2`, which it leaves alone. With
 * `is_open` no coordinator need be asked. For a producer's own batch pass the real one, since its
 * sequence is noted; otherwise the producer's id and epoch are enough. */
MUST_USE bool partition_check_transaction(struct partition *partition, const struct batch *batch,
                                          bool *is_open, struct txn_guard *guard, struct err *err);
/* As log_check_guard(), and NOT_LEADER_OR_FOLLOWER unless the leader epoch is still the guard's. */
MUST_USE bool partition_check_guard(struct partition *partition, const struct txn_guard *guard,
                                    int64_t producer_id, struct err *err);
/* That check and partition_append() in one step. A retry still gets its original offset. A batch
 * that the broker makes, as of committed offsets, must have NO_SEQUENCE: it is then never taken for
 * a retry or found out of order. */
MUST_USE bool partition_append_guarded(struct partition *partition, const struct txn_guard *guard,
                                       bool wants_all_acks, struct batch *batch, int64_t wall_ms,
                                       struct partition_appended *appended, struct err *err);

/* Builds the control batch and appends it. Fails as log_check_marker() and partition_append() do.
 * A repeated marker is written again, and changes nothing. */
MUST_USE bool partition_append_marker(struct partition *partition, int32_t leader_epoch,
                                      bool wants_all_acks, const struct marker_write *marker,
                                      int64_t wall_ms, struct partition_appended *appended,
                                      struct err *err);
