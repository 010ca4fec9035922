#include "server/monitor/metrics_page.h"

#include "log/partition_mutex.h"
#include "os/loop_door.h"
#include "os/process_metrics.h"
#include "server/control/placing.h"
#include "server/monitor/health.h"
#include "server/monitor/lag.h"
#include "server/node_private.h"
#include "server/rack_traffic.h"
#include "server/shard.h"
#include "server/tiering/tiering.h"
#include "server/view.h"

#include <stdio.h>

struct scrape {
    const struct node *node;
    struct buffer *out;
    const struct view *view;
};

/* Sums the counter that lies `offset` bytes into each shard. */
static int64_t total(const struct broker *broker, size_t offset) {
    int64_t sum = counter_read((const void *)((const char *)broker->control_shard + offset));
    for (int i = 0; i < broker->shard_count; i++)
        sum += counter_read((const void *)((const char *)broker->shards[i] + offset));
    return sum;
}

/* On the control loop. */
static void write_standing(void *context) {
    struct scrape *scrape = context;
    const struct broker *broker = &scrape->node->broker;
    const struct image *image = &broker->control_shard->view->image;
    struct buffer *out = scrape->out;
    metrics_describe(out, "klamm_build_info", "gauge", "The version that is running.");
    metrics_sample(out, "klamm_build_info", "version", KLAMM_VERSION, 1);
    metrics_write_one(out, "klamm_connections", "gauge",
                      "Open connections, on all Kafka listeners.",
                      listeners_connection_count(scrape->node->listeners));
    metrics_write_one(out, "klamm_topics", "gauge", "Topics in the cluster.",
                      (int64_t)image->topics.count);
    metrics_write_one(out, "klamm_partitions", "gauge", "Partitions in the cluster.",
                      image->partition_count);
    metrics_write_one(out, "klamm_controller_active", "gauge",
                      "Whether this is the active controller.",
                      broker->control->role == VOTER_ACTIVE);
    metrics_write_one(out, "klamm_controller_known", "gauge",
                      "Whether this node knows of an active controller.",
                      control_active_id(broker->control) != NO_BROKER);
    if (broker->static_config->is_controller)
        placing_write_metrics(broker->placing, out);
    tiering_write_metrics(scrape->node->tiering, out);
    scrape->view = health_hold_view(scrape->node);
}

static void write_traffic(const struct broker *broker, struct buffer *out) {
    metrics_write_one(out, "klamm_received_bytes_total", "counter", "Bytes of requests.",
                      total(broker, offsetof(struct shard, received_bytes)));
    metrics_write_one(out, "klamm_sent_bytes_total", "counter", "Bytes of replies.",
                      total(broker, offsetof(struct shard, sent_bytes)));
    metrics_write_one(out, "klamm_throttled_requests_total", "counter",
                      "Requests after which the client had to wait.",
                      total(broker, offsetof(struct shard, throttled_requests)));
    metrics_write_one(out, "klamm_connection_memory_bytes", "gauge",
                      "Memory that connections hold for requests and replies.",
                      atomic_load(&broker->memory_cap->claimed_bytes));
    metrics_write_one(out, "klamm_evicted_connections_total", "counter",
                      "Connections closed to keep within queued.max.request.bytes.",
                      total(broker, offsetof(struct shard, holdings.evictions)));
    if (broker->shard_count > 0) {
        rack_traffic_write(broker->rack_traffic, broker->static_config->broker_rack, out);
        rack_traffic_write_crossings(broker->rack_traffic, broker->static_config->broker_rack, out);
    }

    metrics_describe(out, "klamm_requests_total", "counter", "Requests received, by API.");
    for (size_t key = 0; key < API_KEY_LIMIT; key++) {
        const struct api *api = broker->apis->by_key[key];
        size_t offset = offsetof(struct shard, requests) + key * sizeof(struct counter);
        if (api)
            metrics_sample(out, "klamm_requests_total", "api", api->name, total(broker, offset));
    }
}

static void write_durations(const struct broker *broker, struct buffer *out) {
    metrics_describe(out, "klamm_request_seconds", "histogram",
                     "From taking up a request to sending its reply, by API.");
    for (size_t key = 0; key < API_KEY_LIMIT; key++) {
        struct histogram sum = {0};
        bool is_used = false;
        for (int i = CONTROL_SHARD; i < broker->shard_count; i++) {
            const struct histogram *part =
                (i == CONTROL_SHARD ? broker->control_shard : broker->shards[i])->durations[key];
            if (part)
                histogram_merge(&sum, part);
            is_used |= part != NULL;
        }
        if (is_used)
            metrics_sample_histogram(
                out, "klamm_request_seconds",
                &(struct metrics_label){"api", broker->apis->by_key[key]->name}, 1, &sum);
    }
}

static void write_loops(const struct broker *broker, struct buffer *out) {
    struct buffer busy = {0};
    metrics_describe(out, "klamm_loop_turn_seconds", "histogram",
                     "How long an event loop worked between two waits.");
    metrics_describe(&busy, "klamm_loop_busy_seconds_total", "counter",
                     "Time in which an event loop was not waiting for events.");
    for (int i = CONTROL_SHARD; i < broker->shard_count; i++) {
        char number[16];
        snprintf(number, sizeof(number), "%d", i);
        struct metrics_label label = {"loop", i == CONTROL_SHARD ? "control" : number};
        const struct histogram *turns =
            loop_turns(i == CONTROL_SHARD ? broker->control_loop : broker->shards[i]->loop);
        metrics_sample_histogram(out, "klamm_loop_turn_seconds", &label, 1, turns);
        metrics_sample_seconds(&busy, "klamm_loop_busy_seconds_total", &label, 1,
                               counter_read(&turns->sum_us));
    }
    buffer_append(out, busy.data, busy.size);
    buffer_free(&busy);

    metrics_describe(out, "klamm_partition_lock_wait_seconds", "histogram",
                     "Waits for a partition's mutex that another thread held.");
    for (enum mutex_waiter waiter = 0; waiter < WAITER_KINDS; waiter++) {
        struct metrics_label label = {"waiter", waiter == WAITER_LOOP ? "loop" : "worker"};
        metrics_sample_histogram(out, "klamm_partition_lock_wait_seconds", &label, 1,
                                 partition_mutex_waits(waiter));
    }
}

bool metrics_page_write(struct node *node, struct buffer *out) {
    struct scrape scrape = {node, out};
    if (!loop_door_call(node->door, node->broker.control_loop, write_standing, &scrape))
        return false;
    write_traffic(&node->broker, out);
    write_durations(&node->broker, out);
    write_loops(&node->broker, out);
    process_write_metrics(out);
    struct buffer reason = {0};
    metrics_write_one(out, "klamm_ready", "gauge", "Whether /readyz says so.",
                      health_is_ready(node, &reason));
    buffer_free(&reason);
    health_write_metrics(scrape.view, out);
    if (node->broker.shard_count > 0)
        lag_write_metrics(&node->broker, node->door, scrape.view, out);
    shared_unref(scrape.view);
    return true;
}
