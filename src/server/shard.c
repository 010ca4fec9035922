#include "server/shard.h"

#include "os/machine.h"
#include "protocol/compression.h"
#include "server/append_run.h"
#include "server/broker_links.h"
#include "server/group_service.h"
#include "server/peer.h"
#include "server/producer_ids.h"
#include "server/replication/replication.h"
#include "server/share/service.h"
#include "server/txn/service.h"

#define LONGEST_SWEEP_INTERVAL_MS (10 * SECOND_MS)

static void sweep(struct timer *timer);

static void schedule_sweep(struct shard *shard) {
    int64_t idle_ms = shard->view->config->connections_max_idle_ms;
    int64_t delay_ms = idle_ms < 0 ? INT64_MAX : MAX(idle_ms / 4, 10);
    timer_start(shard->loop, &shard->idle_timer, MIN(delay_ms, LONGEST_SWEEP_INTERVAL_MS), sweep);
}

static void sweep(struct timer *timer) {
    struct shard *shard = CONTAINER_OF(timer, struct shard, idle_timer);
    int64_t idle_ms = shard->view->config->connections_max_idle_ms;
    if (idle_ms >= 0)
        peers_close_idle(shard, idle_ms);
    workspace_trim(shard->workspace);
    spare_buffers_free(&shard->spares);
    schedule_sweep(shard);
}

struct shard *shard_new(struct broker *broker, int index, const struct view *view) {
    struct shard *shard = NEW(struct shard);
    shard->broker = broker;
    shard->loop = index == CONTROL_SHARD ? broker->control_loop : loop_new();
    shard->index = index;
    shard->view = shared_ref(view);
    shard->workspace = workspace_new();
    shard->run = NEW(struct append_run);
    shard->rng = machine_rng();
    shard->producer_ids = producer_ids_new(shard);
    shard->links = broker_links_new(shard);
    shard->hold_count = 1; /* Until shard_stop(). */
    schedule_sweep(shard);
    return shard;
}

void shard_free(struct shard *shard) {
    if (!shard)
        return;
    timer_stop(shard->loop, &shard->idle_timer);
    if (shard->index != CONTROL_SHARD)
        loop_free(shard->loop);
    broker_links_free(shard->links);
    producer_ids_free(shard->producer_ids);
    workspace_free(shard->workspace);
    free(shard->run);
    spare_buffers_free(&shard->spares);
    shared_unref(shard->view);
    for (size_t key = 0; key < API_KEY_LIMIT; key++)
        free(shard->durations[key]);
    free(shard);
}

void shard_set_view(struct shard *shard, const struct view *view) {
    const struct view *before = shard->view;
    shard->view = shared_ref(view);
    if (shard->index != CONTROL_SHARD) {
        broker_links_view_changed(shard->links);
        replication_view_changed(shard->broker->replication, shard, before);
        group_service_view_changed(shard->broker->groups, shard, before);
        share_service_view_changed(shard->broker->shares, shard, before);
        txn_service_view_changed(shard->broker->txns, shard, before);
        if (view->config->voter_count > 1 || !view->config->is_controller)
            producer_ids_replenish(shard->producer_ids);
    }
    shared_unref(before);
}

void shard_deny(struct shard *shard, const struct denial *denial, struct err *err) {
    denials_note(&shard->denials, denial, loop_now_ms(shard->loop));
    access_explain(denial->access, denial->operation, denial->resource, err);
}

void shard_hold(struct shard *shard) { shard->hold_count++; }

void shard_release(struct shard *shard) {
    ASSERT(shard->hold_count > 0);
    struct task *stopped = shard->stopped;
    if (--shard->hold_count == 0 && stopped) {
        shard->stopped = NULL;
        stopped->run(stopped);
    }
}

void shard_stop(struct shard *shard, struct task *stopped) {
    shard->stopped = stopped;
    peers_close_all(shard);
    if (shard->index != CONTROL_SHARD) {
        replication_stop(shard->broker->replication, shard);
        group_service_stop(shard->broker->groups, shard);
        share_service_stop(shard->broker->shares, shard);
        txn_service_stop(shard->broker->txns, shard);
        broker_links_stop(shard->links);
    }
    shard_release(shard);
}
