#include "server/partition_upkeep.h"

#include "base/logger.h"
#include "log/flush.h"
#include "log/retention.h"
#include "os/clock.h"
#include "server/partition_private.h"

static void partition_destroy(void *value) {
    struct partition *partition = value;
    ASSERT(list_is_empty(&partition->subscriptions));
    log_close(partition->log);
    mutex_destroy(&partition->mutex);
    free(partition);
}

struct partition *partition_new(struct partition_services *services, const char *name,
                                int folder_index) {
    size_t name_size = strlen(name) + 1;
    struct partition *partition = memory_zeroed(1, sizeof(*partition) + name_size);
    shared_init(&partition->shared, partition_destroy);
    mutex_init(&partition->mutex);
    partition->services = services;
    partition->folder_index = folder_index;
    partition->leader_epoch = NO_EPOCH;
    memcpy(partition->name, name, name_size);
    return partition;
}

/* What a killed process wrote may be in the page cache alone. If the topic's settings had it wait
 * for a flush then, it must wait now, or a producer's retry would be acknowledged without one. */
static void commit_recovered(struct partition *partition, const struct log_config *config) {
    struct log *log = partition->log;
    int64_t unflushed = log_end_offset(log) - log_flushed_offset(log);
    bool awaits_flush =
        unflushed > 0 && (unflushed >= config->flush_messages || config->flush_ms == 0);
    partition->high_watermark = log_end_offset(log);
    struct err err;
    if (awaits_flush && !log_flush(log, &err)) {
        partition_report_fault(partition, &err);
        partition->awaited_flush_offset = log_end_offset(log);
        partition->high_watermark = MAX(log_flushed_offset(log), log_start_offset(log));
    }
}

void partition_open(struct partition *partition, const char *path, struct uuid topic_id,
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
    if (partition->log)
        commit_recovered(partition, config);
    else
        LOG_ERROR("%s is offline: %s", partition->name, err.message);
}

void partition_set_state(struct partition *partition, const struct view *view,
                         const struct hosted_topic *topic, const struct partition_state *state) {
    (void)topic;
    bool is_leader = state->leader == view->config->node_id;
    int32_t leader_epoch = state->leader_epoch;
    struct partition_effects effects = {0};
    mutex_lock(&partition->mutex);
    if (is_leader != partition->is_leader || leader_epoch != partition->leader_epoch)
        wake_list_gather(&effects.wake_list, &partition->subscriptions);
    partition->is_leader = is_leader;
    partition->leader_epoch = leader_epoch;
    if (is_leader && partition->log)
        log_begin_epoch(partition->log, leader_epoch);
    partition_unlock(partition, &effects);
}

void partition_set_config(struct partition *partition, const struct log_config *config) {
    if (!partition->log)
        return;
    struct partition_effects effects = {0};
    mutex_lock(&partition->mutex);
    log_set_config(partition->log, config);
    partition_mind_flush_deadline(partition, &effects);
    partition_unlock(partition, &effects);
}

void partition_retire(struct partition *partition) {
    struct partition_effects effects = {0};
    mutex_lock(&partition->mutex);
    partition->is_deleted = true;
    if (partition->log)
        log_retire(partition->log);
    wake_list_gather(&effects.wake_list, &partition->subscriptions);
    partition_unlock(partition, &effects);
}

static void apply_retention(struct partition *partition, int64_t high_watermark, int64_t wall_ms) {
    struct err err;
    if (!log_enforce_retention(partition->log, high_watermark, wall_ms, &err))
        partition_report_fault(partition, &err);
}

void partition_tick(struct partition *partition, bool applies_retention, int64_t wall_ms) {
    if (!partition->log)
        return;
    struct partition_effects effects = {0};
    mutex_lock(&partition->mutex);
    unsigned due = log_tick(partition->log, wall_ms);
    int64_t high_watermark = partition->high_watermark;
    /* The second case is a flush that failed, but not for good, as on a full disk. */
    if ((due & LOG_FLUSH_DUE) || high_watermark < partition->awaited_flush_offset)
        partition_want_flush(partition, &effects);
    partition_unlock(partition, &effects);
    if (applies_retention && (due & LOG_RETENTION_DUE))
        apply_retention(partition, high_watermark, wall_ms);
}

struct log_dirtiness partition_dirtiness(struct partition *partition, int64_t wall_ms) {
    if (!partition->log)
        return (struct log_dirtiness){0};
    mutex_lock(&partition->mutex);
    struct log_dirtiness dirtiness =
        log_dirtiness(partition->log, partition->high_watermark, wall_ms);
    mutex_unlock(&partition->mutex);
    return dirtiness;
}

void partition_clean(struct partition *partition, struct cleaner_options options) {
    mutex_lock(&partition->mutex);
    options.high_watermark = partition->high_watermark;
    mutex_unlock(&partition->mutex);
    struct err err;
    if (!log_clean(partition->log, &options, &err) && err.code != UNKNOWN_TOPIC_OR_PARTITION)
        LOG_ERROR("cannot compact %s: %s", partition->name, err.message);
}

struct log *partition_log(struct partition *partition) { return partition->log; }

bool partition_is_offline(struct partition *partition) {
    mutex_lock(&partition->mutex);
    bool is_offline = !partition->log || log_has_failed(partition->log);
    mutex_unlock(&partition->mutex);
    return is_offline;
}
