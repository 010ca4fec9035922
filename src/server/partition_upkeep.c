#include "server/partition_upkeep.h"

#include "base/logger.h"
#include "base/text.h"
#include "log/flush.h"
#include "log/replicate.h"
#include "log/retention.h"
#include "os/clock.h"
#include "server/partition_private.h"

#include <errno.h>

static void partition_destroy(void *value) {
    struct partition *partition = value;
    ASSERT(list_is_empty(&partition->subscriptions));
    ASSERT(list_is_empty(&partition->marks));
    log_close(partition->log);
    replica_free(&partition->replica);
    free(partition->referral);
    free((void *)partition->identity.topic);
    mutex_destroy(&partition->role_mutex);
    mutex_destroy(&partition->mutex);
    free(partition);
}

struct partition *partition_new(struct partition_services *services, const char *name,
                                int folder_index) {
    size_t name_size = strlen(name) + 1;
    struct partition *partition = memory_zeroed(1, sizeof(*partition) + name_size);
    shared_init(&partition->shared, partition_destroy);
    mutex_init(&partition->role_mutex);
    mutex_init(&partition->mutex);
    partition->services = services;
    atomic_init(&partition->folder_index, folder_index);
    partition->is_offline = true;
    partition->unwritable_epoch = -1;
    replica_init(&partition->replica, 0);
    memcpy(partition->name, name, name_size);
    return partition;
}

/* What a killed process wrote may be in the page cache alone. If the topic's settings had it wait
 * for a flush then, it must wait now, or a producer's retry would be acknowledged without one. */
static void store_recovered(struct partition *partition, const struct log_config *config) {
    struct log *log = partition->log;
    int64_t unflushed = log_end_offset(log) - log_flushed_offset(log);
    bool awaits_flush =
        unflushed > 0 && (unflushed >= config->flush_messages || config->flush_ms == 0);
    struct err err;
    if (awaits_flush && !log_flush(log, &err)) {
        partition_report_fault(partition, &err);
        partition->awaited_flush_offset = log_end_offset(log);
    }
}

enum kafka_code partition_open(struct partition *partition, const char *path, struct uuid topic_id,
                               const struct log_config *config) {
    struct log_options options = {
        .path = path,
        .topic_id = topic_id,
        .config = config,
        .mutex = &partition->mutex,
        .budget = &partition->services->budget,
        .wall_ms = clock_wall_ms(),
    };
    struct err err;
    partition->log = log_open(&options, &err);
    if (!partition->log) {
        int number = errno;
        LOG_ERROR("%s is offline: %s", partition->name, err.message);
        errno = number;
        return err.code;
    }
    partition->is_offline = false;
    store_recovered(partition, config);
    partition->announced_watermark = log_saved_high_watermark(partition->log);
    replica_init(&partition->replica, partition->announced_watermark);
    return NO_ERROR;
}

void partition_note_missing(struct partition *partition) { partition->may_be_lost = true; }

void partition_set_state(struct partition *partition, const struct view *view,
                         const struct hosted_topic *topic, const struct partition_state *state) {
    if (!partition->log)
        return;
    struct replica_settings settings = {
        .broker_id = view->config->node_id,
        .min_insync_replicas = topic->config.min_insync_replicas,
        .max_lag_ms = view->config->replica_lag_time_max_ms,
    };
    struct replica *replica = &partition->replica;
    struct partition_effects effects = {0};
    mutex_lock(&partition->role_mutex);
    partition_mutex_lock(&partition->mutex);
    struct replica_log log = partition_describe_log(partition);
    bool has_served = replica->role == REPLICA_LEADER && !partition->awaits_tier;
    replica_set_state(replica, state, &settings, &log, clock_now_ms());
    if (partition->services->tier && !partition->identity.topic)
        partition->identity = (struct remote_partition){text_copy(topic->state->name),
                                                        topic->state->id, state->index};
    partition->skips_tiered =
        topic->config.remote_storage_enable && view->config->follower_fetch_last_tiered;
    partition->awaits_tier = partition->services->tier && topic->config.remote_storage_enable &&
                             !has_served && replica->role == REPLICA_LEADER &&
                             replica->leader_epoch > 0 && log.end_offset == 0;
    if (replica->role == REPLICA_LEADER)
        log_begin_epoch(partition->log, replica->leader_epoch);
    partition_announce_watermark(partition, &effects);
    partition_announce_change(partition, &effects);
    partition_unlock(partition, &effects);
    mutex_unlock(&partition->role_mutex);
}

void partition_set_config(struct partition *partition, const struct log_config *config) {
    if (!partition->log)
        return;
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    log_set_config(partition->log, config);
    partition_mind_flush_deadline(partition, &effects);
    partition_unlock(partition, &effects);
}

void partition_set_folder_index(struct partition *partition, int folder_index) {
    atomic_store(&partition->folder_index, folder_index);
}

void partition_take_offline(struct partition *partition) {
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    partition->is_offline = true;
    partition_announce_change(partition, &effects);
    partition_unlock(partition, &effects);
}

static void let_go(struct partition *partition, bool is_deleted) {
    struct partition_effects effects = {0};
    mutex_lock(&partition->role_mutex);
    partition_mutex_lock(&partition->mutex);
    partition->fate = is_deleted ? PARTITION_DELETED : PARTITION_WITHDRAWN;
    if (partition->log)
        log_retire(partition->log);
    partition_announce_change(partition, &effects);
    partition_unlock(partition, &effects);
    mutex_unlock(&partition->role_mutex);
}

void partition_retire(struct partition *partition) { let_go(partition, true); }

void partition_withdraw(struct partition *partition) { let_go(partition, false); }

struct partition_condition partition_get_condition(struct partition *partition) {
    struct partition_condition condition = {
        .is_offline = true, .last_epoch = NO_EPOCH, .end_offset = -1};
    partition_mutex_lock(&partition->mutex);
    if (!partition->is_offline && !log_has_failed(partition->log))
        condition = (struct partition_condition){
            .is_damaged = log_is_damaged(partition->log),
            .is_unwritable =
                partition->unwritable_epoch >= MAX(partition->replica.partition_epoch, 0),
            .last_epoch = log_last_batch_epoch(partition->log),
            .end_offset = log_end_offset(partition->log),
        };
    mutex_unlock(&partition->mutex);
    return condition;
}

static void apply_retention(struct partition *partition, int64_t high_watermark, int64_t wall_ms) {
    struct err err;
    if (!log_enforce_retention(partition->log, high_watermark, wall_ms, &err))
        partition_report_fault(partition, &err);
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    partition_announce_change(partition, &effects);
    partition_unlock(partition, &effects);
}

void partition_tick(struct partition *partition, bool applies_retention, int64_t wall_ms) {
    if (!partition->log)
        return;
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    unsigned due = log_tick(partition->log, wall_ms);
    int64_t high_watermark = partition->replica.high_watermark;
    /* The second case is a flush that failed, but not for good, as on a full disk. */
    if ((due & LOG_FLUSH_DUE) || (partition_awaits_flush(partition) && !partition->is_flushing))
        partition_want_flush(partition, &effects);
    applies_retention &= !partition->is_offline;
    partition_unlock(partition, &effects);
    if (applies_retention && (due & LOG_RETENTION_DUE))
        apply_retention(partition, high_watermark, wall_ms);
}

struct log_dirtiness partition_dirtiness(struct partition *partition, int64_t wall_ms) {
    struct log_dirtiness dirtiness = {0};
    partition_mutex_lock(&partition->mutex);
    if (!partition->is_offline)
        dirtiness = log_dirtiness(partition->log, partition->replica.high_watermark, wall_ms);
    mutex_unlock(&partition->mutex);
    return dirtiness;
}

void partition_clean(struct partition *partition, struct cleaner_options options) {
    partition_mutex_lock(&partition->mutex);
    options.high_watermark = partition->replica.high_watermark;
    mutex_unlock(&partition->mutex);
    struct err err;
    if (!log_clean(partition->log, &options, &err) && err.code != UNKNOWN_TOPIC_OR_PARTITION) {
        LOG_ERROR("cannot compact %s: %s", partition->name, err.message);
        partition_tell_of_fault(partition);
    }
}

struct log *partition_log(struct partition *partition) {
    partition_mutex_lock(&partition->mutex);
    struct log *log = partition->is_offline ? NULL : partition->log;
    mutex_unlock(&partition->mutex);
    return log;
}

bool partition_is_offline(struct partition *partition) {
    return partition_get_condition(partition).is_offline;
}
