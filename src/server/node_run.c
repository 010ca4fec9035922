/* A node's life, on the control loop. server/node_private.h lists its phases. */
#include "base/logger.h"
#include "log/flush.h"
#include "os/clock.h"
#include "os/loop_door.h"
#include "os/pool.h"
#include "server/broadcast.h"
#include "server/control/feed.h"
#include "server/local_snapshot.h"
#include "server/monitor/pages.h"
#include "server/node_private.h"
#include "server/security/gates.h"
#include "server/tiering/tiering.h"
#include "server/upkeep.h"

#include <inttypes.h>
#include <stdio.h>

static const struct image *committed_image(const struct node *node) {
    return feed_image(node->broker.control->feed);
}

/* Stopping */

static void control_shard_stopped(struct task *task) {
    loop_stop(CONTAINER_OF(task, struct node, control_shard_stopped)->broker.control_loop);
}

static void shards_stopped(void *context) {
    struct node *node = context;
    node->control_shard_stopped.run = control_shard_stopped;
    shard_stop(node->broker.control_shard, &node->control_shard_stopped);
}

static void stop_shard(void *context, struct shard *shard, struct task *finished) {
    (void)context;
    shard_stop(shard, finished);
}

static void publisher_stopped(void *context) {
    struct node *node = context;
    broadcast(&node->broker, stop_shard, shards_stopped, node);
}

static void stop(struct task *task) {
    struct node *node = CONTAINER_OF(task, struct node, stop_task);
    watch_set(node->stop_watch, 0);
    loop_door_set(node->door, false);
    listeners_stop(node->listeners);
    if (node->upkeep)
        upkeep_stop(node->upkeep);
    tiering_stop(node->tiering);
    membership_stop(node->membership);
    local_snapshot_stop(node->local_snapshot);
    control_stop(node->broker.control);
    publisher_stop(node->broker.publisher, publisher_stopped, node);
}

static void stop_soon(void *context) {
    struct node *node = context;
    if (node->ending != STOPPING)
        loop_post(node->broker.control_loop, &node->stop_task, stop);
    node->ending = STOPPING;
}

static void fail_node(void *context, const struct err *err) {
    struct node *node = context;
    if (node->ending == STOPPING)
        return;
    node->has_failed = true;
    *node->err = *err;
    stop_soon(node);
}

static void stop_requested(void *context, int events) {
    (void)events;
    struct node *node = context;
    watch_set(node->stop_watch, 0);
    if (node->ending != NOT_ENDING)
        return;
    LOG_INFO("shutting down");
    node->ending = HANDING_OVER;
    membership_leave(node->membership);
}

/* Starting */

static void begin_serving(struct node *node, const struct image *image) {
    const struct broker *broker = &node->broker;
    int64_t elapsed_ms = clock_now_ms() - node->opened_ms;
    node->phase = SERVING;
    const struct address *http = node->pages ? pages_address(node->pages) : NULL;
    if (http)
        LOG_INFO("metrics are at %s://%s/metrics",
                 node->broker.static_config->is_http_listener_https ? "https" : "http",
                 address_format(http).text);
    if (broker->static_config->is_broker) {
        tiering_start(node->tiering, node->listeners);
        listeners_start(node->listeners, &node->broker, ON_BROKER);
        LOG_INFO("Klamm %s is serving as node %d of cluster %s, with %" PRId64
                 " partitions on %d loops, after %" PRId64 " ms",
                 KLAMM_VERSION, broker->node_id, image->cluster_id, image->partition_count,
                 broker->shard_count, elapsed_ms);
    } else {
        LOG_INFO("Klamm %s is serving as controller %d of cluster %s, after %" PRId64 " ms",
                 KLAMM_VERSION, broker->node_id, image->cluster_id, elapsed_ms);
    }
    struct node_addresses addresses = {broker->node_id, image->cluster_id, node->listeners, http};
    struct err err;
    if (!node->ready(node->ready_context, &addresses, &err))
        fail_node(node, &err);
}

void node_view_published(void *context, const struct view *view) {
    struct node *node = context;
    if (node->ending == STOPPING)
        return;
    if (!node->upkeep)
        node->upkeep = upkeep_start(&node->broker);
    tiering_note_view(node->tiering, view);
    gates_note_config(node->broker.gates, view->config);
    control_view_published(node->broker.control, view->image.sequence);
    membership_note_published(node->membership, &view->image);
    if (node->phase == OPENING && node->ending == NOT_ENDING &&
        image_broker_is_active(&view->image, node->broker.node_id))
        begin_serving(node, &view->image);
}

/* Acts on the committed image, once the folders are ready. */
static void follow(struct node *node) {
    const struct image *image = committed_image(node);
    local_snapshot_offer(node->local_snapshot, image);
    if (node->broker.static_config->is_broker) {
        if (membership_accepts(node->membership, image))
            publisher_offer(node->broker.publisher, image);
    } else if (node->phase != SERVING &&
               tree_find(&image->controllers, controller_compare_id, &node->broker.node_id)) {
        begin_serving(node, image);
    }
}

static bool job_went_well(struct node *node) {
    if (!node->job_succeeded)
        fail_node(node, &node->job_err);
    return node->ending != STOPPING;
}

static void begin_run(struct job *job) {
    struct node *node = CONTAINER_OF(job, struct node, job);
    node->job_succeeded = storage_begin_run(&node->storage, &node->job_err);
}

static void run_begun(struct job *job) {
    struct node *node = CONTAINER_OF(job, struct node, job);
    if (!job_went_well(node))
        return;
    node->phase = OPENING;
    follow(node);
}

static void registered(void *context) {
    struct node *node = context;
    pool_submit(node->pool, &node->job, begin_run, node->broker.control_loop, run_begun);
}

static void prepare(struct job *job) {
    struct node *node = CONTAINER_OF(job, struct node, job);
    struct storage *storage = &node->storage;
    struct err *err = &node->job_err;
    node->job_succeeded =
        tiering_check_image(node->broker.static_config, &node->first_image, err) &&
        (storage->partition_folders || storage_survey(storage, &node->first_image, err)) &&
        storage_create(storage, err) && storage_prepare(storage, node->first_image.cluster_id, err);
}

static void prepared(struct job *job) {
    struct node *node = CONTAINER_OF(job, struct node, job);
    image_free(&node->first_image);
    if (!job_went_well(node) || node->ending != NOT_ENDING)
        return;
    node->hosting.folders = node->storage.partition_folders;
    membership_join(node->membership, committed_image(node)->cluster_id, &node->storage);
    if (node->broker.static_config->is_broker) {
        node->phase = REGISTERING;
        return;
    }
    node->phase = OPENING;
    follow(node);
}

/* The controller's listener has no partitions to wait for. */
static void show_to_control_shard(struct node *node, const struct image *image) {
    struct shard *shard = node->broker.control_shard;
    const struct view *before = shard->view;
    const struct broker_config *config =
        tree_is_same(&before->image.broker_settings, &image->broker_settings)
            ? shared_ref(before->config)
            : image_broker_config(image, before->config);
    struct view *view = view_new(config);
    view->image = image_copy(image);
    shard_set_view(shard, view);
    shared_unref(view);
    shared_unref(config);
}

static void image_committed(void *context, const struct image *image) {
    struct node *node = context;
    if (node->phase != AWAITING_METADATA &&
        image->restored_at_ms != node->broker.control_shard->view->image.restored_at_ms)
        fail_node(node, &(struct err){INCONSISTENT_CLUSTER_ID,
                                      "the cluster's metadata has been restored from a backup; "
                                      "start this node again"});
    if (node->ending == STOPPING)
        return;
    show_to_control_shard(node, image);
    if (node->phase == AWAITING_METADATA) {
        if (!node->has_first_image)
            node->first_image = image_copy(image);
        node->phase = PREPARING;
        pool_submit(node->pool, &node->job, prepare, node->broker.control_loop, prepared);
    } else if (node->phase >= OPENING) {
        follow(node);
    }
}

struct control_observer node_control_observer(struct node *node) {
    return (struct control_observer){node, image_committed, fail_node};
}

struct membership_observer node_membership_observer(struct node *node) {
    return (struct membership_observer){node, registered, stop_soon, fail_node};
}

/* After the loop */

/* No request is left by now. The pools go before the last look at the control loop's mailbox, since
 * their jobs post to it. */
static void end_threads(struct node *node) {
    struct broker *broker = &node->broker;
    for (int i = 0; i < broker->shard_count; i++)
        loop_stop(broker->shards[i]->loop);
    partition_services_stop(&node->services);
    if (node->upkeep)
        upkeep_join(node->upkeep);
    control_join(broker->control);
    for (int i = 0; i < broker->shard_count; i++)
        loop_join(broker->shards[i]->loop);
    pool_free(node->pool);
    pool_free(broker->read_pool);
    pool_free(broker->search_pool);
    tiering_join(node->tiering);
    pool_free(node->services.flush_pool);
    node->pool = broker->read_pool = broker->search_pool = node->services.flush_pool = NULL;
    loop_stop(broker->control_loop);
    loop_run(broker->control_loop);
}

struct gathered_logs {
    ARRAY(struct log *) logs;
    bool is_whole;
};

static void gather_log(void *context, struct partition *partition) {
    struct gathered_logs *gathered = context;
    gathered->is_whole &= !partition_is_offline(partition);
    if (partition_log(partition))
        ARRAY_PUSH(&gathered->logs, partition_log(partition));
}

static bool close_logs(struct node *node, struct err *err) {
    const struct view *view = publisher_view(node->broker.publisher);
    if (view->image.sequence == 0)
        return true;
    struct gathered_logs gathered = {.is_whole = true};
    view_each_partition(view, gather_log, &gathered);
    bool ok =
        log_checkpoint_all(gathered.logs.items, gathered.logs.count, node->hosting.recovery_threads,
                           err) &&
        storage_end_run(&node->storage, membership_epoch(node->membership), gathered.is_whole, err);
    ARRAY_FREE(&gathered.logs);
    return ok ||
           err_prefix(err, "the shutdown was not clean, so the next start will check the logs");
}

static void start(struct task *task) {
    struct node *node = CONTAINER_OF(task, struct node, stop_task);
    listeners_start(node->listeners, &node->broker, ON_CONTROLLER);
    control_start(node->broker.control, node->has_first_image ? &node->first_image : NULL);
    watch_set(node->stop_watch, WATCH_READ);
    loop_door_set(node->door, true);
}

bool node_run(struct node *node, int stop_fd, node_ready *ready, void *context, struct err *err) {
    struct broker *broker = &node->broker;
    node->ready = ready;
    node->ready_context = context;
    node->err = err;
    node->stop_watch = watch_new(broker->control_loop, stop_fd, stop_requested, node);
    for (int i = 0; i < broker->shard_count; i++) {
        char name[32];
        snprintf(name, sizeof(name), "klamm-loop-%d", i);
        loop_start(broker->shards[i]->loop, name);
    }
    loop_post(broker->control_loop, &node->stop_task, start);
    loop_run(broker->control_loop);

    watch_free(node->stop_watch);
    end_threads(node);
    struct err later_failure;
    if (!close_logs(node, node->has_failed ? &later_failure : err) || node->has_failed)
        return false;
    LOG_INFO("shut down cleanly");
    return true;
}
