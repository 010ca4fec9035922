#include "server/partition_txn.h"

#include "os/clock.h"
#include "protocol/batch_builder.h"
#include "server/partition_private.h"

bool partition_check_transaction(struct partition *partition, const struct batch *batch,
                                 bool *is_open, struct txn_guard *guard, struct err *err) {
    *is_open = false;
    guard->leader_epoch = NO_EPOCH;
    if (!partition_lock_as_leader(partition, NO_EPOCH, err))
        return false;
    guard->leader_epoch = partition->replica.leader_epoch;
    bool ok = log_begin_guard(partition->log, batch, clock_wall_ms(), is_open, guard, err);
    mutex_unlock(&partition->mutex);
    return ok;
}

/* Takes the lock, and keeps it only on success. */
static bool lock_as_guarded(struct partition *partition, const struct txn_guard *guard,
                            struct err *err) {
    if (!partition_lock_as_leader(partition, NO_EPOCH, err))
        return false;
    if (partition->replica.leader_epoch == guard->leader_epoch)
        return true;
    mutex_unlock(&partition->mutex);
    return fail(err, NOT_LEADER_OR_FOLLOWER,
                "%s has had a new leader epoch since the transaction was checked", partition->name);
}

bool partition_check_guard(struct partition *partition, const struct txn_guard *guard,
                           int64_t producer_id, struct err *err) {
    if (!lock_as_guarded(partition, guard, err))
        return false;
    bool ok = log_check_guard(partition->log, guard, producer_id, err);
    mutex_unlock(&partition->mutex);
    return ok;
}

bool partition_append_guarded(struct partition *partition, const struct txn_guard *guard,
                              bool wants_all_acks, struct batch *batch, int64_t wall_ms,
                              struct partition_appended *appended, struct err *err) {
    if (!lock_as_guarded(partition, guard, err))
        return false;
    struct partition_effects effects = {0};
    bool ok = leader_check_write(&partition->replica, NO_EPOCH, wants_all_acks, err) &&
              log_check_guarded(partition->log, guard, batch, err) &&
              partition_append_locked(partition, wants_all_acks, batch, 1, wall_ms, appended,
                                      &effects, err) > 0;
    partition_unlock(partition, &effects);
    return ok || partition_report_fault(partition, err);
}

bool partition_append_marker(struct partition *partition, int32_t leader_epoch, bool wants_all_acks,
                             const struct marker_write *marker, int64_t wall_ms,
                             struct partition_appended *appended, struct err *err) {
    struct buffer bytes = {0};
    struct batch batch = batch_build_marker(
        &bytes, marker->producer_id, marker->producer_epoch,
        (struct transaction_marker){marker->is_commit, marker->coordinator_epoch}, wall_ms);
    bool ok = partition_lock_usable(partition, err);
    if (ok) {
        struct partition_effects effects = {0};
        ok = leader_check_write(&partition->replica, leader_epoch, wants_all_acks, err) &&
             log_check_marker(partition->log, marker, err) &&
             partition_append_locked(partition, wants_all_acks, &batch, 1, wall_ms, appended,
                                     &effects, err) > 0;
        partition_unlock(partition, &effects);
        ok = ok || partition_report_fault(partition, err);
    }
    buffer_free(&bytes);
    return ok;
}
