#include "server/partition.h"

#include "base/logger.h"
#include "log/flush.h"
#include "log/retention.h"
#include "os/clock.h"
#include "server/partition_private.h"

#include <inttypes.h>

#define FAULT_LOG_INTERVAL_MS (10 * SECOND_MS)

void partition_unlock(struct partition *partition, struct partition_effects *effects) {
    mutex_unlock(&partition->mutex);
    wake_list_send(&effects->wake_list);
    partition_start_flush(partition, effects);
}

/* Clients retry such errors many times a second, so one line stands for a while of them. */
bool partition_report_fault(struct partition *partition, struct err *err) {
    if (err->code != KAFKA_STORAGE_ERROR && err->code != CORRUPT_MESSAGE)
        return false;
    int64_t now_ms = clock_now_ms(), logged_ms = atomic_load(&partition->fault_logged_ms);
    if ((logged_ms == 0 || now_ms - logged_ms >= FAULT_LOG_INTERVAL_MS) &&
        atomic_compare_exchange_strong(&partition->fault_logged_ms, &logged_ms, now_ms))
        LOG_ERROR("%s: %s", partition->name, err->message);
    return fail(err, err->code, "the broker's storage of %s has a fault; its log says more",
                partition->name);
}

void partition_advance_high_watermark(struct partition *partition,
                                      struct partition_effects *effects) {
    int64_t flushed_offset = log_flushed_offset(partition->log);
    int64_t committed_offset = flushed_offset >= partition->awaited_flush_offset
                                   ? log_end_offset(partition->log)
                                   : flushed_offset;
    if (committed_offset > partition->high_watermark) {
        partition->high_watermark = committed_offset;
        wake_list_gather(&effects->wake_list, &partition->subscriptions);
    }
}

static bool check_leader(const struct partition *partition, int32_t leader_epoch, struct err *err) {
    if (partition->is_deleted)
        return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "%s has been deleted", partition->name);
    if (!partition->log || log_has_failed(partition->log))
        return fail(err, KAFKA_STORAGE_ERROR, "%s is offline; the broker's log says why",
                    partition->name);
    if (leader_epoch != NO_EPOCH && leader_epoch != partition->leader_epoch)
        return fail(err,
                    leader_epoch < partition->leader_epoch ? FENCED_LEADER_EPOCH
                                                           : UNKNOWN_LEADER_EPOCH,
                    "the leader epoch of %s is %d, not %d", partition->name,
                    partition->leader_epoch, leader_epoch);
    if (!partition->is_leader)
        return fail(err, NOT_LEADER_OR_FOLLOWER, "this broker does not lead %s", partition->name);
    return true;
}

/* Takes the lock, and keeps it only on success. */
static bool lock_as_leader(struct partition *partition, int32_t leader_epoch, struct err *err) {
    mutex_lock(&partition->mutex);
    if (check_leader(partition, leader_epoch, err))
        return true;
    mutex_unlock(&partition->mutex);
    return false;
}

static struct partition_status status_of(const struct partition *partition) {
    return (struct partition_status){
        .leader_epoch = partition->leader_epoch,
        .log_start_offset = log_start_offset(partition->log),
        .last_stable_offset = log_last_stable_offset(partition->log, partition->high_watermark),
        .high_watermark = partition->high_watermark,
        .log_end_offset = log_end_offset(partition->log),
    };
}

bool partition_get_status(struct partition *partition, int32_t leader_epoch,
                          struct partition_status *status, struct err *err) {
    if (!lock_as_leader(partition, leader_epoch, err))
        return false;
    *status = status_of(partition);
    mutex_unlock(&partition->mutex);
    return true;
}

bool partition_append(struct partition *partition, int32_t leader_epoch, struct batch *batch,
                      int64_t wall_ms, struct partition_appended *appended, struct err *err) {
    if (!lock_as_leader(partition, leader_epoch, err))
        return false;
    struct partition_effects effects = {0};
    struct log_appended result;
    bool ok = log_append(partition->log, batch, wall_ms, &result, err);
    if (ok) {
        int64_t end_offset = result.last_offset + 1;
        if (result.awaits_flush)
            partition->awaited_flush_offset = MAX(partition->awaited_flush_offset, end_offset);
        if (result.wants_flush)
            partition_want_flush(partition, &effects);
        partition_mind_flush_deadline(partition, &effects);
        partition_advance_high_watermark(partition, &effects);
        *appended = (struct partition_appended){
            .base_offset = result.base_offset,
            .end_offset = end_offset,
            .log_append_time_ms = result.log_append_time,
            .log_start_offset = log_start_offset(partition->log),
            .is_committed = partition->high_watermark >= end_offset,
        };
    }
    partition_unlock(partition, &effects);
    return ok || partition_report_fault(partition, err);
}

static void subscribe_locked(struct partition *partition, struct subscription *subscription) {
    if (!subscription->is_active)
        list_append(&partition->subscriptions, &subscription->link);
    subscription->is_active = true;
}

void partition_subscribe(struct partition *partition, struct subscription *subscription) {
    mutex_lock(&partition->mutex);
    subscribe_locked(partition, subscription);
    mutex_unlock(&partition->mutex);
}

void partition_unsubscribe(struct partition *partition, struct subscription *subscription) {
    if (!subscription->is_active)
        return;
    mutex_lock(&partition->mutex);
    list_remove(&partition->subscriptions, &subscription->link);
    mutex_unlock(&partition->mutex);
    subscription->is_active = false;
}

/* Whether the reader holds records that this log does not have in that epoch (KIP-320). */
static bool check_divergence(const struct partition *partition, const struct partition_query *query,
                             struct partition_reading *reading, struct err *err) {
    if (query->last_fetched_epoch == NO_EPOCH)
        return true;
    struct epoch_end end = log_epoch_end(partition->log, query->last_fetched_epoch);
    if (end.leader_epoch == NO_EPOCH || query->log.offset < reading->status.log_start_offset)
        return fail(err, OFFSET_OUT_OF_RANGE, "%s has no offset %" PRId64 " in epoch %d",
                    partition->name, query->log.offset, query->last_fetched_epoch);
    if (end.leader_epoch < query->last_fetched_epoch || end.end_offset < query->log.offset)
        reading->diverging = end;
    return true;
}

enum log_read_result partition_read(struct partition *partition,
                                    const struct partition_query *query, bool may_block,
                                    struct partition_reading *reading, struct err *err) {
    *reading = (struct partition_reading){.diverging = {NO_EPOCH, -1}};
    if (!lock_as_leader(partition, query->leader_epoch, err))
        return LOG_READ_FAILED;
    reading->status = status_of(partition);
    struct log_query log_query = query->log;
    log_query.upper_offset = query->is_read_committed ? reading->status.last_stable_offset
                                                      : reading->status.high_watermark;
    enum log_read_result result = LOG_READ_DONE;
    if (!check_divergence(partition, query, reading, err))
        result = LOG_READ_FAILED;
    else if (reading->diverging.end_offset < 0)
        result = log_read(partition->log, &log_query, &reading->range, err);
    if (query->subscription && reading->range.size_bytes < query->enough_bytes)
        subscribe_locked(partition, query->subscription);
    mutex_unlock(&partition->mutex);

    if (result == LOG_READ_COLD && may_block)
        result = log_read_cold(partition->log, &log_query, &reading->range, err) ? LOG_READ_DONE
                                                                                 : LOG_READ_FAILED;
    if (result == LOG_READ_FAILED)
        partition_report_fault(partition, err);
    reading->has_more =
        reading->range.size_bytes > 0 && reading->range.next_offset < log_query.upper_offset;
    return result;
}

bool partition_scan(struct partition *partition, int64_t end_offset, log_visitor *visit,
                    void *context, struct err *err) {
    struct partition_status status;
    return partition_get_status(partition, NO_EPOCH, &status, err) &&
           (log_scan(partition->log, status.log_start_offset, end_offset, visit, context, err) ||
            partition_report_fault(partition, err));
}

bool partition_find_timestamp(struct partition *partition, int64_t timestamp, int64_t upper_offset,
                              struct log_match *match, struct err *err) {
    bool ok = timestamp == PARTITION_MAX_TIMESTAMP
                  ? log_find_max_timestamp(partition->log, upper_offset, match, err)
                  : log_find_timestamp(partition->log, timestamp, upper_offset, match, err);
    return ok || partition_report_fault(partition, err);
}

int32_t partition_epoch_of_offset(struct partition *partition, int64_t offset) {
    mutex_lock(&partition->mutex);
    int32_t epoch = partition->log ? log_epoch_of_offset(partition->log, offset) : NO_EPOCH;
    mutex_unlock(&partition->mutex);
    return epoch;
}

bool partition_epoch_end(struct partition *partition, int32_t leader_epoch, int32_t wanted_epoch,
                         struct epoch_end *end, struct err *err) {
    if (!lock_as_leader(partition, leader_epoch, err))
        return false;
    *end = log_epoch_end(partition->log, wanted_epoch);
    mutex_unlock(&partition->mutex);
    return true;
}

bool partition_delete_records(struct partition *partition, int64_t offset, int64_t *start_offset,
                              struct err *err) {
    if (!lock_as_leader(partition, NO_EPOCH, err))
        return false;
    struct partition_effects effects = {0};
    int64_t high_watermark = partition->high_watermark;
    bool is_in_range = offset >= -1 && offset <= high_watermark;
    if (is_in_range) {
        log_advance_start_offset(partition->log, offset == -1 ? high_watermark : offset);
        *start_offset = log_start_offset(partition->log);
        wake_list_gather(&effects.wake_list, &partition->subscriptions);
    }
    partition_unlock(partition, &effects);
    if (!is_in_range)
        return fail(err, OFFSET_OUT_OF_RANGE, "%s ends at offset %" PRId64 ", not %" PRId64,
                    partition->name, high_watermark, offset);
    return log_flush(partition->log, err) || partition_report_fault(partition, err);
}

bool partition_list_producers(struct partition *partition, struct arena *arena,
                              struct producer_summary **producers, int32_t *count,
                              struct err *err) {
    if (!lock_as_leader(partition, NO_EPOCH, err))
        return false;
    *producers = log_list_producers(partition->log, arena, count);
    mutex_unlock(&partition->mutex);
    return true;
}

const char *partition_name(const struct partition *partition) { return partition->name; }

int partition_folder_index(const struct partition *partition) { return partition->folder_index; }

int64_t partition_size_bytes(struct partition *partition) {
    mutex_lock(&partition->mutex);
    int64_t size_bytes = partition->log ? log_size_bytes(partition->log) : 0;
    mutex_unlock(&partition->mutex);
    return size_bytes;
}
