#include "server/monitor/health.h"

#include "os/loop_door.h"
#include "server/node_private.h"
#include "server/shard.h"

#include <inttypes.h>

struct census {
    int64_t offline, reassigning;                             /* In the cluster. */
    int64_t leaders, under_replicated, under_min_isr;         /* Among those led here. */
    int64_t replicas, offline_replicas, catching_up_replicas; /* Here. */
};

static void count_partition(struct census *census, const struct partition_state *partition,
                            int32_t node_id, int32_t min_isr) {
    census->offline += partition->leader == NO_BROKER;
    census->reassigning += partition_is_reassigning(partition);
    if (!brokers_include(partition->replicas, partition->replica_count, node_id))
        return;
    bool is_offline = brokers_include(partition->offline, partition->offline_count, node_id);
    census->replicas++;
    census->offline_replicas += is_offline;
    /* Waiting for the others could last for ever, and keep the nodes that would end it from
     * starting. */
    census->catching_up_replicas +=
        !is_offline && partition->leader != NO_BROKER &&
        !brokers_include(partition->isr, partition->isr_count, node_id) &&
        !brokers_include(partition->adding, partition->adding_count, node_id);
    if (partition->leader != node_id)
        return;
    census->leaders++;
    census->under_replicated +=
        partition->isr_count < partition->replica_count - partition->adding_count;
    census->under_min_isr += partition->isr_count < MIN(min_isr, partition->replica_count);
}

static struct census take_census(const struct view *view) {
    struct census census = {0};
    TREE_EACH(&view->image.topics, struct topic_state, topic) {
        const struct hosted_topic *hosted = view_find_topic_by_id(view, topic->id);
        TREE_EACH(&topic->partitions, struct partition_state, partition)
            count_partition(&census, partition, view->config->node_id,
                            hosted ? hosted->config.min_insync_replicas : 1);
    }
    return census;
}

const struct view *health_hold_view(const struct node *node) {
    const struct broker *broker = &node->broker;
    return shared_ref(broker->shard_count > 0 ? publisher_view(broker->publisher)
                                              : broker->control_shard->view);
}

void health_write_metrics(const struct view *view, struct buffer *out) {
    struct census census = take_census(view);
    const struct {
        const char *name, *help;
        int64_t value;
    } gauges[] = {
        {"klamm_offline_partitions", "The cluster's partitions without a leader.", census.offline},
        {"klamm_reassigning_partitions", "The cluster's partitions that are being moved.",
         census.reassigning},
        {"klamm_leaders", "Partitions that this broker leads.", census.leaders},
        {"klamm_under_replicated_partitions", "Those of them with a replica out of sync.",
         census.under_replicated},
        {"klamm_under_min_isr_partitions", "Those of them that refuse acks=all.",
         census.under_min_isr},
        {"klamm_replicas", "Replicas on this broker.", census.replicas},
        {"klamm_offline_replicas", "Those of them that storage has failed.",
         census.offline_replicas},
        {"klamm_catching_up_replicas", "Those of them that are out of sync with a leader.",
         census.catching_up_replicas},
    };
    for (size_t i = 0; i < COUNT_OF(gauges); i++)
        metrics_write_one(out, gauges[i].name, "gauge", gauges[i].help, gauges[i].value);
    int64_t fenced_count = 0;
    TREE_EACH(&view->image.brokers, struct broker_state, broker)
        fenced_count += broker->is_fenced;
    metrics_describe(out, "klamm_brokers", "gauge", "The cluster's registered brokers.");
    metrics_sample(out, "klamm_brokers", "state", "active",
                   (int64_t)view->image.brokers.count - fenced_count);
    metrics_sample(out, "klamm_brokers", "state", "fenced", fenced_count);
}

struct look {
    const struct node *node;
    const char *obstacle;
    const struct view *view;
};

static void take_look(void *context) {
    static const char *const obstacles[] = {
        [AWAITING_METADATA] = "waiting for a controller to give it the cluster's metadata",
        [PREPARING] = "checking its data folders",
        [REGISTERING] = "waiting for a controller to register it",
        [OPENING] = "opening and recovering its logs, or waiting for a controller to admit it",
        [SERVING] = NULL,
    };
    struct look *look = context;
    const struct node *node = look->node;
    look->view = health_hold_view(node);
    look->obstacle = node->ending != NOT_ENDING ? "shutting down" : obstacles[node->phase];
    if (!look->obstacle && node->broker.shard_count > 0 &&
        !image_broker_is_active(&look->view->image, node->broker.node_id))
        look->obstacle = "fenced by the controller";
}

bool health_is_ready(struct node *node, struct buffer *reason) {
    struct look look = {node};
    if (!loop_door_call(node->door, node->broker.control_loop, take_look, &look))
        look.obstacle = "starting or shutting down";
    bool is_ready = !look.obstacle;
    if (look.obstacle) {
        buffer_printf(reason, "not ready: %s\n", look.obstacle);
    } else if (!node->has_caught_up) {
        struct census census = take_census(look.view);
        is_ready = census.catching_up_replicas == 0;
        if (is_ready)
            node->has_caught_up = true;
        else
            buffer_printf(reason,
                          "not ready: waiting for %" PRId64 " of its %" PRId64
                          " replicas to catch up\n",
                          census.catching_up_replicas, census.replicas);
    }
    if (is_ready)
        buffer_printf(reason, "ready\n");
    shared_unref(look.view);
    return is_ready;
}
