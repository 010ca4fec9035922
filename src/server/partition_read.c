/* Reads a partition for a consumer or a follower, from its log or from the tier. */
#include "os/clock.h"
#include "server/partition_private.h"

/* Both of these set the offset below which the reader may read, unless it gets no records. */

static bool admit_consumer(const struct partition *partition, const struct partition_query *query,
                           struct partition_reading *reading, int64_t *upper_offset,
                           struct err *err) {
    const struct replica *replica = &partition->replica;
    if (!(query->may_read_follower ? replica_check_epoch
                                   : replica_check_leader)(replica, query->leader_epoch, err))
        return false;
    reading->status = partition_status_locked(partition);
    if (replica->role == REPLICA_LEADER && query->last_fetched_epoch != NO_EPOCH) {
        struct replica_log log = partition_describe_log(partition);
        if (!leader_check_position(&log, query->log.offset, query->last_fetched_epoch,
                                   &reading->diverging, err))
            return false;
    }
    if (replica->role == REPLICA_LEADER && query->place && reading->diverging.end_offset < 0)
        reading->read_replica =
            leader_choose_read_replica(replica, query->place, query->log.offset);
    if (reading->diverging.end_offset < 0 && reading->read_replica == NO_BROKER)
        *upper_offset = query->is_read_committed ? reading->status.last_stable_offset
                                                 : reading->status.high_watermark;
    return true;
}

static bool admit_follower(struct partition *partition, const struct partition_query *query,
                           struct partition_reading *reading, int64_t *upper_offset,
                           struct partition_effects *effects, struct err *err) {
    struct replica *replica = &partition->replica;
    struct replica_log log = partition_describe_log(partition);
    struct replica_reply reply;
    int64_t now_ms = clock_now_ms();
    const struct follower_state *follower = leader_find_follower(replica, query->fetch->broker_id);
    struct follower_state before = follower ? *follower : (struct follower_state){0};
    bool ok = leader_take_fetch(replica, &log, query->fetch, now_ms, &reply, err);
    reading->status = partition_status_locked(partition);
    if (!ok)
        return false;
    ASSERT(follower);
    partition_announce_watermark(partition, effects);
    /* A step back may be a late request on a connection that the follower has given up. Its live
     * session then has to state its position again. */
    if (follower->end_offset < before.end_offset || follower->start_offset < before.start_offset)
        partition_announce_change(partition, effects);
    else if (follower->start_offset > before.start_offset)
        wake_list_gather(&effects->wake_list, &partition->subscriptions);
    reading->diverging = reply.diverging;
    reading->standing = leader_rate_follower(replica, &log, query->fetch->broker_id, now_ms);
    if (reply.diverging.end_offset < 0 &&
        !(query->withholds_if_behind && reading->standing == FOLLOWER_BEHIND))
        *upper_offset = log.end_offset;
    return true;
}

/* Without the lock, the log may be cut and written again in the middle of a read. */
static enum log_read_result read_cold(struct partition *partition, const struct log_query *query,
                                      struct partition_reading *reading, struct err *err) {
    bool ok = log_read_cold(partition->log, query, &reading->range, err);
    if (partition_lock_usable(partition, err)) {
        ok = replica_check_epoch(&partition->replica, reading->status.leader_epoch, err) && ok;
        mutex_unlock(&partition->mutex);
    } else {
        ok = false;
    }
    if (ok)
        return LOG_READ_DONE;
    log_range_release(&reading->range);
    return LOG_READ_FAILED;
}

/* The offset below which this reader is served by the tier. */
static int64_t tier_boundary(const struct partition_query *query,
                             const struct partition_status *status) {
    return query->fetch && query->fetch->skips_tiered
               ? MAX(status->tiered_end_offset, status->local_start_offset)
               : status->local_start_offset;
}

/* Releases the lock. */
static enum log_read_result turn_to_tier(struct partition *partition,
                                         const struct partition_query *query,
                                         struct log_query log_query,
                                         struct partition_effects *effects,
                                         struct partition_reading *reading, struct err *err) {
    struct arena arena = {0};
    struct log_outline outline = log_outline(partition->log, &arena);
    int64_t boundary = tier_boundary(query, &reading->status);
    if (query->subscription && !query->fetch)
        partition_subscribe_locked(partition, query->subscription);
    partition_unlock(partition, effects);
    bool ok = query->fetch ? partition_refer_to_tier(partition, &outline, boundary, reading, err)
                           : partition_read_remote(partition, &outline, log_query, reading, err);
    arena_free(&arena);
    return ok ? LOG_READ_DONE : LOG_READ_FAILED;
}

/* Releases the lock. */
static enum log_read_result read_log(struct partition *partition,
                                     const struct partition_query *query,
                                     const struct log_query *log_query, bool may_block,
                                     struct partition_effects *effects,
                                     struct partition_reading *reading, struct err *err) {
    enum log_read_result result = log_query->upper_offset < 0
                                      ? LOG_READ_DONE
                                      : log_read(partition->log, log_query, &reading->range, err);
    if (query->subscription && reading->range.size_bytes < query->enough_bytes)
        partition_subscribe_locked(partition, query->subscription);
    partition_unlock(partition, effects);
    if (result == LOG_READ_COLD && may_block)
        result = read_cold(partition, log_query, reading, err);
    if (result == LOG_READ_FAILED)
        partition_report_fault(partition, err);
    return result;
}

static enum log_read_result read_once(struct partition *partition,
                                      const struct partition_query *query, bool may_block,
                                      struct partition_reading *reading, struct err *err) {
    *reading = (struct partition_reading){.diverging = NO_EPOCH_BOUND, .read_replica = NO_BROKER};
    if (!partition_lock_usable(partition, err))
        return LOG_READ_FAILED;
    struct partition_effects effects = {0};
    struct log_query log_query = query->log;
    log_query.upper_offset = -1;
    log_query.lists_aborts = query->is_read_committed;
    if (!(query->fetch
              ? admit_follower(partition, query, reading, &log_query.upper_offset, &effects, err)
              : admit_consumer(partition, query, reading, &log_query.upper_offset, err))) {
        partition_unlock(partition, &effects);
        return LOG_READ_FAILED;
    }
    bool is_tiered = log_query.upper_offset >= 0 &&
                     log_query.offset >= reading->status.log_start_offset &&
                     log_query.offset < tier_boundary(query, &reading->status);
    enum log_read_result result =
        is_tiered ? turn_to_tier(partition, query, log_query, &effects, reading, err)
                  : read_log(partition, query, &log_query, may_block, &effects, reading, err);
    reading->has_more =
        reading->range.size_bytes > 0 && reading->range.next_offset < log_query.upper_offset;
    return result;
}

enum log_read_result partition_read(struct partition *partition,
                                    const struct partition_query *query, bool may_block,
                                    struct partition_reading *reading, struct err *err) {
    enum log_read_result result = read_once(partition, query, may_block, reading, err);
    /* Its segment may have been left to the tier during a cold read. */
    if (result == LOG_READ_FAILED && may_block && err->code == OFFSET_OUT_OF_RANGE)
        result = read_once(partition, query, true, reading, err);
    return result;
}
