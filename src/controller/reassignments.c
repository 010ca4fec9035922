#include "controller/reassignments.h"

#include "controller/cordons.h"
#include "controller/partition_change.h"
#include "controller/topics.h"

/* A replica that an earlier reassignment was adding, and that is no longer wanted, can go at once
 * unless the partition has come to rely on it. */
static bool is_dispensable(const struct partition_change *change, int32_t id) {
    return broker_set_has(&change->adding, id) && !broker_set_has(&change->isr, id) &&
           !broker_set_has(&change->elr, id) && id != change->last_known_leader &&
           !change->awaits_log_ends;
}

static void retarget(struct partition_change *change, struct broker_set target) {
    change->removing.count = 0;
    for (int32_t i = 0; i < change->replicas.count; i++) {
        int32_t id = change->replicas.ids[i];
        if (!broker_set_has(&target, id) && !is_dispensable(change, id))
            broker_set_add(&change->removing, id);
    }
    broker_set_keep_only(&change->adding, &target);
    for (int32_t i = 0; i < target.count; i++)
        if (!broker_set_has(&change->replicas, target.ids[i]))
            broker_set_add(&change->adding, target.ids[i]);
    broker_set_sort(&change->adding);
    broker_set_sort(&change->removing);
    change->replicas = target;
    for (int32_t i = 0; i < change->removing.count; i++)
        broker_set_add(&change->replicas, change->removing.ids[i]);
}

bool controller_reassign(const struct controller *controller, const struct topic_state *topic,
                         const struct partition_state *partition, const int32_t *target,
                         int32_t target_count, bool may_change_count, struct controller_step *step,
                         struct err *err) {
    if (!controller_check_replicas(&controller->image, target, target_count, err))
        return false;
    for (int32_t i = 0; i < target_count; i++)
        if (!brokers_include(partition->replicas, partition->replica_count, target[i]) &&
            !broker_check_not_cordoned(&controller->image, target[i], err))
            return false;
    int32_t count = partition_target_count(partition);
    if (target_count != count && !may_change_count)
        return fail(
            err, INVALID_REPLICATION_FACTOR,
            "the replication factor would go from %d to %d, which the request does not allow",
            count, target_count);
    if (partition->replica_count + target_count > 2 * MAX_BROKERS)
        return fail(err, INVALID_REPLICA_ASSIGNMENT, "a partition may have at most %d replicas",
                    2 * MAX_BROKERS);
    struct partition_change change;
    partition_change_begin(&change, controller, topic, partition);
    retarget(&change, broker_set_of(&change.arena, target, target_count));
    partition_change_end(&change, step);
    return true;
}

static bool relies_on_added_replicas(const struct partition_state *partition) {
    const struct broker_set adding = {partition->adding, partition->adding_count};
    if (partition->isr_count > 0)
        return broker_set_count_of(&adding, partition->isr, partition->isr_count) ==
               partition->isr_count;
    if (partition->elr_count > 0)
        return broker_set_count_of(&adding, partition->elr, partition->elr_count) ==
               partition->elr_count;
    return broker_set_has(&adding, partition->last_known_leader);
}

bool controller_cancel_reassignment(const struct controller *controller,
                                    const struct topic_state *topic,
                                    const struct partition_state *partition,
                                    struct controller_step *step, struct err *err) {
    if (!partition_is_reassigning(partition))
        return fail(err, NO_REASSIGNMENT_IN_PROGRESS, "%s-%d is not being reassigned", topic->name,
                    partition->index);
    if (relies_on_added_replicas(partition) &&
        !topic_config_resolve(controller->config, &topic->settings).unclean_leader_election_enable)
        return fail(err, INVALID_REPLICA_ASSIGNMENT,
                    "only the new replicas of %s-%d are in sync, so cancelling would take an "
                    "unclean election; wait for an old one to catch up",
                    topic->name, partition->index);
    struct partition_change change;
    partition_change_begin(&change, controller, topic, partition);
    broker_set_remove_all(&change.replicas, &change.adding);
    change.adding.count = change.removing.count = 0;
    partition_change_end(&change, step);
    return true;
}
