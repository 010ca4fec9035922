#include "controller/replicas.h"

#include "base/logger.h"
#include "controller/partition_change.h"
#include "metadata/replica_condition.h"

#include <inttypes.h>

/* Leaves room for the epochs that follow. */
enum { MAX_REPORTED_EPOCH = INT32_MAX - (1 << 24) };

static bool check_is_current(const struct partition_state *partition, int32_t broker_id,
                             const struct alter_isr_request_partition *proposal, struct err *err) {
    if (proposal->leader_epoch > partition->leader_epoch ||
        proposal->partition_epoch > partition->partition_epoch)
        return fail(err, NOT_CONTROLLER, "its epochs are from a later controller");
    if (proposal->leader_epoch < partition->leader_epoch)
        return fail(err, FENCED_LEADER_EPOCH, "the leader epoch is %d, not %d",
                    partition->leader_epoch, proposal->leader_epoch);
    if (broker_id != partition->leader)
        return fail(err, INVALID_REQUEST, "broker %d is not the leader", broker_id);
    return proposal->partition_epoch == partition->partition_epoch ||
           fail(err, INVALID_UPDATE_VERSION, "the partition epoch is %d, not %d",
                partition->partition_epoch, proposal->partition_epoch);
}

static bool check_newcomer(const struct image *image, const struct partition_state *partition,
                           const struct alter_isr_request_member *member, struct err *err) {
    if (!replica_can_serve(image, partition, member->broker_id))
        return fail(err, INELIGIBLE_REPLICA, "broker %d is fenced, or its replica is offline",
                    member->broker_id);
    int64_t epoch = image_find_broker(image, member->broker_id)->epoch;
    return member->broker_epoch == epoch ||
           fail(err, INELIGIBLE_REPLICA,
                "broker %d caught up in epoch %" PRId64 ", but is now in epoch %" PRId64,
                member->broker_id, member->broker_epoch, epoch);
}

static bool read_members(const struct partition_change *change,
                         const struct alter_isr_request_partition *proposal, struct broker_set *isr,
                         struct err *err) {
    for (int32_t i = 0; i < proposal->member_count; i++) {
        int32_t id = proposal->members[i].broker_id;
        if (!broker_set_has(&change->replicas, id) || broker_set_has(isr, id))
            return fail(err, INVALID_REQUEST, "broker %d is no replica, or is named twice", id);
        if (!broker_set_has(&change->isr, id) &&
            !check_newcomer(&change->controller->image, change->before, &proposal->members[i], err))
            return false;
        broker_set_add(isr, id);
    }
    return broker_set_has(isr, change->leader) ||
           fail(err, INVALID_REQUEST, "the leader must be in sync");
}

bool controller_alter_isr(const struct controller *controller, int32_t broker_id,
                          const struct alter_isr_request_partition *proposal,
                          struct controller_step *step, struct err *err) {
    const struct topic_state *topic =
        image_find_topic_by_id(&controller->image, proposal->topic_id);
    if (!topic)
        return fail(err, UNKNOWN_TOPIC_ID, "there is no topic with the id %s",
                    uuid_format(proposal->topic_id).text);
    const struct partition_state *partition =
        topic_find_partition(topic, proposal->partition_index);
    if (!partition)
        return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "topic '%s' has no partition %d", topic->name,
                    proposal->partition_index);
    if (!check_is_current(partition, broker_id, proposal, err))
        return false;
    struct partition_change change;
    partition_change_begin(&change, controller, topic, partition);
    struct broker_set isr = broker_set_of(&change.arena, NULL, 0);
    bool ok = read_members(&change, proposal, &isr, err);
    if (ok)
        change.isr = isr;
    change.raises_partition_epoch = true;
    partition_change_end(&change, step);
    return ok;
}

static void take_offline(struct partition_change *change, int32_t broker_id, const char *reason) {
    if (broker_set_has(&change->offline, broker_id))
        return;
    LOG_WARN("%s-%d: the replica on broker %d is offline: %s", change->topic->name,
             change->before->index, broker_id, reason);
    broker_set_add(&change->offline, broker_id);
    partition_change_distrust(change, broker_id);
}

static void step_aside(struct partition_change *change, int32_t broker_id) {
    if (change->isr.count == 1 || !broker_set_has(&change->isr, broker_id))
        return;
    LOG_WARN("%s-%d: the replica on broker %d leaves the in-sync set, as it cannot write",
             change->topic->name, change->before->index, broker_id);
    broker_set_remove(&change->isr, broker_id);
}

static void mend(struct partition_change *change, int32_t broker_id) {
    if (!broker_set_has(&change->offline, broker_id))
        return;
    LOG_INFO("%s-%d: the replica on broker %d starts again, empty", change->topic->name,
             change->before->index, broker_id);
    broker_set_remove(&change->offline, broker_id);
    partition_change_note_emptied(change, broker_id);
    /* Its broker epoch stays, so only this voids a fetch that it sent with its old log. */
    change->raises_leader_epoch = true;
}

static void note_log_end(struct partition_change *change, struct log_end end) {
    const struct log_end *known = partition_find_log_end(change->before, end.broker_id);
    if (change->awaits_log_ends &&
        !(known && known->last_epoch == end.last_epoch && known->end_offset == end.end_offset))
        partition_change_note_log_end(change, end);
}

bool controller_report_replica(const struct controller *controller, int32_t broker_id,
                               const struct report_replicas_request_replica *report,
                               struct controller_step *step, struct err *err) {
    if (report->condition < REPLICA_OFFLINE || report->condition > REPLICA_UNWRITABLE ||
        report->last_epoch > MAX_REPORTED_EPOCH)
        return fail(err, INVALID_REQUEST, "a replica cannot have condition %d and last epoch %d",
                    report->condition, report->last_epoch);
    const struct topic_state *topic = image_find_topic_by_id(&controller->image, report->topic_id);
    const struct partition_state *partition =
        topic ? topic_find_partition(topic, report->partition_index) : NULL;
    if (!partition || !brokers_include(partition->replicas, partition->replica_count, broker_id))
        return true;
    struct partition_change change;
    partition_change_begin(&change, controller, topic, partition);
    switch ((enum replica_condition)report->condition) {
    case REPLICA_OFFLINE: take_offline(&change, broker_id, "its broker cannot use it"); break;
    case REPLICA_DAMAGED:
        if (change.isr.count > broker_set_count_of(&change.isr, &broker_id, 1))
            take_offline(&change, broker_id, "it is damaged");
        break;
    case REPLICA_UNWRITABLE: step_aside(&change, broker_id); break;
    case REPLICA_MENDED: mend(&change, broker_id); break;
    case REPLICA_LOG_END:
        note_log_end(&change, (struct log_end){broker_id, report->last_epoch, report->end_offset});
        break;
    }
    partition_change_end(&change, step);
    return true;
}
