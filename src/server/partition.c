#include "server/partition.h"

#include "base/logger.h"
#include "log/flush.h"
#include "log/replicate.h"
#include "log/retention.h"
#include "os/clock.h"
#include "server/change_set.h"
#include "server/partition_private.h"

#include <inttypes.h>

#define FAULT_LOG_INTERVAL_MS (10 * SECOND_MS)

void partition_unlock(struct partition *partition, struct partition_effects *effects) {
    mutex_unlock(&partition->mutex);
    wake_list_send(&effects->wake_list);
    partition_start_flush(partition, effects);
}

void partition_tell_of_fault(struct partition *partition) {
    const struct partition_services *services = partition->services;
    if (services->on_fault)
        services->on_fault(services->fault_context, partition);
}

/* Clients retry such errors many times a second, so one line stands for a while of them. */
bool partition_report_fault(struct partition *partition, struct err *err) {
    if (err->code != KAFKA_STORAGE_ERROR && err->code != CORRUPT_MESSAGE)
        return false;
    int64_t now_ms = clock_now_ms(), logged_ms = atomic_load(&partition->fault_logged_ms);
    if ((logged_ms == 0 || now_ms - logged_ms >= FAULT_LOG_INTERVAL_MS) &&
        atomic_compare_exchange_strong(&partition->fault_logged_ms, &logged_ms, now_ms))
        LOG_ERROR("%s: %s", partition->name, err->message);
    partition_tell_of_fault(partition);
    return fail(err, err->code, "the broker's storage of %s has a fault; its log says more",
                partition->name);
}

bool partition_is_usable(const struct partition *partition) {
    return partition->fate == PARTITION_HOSTED && !partition->is_offline &&
           !log_has_failed(partition->log);
}

static struct epoch_bound find_epoch(const void *log, int32_t epoch) {
    struct epoch_end end = log_epoch_end(log, epoch);
    return (struct epoch_bound){end.leader_epoch, end.end_offset};
}

struct replica_log partition_describe_log(const struct partition *partition) {
    const struct log *log = partition->log;
    int64_t end_offset = log_end_offset(log);
    return (struct replica_log){
        .start_offset = log_start_offset(log),
        .end_offset = end_offset,
        .stored_offset = partition_awaits_flush(partition) ? log_flushed_offset(log) : end_offset,
        .last_epoch = log_last_batch_epoch(log),
        .find_epoch = find_epoch,
        .context = log,
        .local_start_offset = log_local_start_offset(log),
    };
}

void partition_announce_watermark(struct partition *partition, struct partition_effects *effects) {
    const struct replica *replica = &partition->replica;
    if (replica->high_watermark == partition->announced_watermark)
        return;
    partition->announced_watermark = replica->high_watermark;
    wake_list_gather(&effects->wake_list, &partition->subscriptions);
    log_note_high_watermark(partition->log, replica->high_watermark);
    change_marks_raise(&partition->marks, CHANGE_OF_WATERMARK, &effects->wake_list);
}

void partition_announce_change(struct partition *partition, struct partition_effects *effects) {
    wake_list_gather(&effects->wake_list, &partition->subscriptions);
    change_marks_raise(&partition->marks, CHANGE_OF_SUBSTANCE, &effects->wake_list);
}

bool partition_lock_usable(struct partition *partition, struct err *err) {
    partition_mutex_lock(&partition->mutex);
    if (partition_is_usable(partition) && !partition->awaits_tier)
        return true;
    if (partition_is_usable(partition))
        fail(err, NOT_LEADER_OR_FOLLOWER, "%s waits for the remote log metadata", partition->name);
    else if (partition->fate == PARTITION_DELETED)
        fail(err, UNKNOWN_TOPIC_OR_PARTITION, "%s has been deleted", partition->name);
    else if (partition->fate == PARTITION_WITHDRAWN)
        fail(err, NOT_LEADER_OR_FOLLOWER, "this broker no longer has %s", partition->name);
    else
        fail(err, KAFKA_STORAGE_ERROR, "%s is offline; the broker's log says why", partition->name);
    mutex_unlock(&partition->mutex);
    return false;
}

bool partition_lock_as_leader(struct partition *partition, int32_t leader_epoch, struct err *err) {
    if (!partition_lock_usable(partition, err))
        return false;
    if (replica_check_leader(&partition->replica, leader_epoch, err))
        return true;
    mutex_unlock(&partition->mutex);
    return false;
}

struct partition_status partition_status_locked(const struct partition *partition) {
    const struct replica *replica = &partition->replica;
    return (struct partition_status){
        .leader_epoch = replica->leader_epoch,
        .log_start_offset = log_start_offset(partition->log),
        .last_stable_offset = log_last_stable_offset(partition->log, replica->high_watermark),
        .high_watermark = replica->high_watermark,
        .log_end_offset = log_end_offset(partition->log),
        .local_start_offset = log_local_start_offset(partition->log),
        .tiered_end_offset = log_tiered_end_offset(partition->log),
        .may_lag = !leader_has_current_watermark(replica),
    };
}

bool partition_get_status(struct partition *partition, int32_t leader_epoch,
                          struct partition_status *status, struct err *err) {
    if (!partition_lock_as_leader(partition, leader_epoch, err))
        return false;
    *status = partition_status_locked(partition);
    mutex_unlock(&partition->mutex);
    return true;
}

int32_t partition_leader(struct partition *partition, int32_t *leader_epoch) {
    partition_mutex_lock(&partition->mutex);
    int32_t leader_id = partition->replica.leader_id;
    *leader_epoch = partition->replica.leader_epoch;
    mutex_unlock(&partition->mutex);
    return leader_id;
}

void partition_note_refused_append(struct partition *partition, const struct err *err) {
    if (err->code == KAFKA_STORAGE_ERROR)
        partition->unwritable_epoch = partition->replica.partition_epoch;
}

int partition_append_locked(struct partition *partition, bool wants_all_acks, struct batch *batches,
                            int count, int64_t wall_ms, struct partition_appended *appended,
                            struct partition_effects *effects, struct err *err) {
    struct replica *replica = &partition->replica;
    struct log_appended results[LOG_MAX_RUN];
    count = log_append_run(partition->log, batches, count, wall_ms, results, err);
    if (count == 0) {
        partition_note_refused_append(partition, err);
        return 0;
    }
    const struct log_appended *last = &results[count - 1];
    if (last->awaits_flush)
        partition->awaited_flush_offset =
            MAX(partition->awaited_flush_offset, last->last_offset + 1);
    if (last->wants_flush)
        partition_want_flush(partition, effects);
    partition_mind_flush_deadline(partition, effects);

    struct replica_log log = partition_describe_log(partition);
    if (!last->is_duplicate) {
        leader_appended(replica, &log, results->base_offset,
                        replica->follower_count > 0 ? clock_now_ms() : 0);
        partition_announce_watermark(partition, effects);
        change_marks_raise(&partition->marks, CHANGE_OF_SUBSTANCE, &effects->wake_list);
    }
    for (int i = 0; i < count; i++) {
        struct replica_write write = {replica->leader_epoch, wants_all_acks,
                                      results[i].last_offset + 1};
        appended[i] = (struct partition_appended){
            .base_offset = results[i].base_offset,
            .log_append_time_ms = results[i].log_append_time,
            .log_start_offset = log.start_offset,
            .write = write,
            .is_acknowledged = leader_judge_write(replica, &log, &write, err) == WRITE_ACKNOWLEDGED,
            .is_committed = replica->high_watermark >= write.end_offset,
        };
    }
    return count;
}

static int append(struct partition *partition, int32_t leader_epoch, bool wants_all_acks,
                  struct batch *batches, int count, int64_t wall_ms,
                  struct partition_appended *appended, struct err *err) {
    if (!partition_lock_usable(partition, err))
        return 0;
    struct partition_effects effects = {0};
    count = leader_check_write(&partition->replica, leader_epoch, wants_all_acks, err)
                ? partition_append_locked(partition, wants_all_acks, batches, count, wall_ms,
                                          appended, &effects, err)
                : 0;
    partition_unlock(partition, &effects);
    if (count == 0)
        partition_report_fault(partition, err);
    return count;
}

bool partition_append(struct partition *partition, int32_t leader_epoch, bool wants_all_acks,
                      struct batch *batch, int64_t wall_ms, struct partition_appended *appended,
                      struct err *err) {
    return append(partition, leader_epoch, wants_all_acks, batch, 1, wall_ms, appended, err) > 0;
}

int partition_append_run(struct partition *partition, bool wants_all_acks, struct batch *batches,
                         int count, int64_t wall_ms, struct partition_appended *appended,
                         struct err *err) {
    return append(partition, NO_EPOCH, wants_all_acks, batches, count, wall_ms, appended, err);
}

enum write_fate partition_judge_write(struct partition *partition,
                                      const struct replica_write *write, struct err *err) {
    if (!partition_lock_usable(partition, err))
        return WRITE_FAILED;
    struct replica_log log = partition_describe_log(partition);
    enum write_fate fate = leader_judge_write(&partition->replica, &log, write, err);
    mutex_unlock(&partition->mutex);
    return fate;
}

void partition_subscribe_locked(struct partition *partition, struct subscription *subscription) {
    if (!subscription->is_active)
        list_append(&partition->subscriptions, &subscription->link);
    subscription->is_active = true;
}

void partition_subscribe(struct partition *partition, struct subscription *subscription) {
    partition_mutex_lock(&partition->mutex);
    partition_subscribe_locked(partition, subscription);
    mutex_unlock(&partition->mutex);
}

void partition_unsubscribe(struct partition *partition, struct subscription *subscription) {
    if (!subscription->is_active)
        return;
    partition_mutex_lock(&partition->mutex);
    list_remove(&partition->subscriptions, &subscription->link);
    mutex_unlock(&partition->mutex);
    subscription->is_active = false;
}

bool partition_scan(struct partition *partition, int64_t end_offset, log_visitor *visit,
                    void *context, struct err *err) {
    struct partition_status status;
    return partition_get_status(partition, NO_EPOCH, &status, err) &&
           (log_scan(partition->log, status.log_start_offset, end_offset, visit, context, err) ||
            partition_report_fault(partition, err));
}

int32_t partition_epoch_of_offset(struct partition *partition, int64_t offset) {
    partition_mutex_lock(&partition->mutex);
    int32_t epoch = partition->log ? log_epoch_of_offset(partition->log, offset) : NO_EPOCH;
    mutex_unlock(&partition->mutex);
    return epoch;
}

bool partition_epoch_end(struct partition *partition, int32_t leader_epoch, int32_t wanted_epoch,
                         struct epoch_end *end, struct err *err) {
    if (!partition_lock_as_leader(partition, leader_epoch, err))
        return false;
    *end = log_epoch_end(partition->log, wanted_epoch);
    mutex_unlock(&partition->mutex);
    return true;
}

bool partition_delete_records(struct partition *partition, int64_t offset, int64_t *start_offset,
                              struct err *err) {
    if (!partition_lock_as_leader(partition, NO_EPOCH, err))
        return false;
    struct partition_effects effects = {0};
    int64_t high_watermark = partition->replica.high_watermark;
    bool is_in_range = offset >= -1 && offset <= high_watermark;
    if (is_in_range) {
        log_advance_start_offset(partition->log, offset == -1 ? high_watermark : offset);
        *start_offset = log_start_offset(partition->log);
        partition_announce_change(partition, &effects);
    }
    partition_unlock(partition, &effects);
    if (!is_in_range)
        return fail(err, OFFSET_OUT_OF_RANGE, "%s ends at offset %" PRId64 ", not %" PRId64,
                    partition->name, high_watermark, offset);
    if (log_flush(partition->log, err))
        return true;
    /* On a full disk the new start can be recorded only once the segments below it have gone. */
    (void)!log_enforce_retention(partition->log, high_watermark, clock_wall_ms(), &(struct err){0});
    return log_flush(partition->log, err) || partition_report_fault(partition, err);
}

bool partition_get_low_watermark(struct partition *partition, int64_t *low_watermark,
                                 struct err *err) {
    if (!partition_lock_as_leader(partition, NO_EPOCH, err))
        return false;
    struct replica_log log = partition_describe_log(partition);
    *low_watermark = leader_low_watermark(&partition->replica, &log);
    mutex_unlock(&partition->mutex);
    return true;
}

bool partition_list_producers(struct partition *partition, struct arena *arena,
                              struct producer_summary **producers, int32_t *count,
                              struct err *err) {
    if (!partition_lock_usable(partition, err))
        return false;
    *producers = log_list_producers(partition->log, arena, count);
    mutex_unlock(&partition->mutex);
    return true;
}

const char *partition_name(const struct partition *partition) { return partition->name; }

int partition_folder_index(const struct partition *partition) {
    return atomic_load(&partition->folder_index);
}

int64_t partition_size_bytes(struct partition *partition) {
    partition_mutex_lock(&partition->mutex);
    int64_t size_bytes = partition->is_offline ? 0 : log_size_bytes(partition->log);
    mutex_unlock(&partition->mutex);
    return size_bytes;
}
