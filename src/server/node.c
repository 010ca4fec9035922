#include "server/node.h"

#include "base/logger.h"
#include "log/flush.h"
#include "net/http.h"
#include "net/socket.h"
#include "os/clock.h"
#include "os/machine.h"
#include "os/pool.h"
#include "server/broadcast.h"
#include "server/controller_runtime.h"
#include "server/fetch_session.h"
#include "server/group_service.h"
#include "server/membership.h"
#include "server/metrics_page.h"
#include "server/storage.h"
#include "server/upkeep.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_SHARDS = 256, HTTP_BACKLOG = 128 };

struct node {
    struct broker broker;
    struct storage storage;
    struct partition_services services;
    struct hosting hosting;
    struct listeners *listeners;
    struct http_server *http;
    struct address http_address;
    struct upkeep *upkeep;
    int64_t opened_ms;

    /* During node_run(). */
    struct watch *stop_watch;
    node_ready *ready;
    void *ready_context;
    struct err *err;
    bool has_failed;
};

static void write_metrics(void *context, struct buffer *body) {
    const struct node *node = context;
    metrics_page_write(&node->broker, node->listeners, body);
}

static bool open_http(struct node *node, struct err *err) {
    struct host_port wanted = node->broker.static_config->http_listener;
    if (!wanted.host)
        return true;
    int fd = socket_listen(wanted.host, wanted.port, HTTP_BACKLOG, (struct socket_options){0},
                           &node->http_address, err);
    if (fd < 0)
        return fail(err, err->code, "%s; free that address, or change http.listener", err->message);
    struct http_route route = {"/metrics", METRICS_CONTENT_TYPE, write_metrics, node};
    node->http = http_server_open(node->broker.control_loop, fd, &route, 1, err);
    return node->http != NULL;
}

static void assemble(struct node *node) {
    struct broker *broker = &node->broker;
    const struct broker_config *config = broker->static_config;
    struct storage *storage = &node->storage;
    /* The other half of the descriptors is for connections. */
    broker->file_limit = machine_raise_file_limit();
    broker->log_descriptors = &node->services.budget;
    node->services.budget.limit = broker->file_limit / 2;
    node->services.flush_pool = pool_new("klamm-flush", config->background_threads);
    node->services.alarm_loop = broker->control_loop;
    node->hosting =
        (struct hosting){storage->partition_folders, &node->services, storage->recovery_threads};

    broker->folders = storage->data_folders;
    broker->read_pool = pool_new("klamm-read", config->background_threads);
    broker->fetch_sessions = fetch_sessions_new(config->max_incremental_fetch_session_cache_slots);
    broker->publisher = publisher_new(broker, &node->hosting);
    broker->controller = controller_runtime_new_take(broker, storage->journal, &storage->image);
    storage->journal = NULL;
    image_free(&storage->image);

    int wanted = broker_config_is_set(config, "num.network.threads") ? config->num_network_threads
                                                                     : machine_core_count();
    broker->shard_count = MIN(wanted, MAX_SHARDS);
    broker->shards = memory_zeroed((size_t)broker->shard_count, sizeof(void *));
    for (int i = 0; i < broker->shard_count; i++)
        broker->shards[i] = shard_new(broker, i, publisher_view(broker->publisher));
    broker->groups = group_service_new(broker);
}

struct node *node_open(const struct broker_config *config, const struct api_table *apis,
                       struct err *err) {
    struct node *node = NEW(struct node);
    node->opened_ms = clock_now_ms();
    node->broker = (struct broker){
        .node_id = config->node_id,
        .static_config = config,
        .apis = apis,
        .control_loop = loop_new(),
    };
    if (!storage_inspect(&node->storage, config, err) ||
        !(node->listeners = listeners_open(config, err)) || !open_http(node, err) ||
        !storage_prepare(&node->storage, err)) {
        node_close(node);
        return NULL;
    }
    assemble(node);
    return node;
}

static void stop_shard(void *context, struct shard *shard, struct task *finished) {
    (void)context;
    shard_stop(shard, finished);
}

static void shards_stopped(void *context) {
    loop_stop(((struct node *)context)->broker.control_loop);
}

static void begin_stopping(void *context, int events) {
    (void)events;
    struct node *node = context;
    LOG_INFO("shutting down");
    watch_set(node->stop_watch, 0);
    listeners_stop(node->listeners);
    upkeep_stop(node->upkeep);
    broadcast(&node->broker, stop_shard, shards_stopped, node);
}

static void begin_serving(void *context) {
    struct node *node = context;
    const struct image *image = &publisher_view(node->broker.publisher)->image;
    listeners_start(node->listeners, &node->broker);
    node->upkeep = upkeep_start(&node->broker);
    if (node->http)
        LOG_INFO("metrics are at http://%s/metrics", address_format(&node->http_address).text);
    LOG_INFO("Klamm %s is serving as node %d of cluster %s, with %" PRId64
             " partitions on %d loops, after %" PRId64 " ms",
             KLAMM_VERSION, node->broker.node_id, image->cluster_id, image->partition_count,
             node->broker.shard_count, clock_now_ms() - node->opened_ms);
    struct node_addresses addresses = {node->broker.node_id, image->cluster_id, node->listeners,
                                       node->http ? &node->http_address : NULL};
    node->has_failed = !node->ready(node->ready_context, &addresses, node->err);
    if (node->has_failed)
        begin_stopping(node, 0);
    else
        watch_set(node->stop_watch, WATCH_READ);
}

/* No request is left by now. The pools go before the last look at the control loop's mailbox, since
 * their jobs post to it. */
static void end_threads(struct node *node) {
    struct broker *broker = &node->broker;
    for (int i = 0; i < broker->shard_count; i++)
        loop_stop(broker->shards[i]->loop);
    for (int i = 0; i < broker->shard_count; i++)
        loop_join(broker->shards[i]->loop);
    partition_services_stop(&node->services);
    upkeep_join(node->upkeep);
    controller_runtime_stop(broker->controller);
    pool_free(broker->read_pool);
    pool_free(node->services.flush_pool);
    broker->read_pool = node->services.flush_pool = NULL;
    loop_stop(broker->control_loop);
    loop_run(broker->control_loop);
}

typedef ARRAY(struct log *) log_array;

static void gather_log(void *context, struct partition *partition) {
    if (partition_log(partition))
        ARRAY_PUSH((log_array *)context, partition_log(partition));
}

static bool checkpoint_logs(struct node *node, struct err *err) {
    log_array logs = {0};
    view_each_partition(publisher_view(node->broker.publisher), gather_log, &logs);
    bool ok = log_checkpoint_all(logs.items, logs.count, node->hosting.recovery_threads, err);
    ARRAY_FREE(&logs);
    return ok ||
           err_prefix(err, "the shutdown was not clean, so the next start will check the logs");
}

bool node_run(struct node *node, int stop_fd, node_ready *ready, void *context, struct err *err) {
    struct broker *broker = &node->broker;
    node->ready = ready;
    node->ready_context = context;
    node->err = err;
    node->stop_watch = watch_new(broker->control_loop, stop_fd, begin_stopping, node);
    for (int i = 0; i < broker->shard_count; i++) {
        char name[32];
        snprintf(name, sizeof(name), "klamm-loop-%d", i);
        loop_start(broker->shards[i]->loop, name);
    }
    membership_join(broker, node->listeners, begin_serving, node);
    loop_run(broker->control_loop);

    watch_free(node->stop_watch);
    end_threads(node);
    if (node->has_failed || !checkpoint_logs(node, err))
        return false;
    LOG_INFO("shut down cleanly");
    return true;
}

void node_close(struct node *node) {
    if (!node)
        return;
    struct broker *broker = &node->broker;
    if (broker->groups)
        group_service_free(broker->groups);
    for (int i = 0; i < broker->shard_count; i++)
        shard_free(broker->shards[i]);
    free(broker->shards);
    upkeep_free(node->upkeep);
    controller_runtime_free(broker->controller);
    publisher_free(broker->publisher);
    fetch_sessions_free(broker->fetch_sessions);
    pool_free(broker->read_pool);
    pool_free(node->services.flush_pool);
    http_server_close(node->http);
    listeners_close(node->listeners);
    storage_close(&node->storage);
    loop_free(broker->control_loop);
    free(node);
}
