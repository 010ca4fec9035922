#include "server/upkeep.h"

#include "os/clock.h"
#include "os/pool.h"
#include "server/compaction.h"
#include "server/publisher.h"
#include "server/replica_watch.h"

#define LONGEST_TICK_MS (5 * SECOND_MS)

/* A kind of round: a timer on the loop, then a job in the pool, then the timer again. */
struct round {
    struct upkeep *upkeep;
    int64_t (*run)(struct round *round); /* Returns how long to wait for the next. */
    struct timer timer;
    struct job job;
    const struct view *view;
    int64_t delay_ms;
};

struct upkeep {
    struct broker *broker;
    struct pool *pool;
    struct replica_watch *watch;
    atomic_bool is_stopping;
    struct round tick, compaction;
    int64_t next_retention_ms, size_bytes;
    bool applies_retention;
};

static void tick_partition(void *context, struct partition *partition) {
    struct upkeep *upkeep = context;
    if (!atomic_load(&upkeep->is_stopping))
        partition_tick(partition, upkeep->applies_retention, clock_wall_ms());
    upkeep->size_bytes += partition_size_bytes(partition);
}

static int64_t run_tick(struct round *round) {
    struct upkeep *upkeep = round->upkeep;
    const struct broker_config *config = round->view->config;
    int64_t now_ms = clock_now_ms();
    upkeep->applies_retention = now_ms >= upkeep->next_retention_ms;
    if (upkeep->applies_retention)
        upkeep->next_retention_ms = add_saturating(now_ms, config->log_retention_check_interval_ms);
    upkeep->size_bytes = 0;
    view_each_partition(round->view, tick_partition, upkeep);
    upkeep->broker->hosting->size_bytes = upkeep->size_bytes;
    int64_t longest_ms = MIN(LONGEST_TICK_MS, config->producer_id_expiration_check_interval_ms);
    return MIN(longest_ms, upkeep->next_retention_ms - now_ms);
}

/* A pass may leave a log due again, so a round that found work is soon followed by another. */
static int64_t run_compaction(struct round *round) {
    enum { BUSY_BACKOFF_MS = 100 };
    const struct broker_config *config = round->view->config;
    bool found_work =
        config->log_cleaner_enable && compaction_run(round->view, &round->upkeep->is_stopping);
    return found_work ? MIN(BUSY_BACKOFF_MS, config->log_cleaner_backoff_ms)
                      : config->log_cleaner_backoff_ms;
}

static void round_work(struct job *job) {
    struct round *round = CONTAINER_OF(job, struct round, job);
    round->delay_ms = round->run(round);
    shared_unref(round->view);
}

static void round_begin(struct timer *timer);

static void round_schedule(struct round *round, int64_t delay_ms) {
    if (!atomic_load(&round->upkeep->is_stopping))
        timer_start(round->upkeep->broker->control_loop, &round->timer, MAX(delay_ms, 1),
                    round_begin);
}

static void round_done(struct job *job) {
    struct round *round = CONTAINER_OF(job, struct round, job);
    round_schedule(round, round->delay_ms);
}

static void round_begin(struct timer *timer) {
    struct round *round = CONTAINER_OF(timer, struct round, timer);
    struct broker *broker = round->upkeep->broker;
    round->view = shared_ref(publisher_view(broker->publisher));
    pool_submit(round->upkeep->pool, &round->job, round_work, broker->control_loop, round_done);
}

struct upkeep *upkeep_start(struct broker *broker) {
    const struct broker_config *config = publisher_view(broker->publisher)->config;
    struct upkeep *upkeep = NEW(struct upkeep);
    upkeep->broker = broker;
    upkeep->pool = pool_new("klamm-upkeep", 2);
    upkeep->tick = (struct round){.upkeep = upkeep, .run = run_tick};
    upkeep->compaction = (struct round){.upkeep = upkeep, .run = run_compaction};
    upkeep->next_retention_ms = add_saturating(clock_now_ms(), config->log_initial_task_delay_ms);
    round_schedule(&upkeep->tick, MIN(LONGEST_TICK_MS, config->log_initial_task_delay_ms));
    round_schedule(&upkeep->compaction, config->log_cleaner_backoff_ms);
    broker->hosting->moves =
        folder_moves_start(broker->hosting->folders, publisher_view(broker->publisher));
    upkeep->watch = replica_watch_start(broker);
    return upkeep;
}

void upkeep_stop(struct upkeep *upkeep) {
    atomic_store(&upkeep->is_stopping, true);
    timer_stop(upkeep->broker->control_loop, &upkeep->tick.timer);
    timer_stop(upkeep->broker->control_loop, &upkeep->compaction.timer);
    replica_watch_stop(upkeep->watch);
}

void upkeep_join(struct upkeep *upkeep) {
    pool_free(upkeep->pool);
    upkeep->pool = NULL;
    replica_watch_join(upkeep->watch);
    folder_moves_stop(upkeep->broker->hosting->moves);
}

void upkeep_free(struct upkeep *upkeep) {
    if (!upkeep)
        return;
    folder_moves_free(upkeep->broker->hosting->moves);
    replica_watch_free(upkeep->watch);
    free(upkeep);
}
