#include "controller/elections.h"

#include "base/logger.h"
#include "controller/leader_racks.h"
#include "controller/soft_state.h"

/* A pass goes in parts, which spares the control loop, and gives clients time to follow. */
enum { VISITS_PER_PART = 10000, MOVES_PER_PART = 1000, PAUSE_BETWEEN_PARTS_MS = 100 };

static void elect(const struct controller *controller, const struct topic_state *topic,
                  const struct partition_state *partition, enum election election,
                  struct controller_step *step) {
    struct partition_change change;
    partition_change_begin(&change, controller, topic, partition);
    change.election = election;
    partition_change_end(&change, step);
}

static bool check_preferred(const struct image *image, const struct topic_state *topic,
                            const struct partition_state *partition, struct err *err) {
    int32_t preferred = partition_preferred_leader(image, topic, partition);
    if (partition->leader == preferred)
        return fail(err, ELECTION_NOT_NEEDED, "the preferred replica, on broker %d, already leads",
                    preferred);
    return brokers_include(partition->isr, partition->isr_count, preferred) ||
           fail(err, PREFERRED_LEADER_NOT_AVAILABLE,
                "the preferred replica, on broker %d, is not in sync", preferred);
}

static bool check_unclean(const struct image *image, const struct partition_state *partition,
                          struct err *err) {
    if (partition->leader != NO_BROKER)
        return fail(err, ELECTION_NOT_NEEDED, "broker %d already leads", partition->leader);
    for (int32_t i = 0; i < partition->replica_count; i++)
        if (replica_can_serve(image, partition, partition->replicas[i]))
            return true;
    return fail(err, ELIGIBLE_LEADERS_NOT_AVAILABLE, "every replica is offline");
}

bool controller_elect_leader(const struct controller *controller, const struct topic_state *topic,
                             const struct partition_state *partition, enum election election,
                             struct controller_step *step, struct err *err) {
    if (election == ELECT_PREFERRED ? !check_preferred(&controller->image, topic, partition, err)
                                    : !check_unclean(&controller->image, partition, err))
        return false;
    elect(controller, topic, partition, election, step);
    return true;
}

void controller_schedule_rebalance(const struct controller *controller,
                                   const struct controller_step *step) {
    int64_t seconds = controller->config->leader_imbalance_check_interval_seconds;
    controller->soft->rebalance = (struct rebalance){
        .due_ms = add_saturating(step->now_ms, MIN(seconds, INT64_MAX / SECOND_MS) * SECOND_MS)};
}

/* Returns whether the pass is over. */
static bool rebalance_part(const struct controller *controller, struct rebalance *pass,
                           struct controller_step *step) {
    int32_t visit_count = 0, move_count = 0;
    struct tree_cursor topics =
        tree_seek(&controller->image.topics, topic_compare_id, &pass->next_topic_id);
    for (const struct topic_state *topic; (topic = tree_next(&topics));) {
        int32_t first = uuid_equal(topic->id, pass->next_topic_id) ? pass->next_index : 0;
        struct tree_cursor cursor = tree_seek(&topic->partitions, partition_compare_index, &first);
        for (const struct partition_state *partition; (partition = tree_next(&cursor));) {
            if (visit_count++ == VISITS_PER_PART || move_count == MOVES_PER_PART) {
                pass->next_topic_id = topic->id;
                pass->next_index = partition->index;
                return false;
            }
            int32_t preferred = partition_preferred_leader(&controller->image, topic, partition);
            if (partition->leader != preferred &&
                brokers_include(partition->isr, partition->isr_count, preferred)) {
                elect(controller, topic, partition, ELECT_PREFERRED, step);
                move_count++;
                pass->moved_count++;
            }
        }
    }
    return true;
}

bool controller_rebalance_if_due(const struct controller *controller,
                                 struct controller_step *step) {
    struct rebalance *pass = &controller->soft->rebalance;
    if (!controller->config->auto_leader_rebalance_enable || step->now_ms < pass->due_ms)
        return false;
    if (!rebalance_part(controller, pass, step)) {
        pass->due_ms = step->now_ms + PAUSE_BETWEEN_PARTS_MS;
        return true;
    }
    if (pass->moved_count > 0)
        LOG_INFO("%d partitions are led by their preferred replicas again", pass->moved_count);
    controller_schedule_rebalance(controller, step);
    return true;
}
