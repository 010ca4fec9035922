#include "controller/balancer.h"

#include "base/logger.h"
#include "base/text.h"
#include "controller/cordons.h"
#include "controller/elections.h"
#include "controller/reassignments.h"
#include "controller/soft_state.h"

#include <inttypes.h>

struct move {
    struct uuid topic_id;
    int32_t index;
};

struct balancer {
    struct image seen; /* Only its brokers and their settings. */
    bool wants_plan, is_planning;
    bool was_partial, has_moved; /* Since the cluster was last called balanced. */
    int64_t plan_due_ms, watched_ms;
    struct balance_plan plan;
    int32_t next_step;
    ARRAY(struct move) moves; /* Under way. */
};

void balancer_free(struct balancer *balancer) {
    if (!balancer)
        return;
    image_free(&balancer->seen);
    balance_plan_free(&balancer->plan);
    ARRAY_FREE(&balancer->moves);
    free(balancer);
}

static void plan_later(struct balancer *balancer, const struct broker_config *config,
                       int64_t now_ms) {
    balance_plan_free(&balancer->plan);
    balancer->next_step = 0;
    balancer->is_planning = false;
    balancer->plan_due_ms = now_ms + config->auto_replica_rebalance_delay_ms;
}

/* A mere restart is no reason to plan, unless the last plan had to do without that broker. */
static void watch_brokers(const struct controller *controller, struct balancer *balancer,
                          int64_t now_ms) {
    const struct image *image = &controller->image;
    struct image *seen = &balancer->seen;
    if (tree_is_same(&seen->brokers, &image->brokers) &&
        tree_is_same(&seen->broker_settings, &image->broker_settings))
        return;
    bool has_news = seen->brokers.count != image->brokers.count, has_change = false;
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        const struct broker_state *former = image_find_broker(seen, broker->id);
        has_news |= !former || !text_equal(former->rack, broker->rack) ||
                    broker_is_cordoned(seen, former) != broker_is_cordoned(image, broker);
        has_change |= !former || former->is_fenced != broker->is_fenced;
    }
    if (has_news || has_change) {
        balancer->wants_plan |= has_news || balancer->was_partial;
        plan_later(balancer, controller->config, now_ms);
    }
    image_free(seen);
    seen->brokers = tree_copy(&image->brokers);
    seen->broker_settings = tree_copy(&image->broker_settings);
}

static const struct partition_state *find_partition(const struct image *image, struct move move,
                                                    const struct topic_state **topic) {
    *topic = image_find_topic_by_id(image, move.topic_id);
    return *topic ? topic_find_partition(*topic, move.index) : NULL;
}

/* One that has stalled is let go: it ends by itself if its broker comes back. */
static void watch_moves(const struct controller *controller, struct balancer *balancer,
                        struct controller_step *step) {
    for (size_t i = balancer->moves.count; i-- > 0;) {
        const struct topic_state *topic;
        const struct partition_state *partition =
            find_partition(&controller->image, balancer->moves.items[i], &topic);
        if (partition && reassignment_is_moving(&controller->image, partition))
            continue;
        ARRAY_REMOVE(&balancer->moves, i, 1);
        if (partition && controller->config->auto_leader_rebalance_enable)
            (void)!controller_elect_leader(controller, topic, partition, ELECT_PREFERRED, step,
                                           &(struct err){0});
    }
}

/* A partition that has changed since is left to the next plan. */
static void take_step(const struct controller *controller, struct balancer *balancer,
                      struct controller_step *step) {
    const struct balance_step *next = &balancer->plan.steps[balancer->next_step++];
    struct move move = {next->topic_id, next->index};
    const struct topic_state *topic;
    const struct partition_state *partition = find_partition(&controller->image, move, &topic);
    if (partition && !partition_is_reassigning(partition) && partition->leader != NO_BROKER &&
        broker_set_equals(&(struct broker_set){(int32_t *)next->from.ids, next->from.count},
                          partition->replicas, partition->replica_count) &&
        controller_reassign(controller, topic, partition, next->to.ids, next->to.count, false, step,
                            &(struct err){0}))
        ARRAY_PUSH(&balancer->moves, move);
}

bool controller_advance_balancer(const struct controller *controller,
                                 struct controller_step *step) {
    const struct broker_config *config = controller->config;
    struct balancer *balancer = controller->soft->balancer;
    if (!config->auto_replica_rebalance_enable || broker_config_has_placer_plugin(config)) {
        balancer_free(balancer);
        controller->soft->balancer = NULL;
        return false;
    }
    if (!balancer)
        balancer = controller->soft->balancer = NEW(struct balancer);
    if (balancer->watched_ms != step->now_ms) {
        balancer->watched_ms = step->now_ms;
        watch_brokers(controller, balancer, step->now_ms);
        watch_moves(controller, balancer, step);
        return true;
    }
    if (balancer->next_step == balancer->plan.step_count ||
        balancer->moves.count >= (size_t)config->auto_replica_rebalance_max_moves)
        return false;
    take_step(controller, balancer, step);
    return true;
}

bool controller_wants_balance_plan(const struct controller *controller, int64_t now_ms) {
    struct balancer *balancer = controller->soft->balancer;
    if (!balancer || !balancer->wants_plan || balancer->is_planning ||
        now_ms < balancer->plan_due_ms || balancer->next_step < balancer->plan.step_count ||
        balancer->moves.count > 0)
        return false;
    balancer->is_planning = true;
    return true;
}

static void report(const struct balancer *balancer, const struct balance_plan *plan) {
    if (plan->step_count > 0)
        LOG_INFO("balancing the cluster: %d partitions are to change, with %" PRId64
                 " replicas to move",
                 plan->step_count, plan->move_count);
    else if (plan->skipped_count > 0)
        LOG_WARN(
            "%d partitions stay on cordoned or unregistered brokers: they would be left with fewer "
            "replicas or racks, or wait for a broker that is down; see `klamm placement plan`",
            plan->skipped_count);
    else if (balancer->has_moved)
        LOG_INFO("the cluster is balanced");
}

void controller_take_balance_plan(const struct controller *controller, struct balance_plan *plan,
                                  int64_t now_ms) {
    struct balancer *balancer = controller->soft->balancer;
    if (balancer)
        watch_brokers(controller, balancer, now_ms);
    bool is_current = balancer && balancer->is_planning;
    if (is_current)
        plan_later(balancer, controller->config, now_ms);
    if (!is_current || plan->is_blocked) {
        balance_plan_free(plan);
        return;
    }
    report(balancer, plan);
    balancer->wants_plan = balancer->has_moved = plan->step_count > 0;
    balancer->was_partial = plan->is_partial;
    balancer->plan = *plan;
    *plan = (struct balance_plan){0};
}
