#include "server/monitor/metrics_page.h"

#include "server/control/control.h"
#include "server/rack_traffic.h"
#include "server/shard.h"
#include "server/view.h"

/* Sums the counter that lies `offset` bytes into each shard. */
static int64_t total(const struct broker *broker, size_t offset) {
    int64_t sum = counter_read((const void *)((const char *)broker->control_shard + offset));
    for (int i = 0; i < broker->shard_count; i++)
        sum += counter_read((const void *)((const char *)broker->shards[i] + offset));
    return sum;
}

void metrics_page_write(const struct broker *broker, const struct listeners *listeners,
                        struct buffer *out) {
    const struct image *image = &broker->control_shard->view->image;
    metrics_describe(out, "klamm_build_info", "gauge", "The version that is running.");
    metrics_sample(out, "klamm_build_info", "version", KLAMM_VERSION, 1);
    metrics_write_one(out, "klamm_connections", "gauge",
                      "Open connections, on all Kafka listeners.",
                      listeners_connection_count(listeners));
    metrics_write_one(out, "klamm_topics", "gauge", "Topics in the cluster.",
                      (int64_t)image->topics.count);
    metrics_write_one(out, "klamm_partitions", "gauge", "Partitions in the cluster.",
                      image->partition_count);
    metrics_write_one(out, "klamm_controller_active", "gauge",
                      "Whether this is the active controller.",
                      broker->control->role == VOTER_ACTIVE);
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
    if (broker->shard_count > 0)
        rack_traffic_write(broker->rack_traffic, broker->static_config->broker_rack, out);

    metrics_describe(out, "klamm_requests_total", "counter", "Requests received, by API.");
    for (size_t key = 0; key < API_KEY_LIMIT; key++) {
        const struct api *api = broker->apis->by_key[key];
        size_t offset = offsetof(struct shard, requests) + key * sizeof(struct counter);
        if (api)
            metrics_sample(out, "klamm_requests_total", "api", api->name, total(broker, offset));
    }
}
