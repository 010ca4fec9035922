/* A partition has at most one flush running. Whatever asks for one meanwhile is served by the next,
 * so any number of waiting requests share an fsync. */
#include "log/flush.h"
#include "os/clock.h"
#include "server/partition_private.h"

/* Exists while flush.ms is counting down for a partition. */
struct flush_alarm {
    struct partition *partition;
    int64_t deadline_ms;
    struct task task;
    struct timer timer;
    struct link link;
};

void partition_want_flush(struct partition *partition, struct partition_effects *effects) {
    if (partition->is_flushing)
        partition->needs_another_flush = true;
    else if (partition_is_usable(partition))
        partition->is_flushing = effects->starts_flush = true;
}

void partition_mind_flush_deadline(struct partition *partition, struct partition_effects *effects) {
    if (partition->has_flush_alarm || partition->is_flushing)
        return;
    int64_t deadline_ms = log_flush_deadline_ms(partition->log);
    if (deadline_ms == INT64_MAX)
        return;
    partition->has_flush_alarm = true;
    effects->flush_alarm_ms = MAX(deadline_ms, 1);
}

bool partition_awaits_flush(const struct partition *partition) {
    return partition->awaited_flush_offset > 0 &&
           log_flushed_offset(partition->log) < partition->awaited_flush_offset;
}

void partition_flushed(struct partition *partition, struct partition_effects *effects) {
    struct replica_log log = partition_describe_log(partition);
    leader_stored(&partition->replica, &log);
    partition_announce_watermark(partition, effects);
    if (partition->awaited_flush_offset > partition->replica.high_watermark)
        wake_list_gather(&effects->wake_list, &partition->subscriptions); /* For acks=1. */
}

static void flush(struct job *job) {
    struct partition *partition = CONTAINER_OF(job, struct partition, flush_job);
    struct err err;
    bool ok = log_flush(partition->log, &err) || partition_report_fault(partition, &err);

    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    partition->is_flushing = false;
    partition_flushed(partition, &effects);
    if (!ok)
        partition_announce_change(partition, &effects);
    else if (partition->needs_another_flush)
        partition_want_flush(partition, &effects);
    else
        partition_mind_flush_deadline(partition, &effects);
    partition->needs_another_flush = false;
    partition_unlock(partition, &effects);
    shared_unref(partition);
}

static void alarm_free(struct flush_alarm *alarm) {
    struct partition_services *services = alarm->partition->services;
    timer_stop(services->alarm_loop, &alarm->timer);
    list_remove(&services->alarms, &alarm->link);
    shared_unref(alarm->partition);
    free(alarm);
}

static void alarm_ring(struct timer *timer) {
    struct flush_alarm *alarm = CONTAINER_OF(timer, struct flush_alarm, timer);
    struct partition *partition = alarm->partition;
    struct partition_effects effects = {0};
    partition_mutex_lock(&partition->mutex);
    partition->has_flush_alarm = false;
    if (log_flush_deadline_ms(partition->log) != INT64_MAX)
        partition_want_flush(partition, &effects);
    partition_unlock(partition, &effects);
    alarm_free(alarm);
}

/* It rings within a minute at most, so that it neither pins a deleted partition nor outlasts a
 * change of flush.ms or of the clock for long. */
static void alarm_set(struct task *task) {
    struct flush_alarm *alarm = CONTAINER_OF(task, struct flush_alarm, task);
    struct partition_services *services = alarm->partition->services;
    list_append(&services->alarms, &alarm->link);
    int64_t delay_ms = alarm->deadline_ms - clock_wall_ms();
    if (services->is_stopping)
        alarm_free(alarm);
    else
        timer_start(services->alarm_loop, &alarm->timer, MIN(MAX(delay_ms, 0), MINUTE_MS),
                    alarm_ring);
}

void partition_start_flush(struct partition *partition, const struct partition_effects *effects) {
    if (effects->starts_flush) {
        shared_ref(partition);
        pool_submit(partition->services->flush_pool, &partition->flush_job, flush, NULL, NULL);
    }
    if (effects->flush_alarm_ms > 0) {
        struct flush_alarm *alarm = NEW(struct flush_alarm);
        alarm->partition = shared_ref(partition);
        alarm->deadline_ms = effects->flush_alarm_ms;
        loop_post(partition->services->alarm_loop, &alarm->task, alarm_set);
    }
}

void partition_services_stop(struct partition_services *services) {
    services->is_stopping = true;
    LIST_EACH(&services->alarms, struct flush_alarm, alarm, link) {
        alarm_free(alarm);
    }
}
