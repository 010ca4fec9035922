#include "server/tiering/wards.h"

#include "base/table.h"
#include "os/clock.h"
#include "os/pool.h"
#include "server/publisher.h"
#include "server/tiering/chores.h"

enum { PLAN_THREADS = 2 };

struct wards {
    struct broker *broker;
    struct tier *tier;
    void (*has_outlived)(void *context, struct uuid topic_id);
    void *context;
    /* Apart, so that a store which hangs holds up neither local retention nor a new leader. */
    struct pool *plan_pool, *restore_pool, *copy_pool, *removal_pool;
    struct table table;
    int64_t backlog_bytes;
    bool is_stopping;
};

struct ward {
    struct table_entry entry;
    struct partition_id id;
    struct wards *owner;
    struct waiter waiter;
    struct timer timer;
    struct job job;
    const struct view *view; /* Set during a job, which alone uses `chores` meanwhile. */
    bool was_stirred;        /* During it. */
    int64_t counted_bytes;   /* Its share of the backlog. */
    struct chores chores;
};

static const struct view *current_view(const struct ward *ward) {
    return publisher_view(ward->owner->broker->publisher);
}

static struct partition *find_partition(const struct ward *ward) {
    const struct hosted_topic *topic = view_find_topic_by_id(current_view(ward), ward->id.topic_id);
    return topic && ward->id.index < topic->partition_count ? topic->partitions[ward->id.index]
                                                            : NULL;
}

/* A damaged replica is replaced by another partition under the same id. */
static void take_up(struct ward *ward, struct partition *partition) {
    struct chores *chores = &ward->chores;
    if (chores->partition == partition)
        return;
    if (chores->partition)
        partition_watch_tier(chores->partition, NULL);
    chores_drop_plan(chores);
    shared_unref(chores->partition);
    *chores = (struct chores){ward->owner->tier, shared_ref(partition)};
    if (partition)
        partition_watch_tier(partition, &ward->waiter);
}

static void free_ward(struct waiter *waiter) { free(CONTAINER_OF(waiter, struct ward, waiter)); }

static void release(struct ward *ward) {
    ward->owner->backlog_bytes -= ward->counted_bytes;
    timer_stop(ward->waiter.loop, &ward->timer);
    table_remove(&ward->owner->table, &ward->entry);
    take_up(ward, NULL);
    waiter_finish(&ward->waiter, free_ward);
}

static void submit(struct ward *ward, struct pool *pool, void (*work)(struct job *job),
                   void (*done)(struct job *job)) {
    ward->view = shared_ref(current_view(ward));
    pool_submit(pool, &ward->job, work, ward->waiter.loop, done);
}

static struct ward *end_job(struct job *job) {
    struct ward *ward = CONTAINER_OF(job, struct ward, job);
    shared_unref(ward->view);
    ward->view = NULL;
    return ward;
}

static void begin_turn(struct ward *ward);

static void do_chore(struct job *job) {
    struct ward *ward = CONTAINER_OF(job, struct ward, job);
    if (ward->chores.next == CHORE_COPY)
        thread_lower_priority();
    if (!ward->owner->tier->is_stopping)
        chores_do(&ward->chores, ward->view);
}

static void chore_done(struct job *job) {
    struct ward *ward = end_job(job);
    struct wards *wards = ward->owner;
    if (ward->chores.last == CHORE_COPY &&
        !view_find_topic_by_id(current_view(ward), ward->id.topic_id))
        wards->has_outlived(wards->context, ward->id.topic_id);
    begin_turn(ward);
}

static void make_plan(struct job *job) {
    struct ward *ward = CONTAINER_OF(job, struct ward, job);
    if (!ward->owner->tier->is_stopping)
        chores_plan(&ward->chores, ward->view,
                    view_find_topic_by_id(ward->view, ward->id.topic_id));
}

static void pause_ended(struct timer *timer) {
    begin_turn(CONTAINER_OF(timer, struct ward, timer));
}

static struct pool *pool_for(const struct wards *wards, enum chore chore) {
    return chore == CHORE_RESTORE ? wards->restore_pool
           : chore == CHORE_COPY  ? wards->copy_pool
                                  : wards->removal_pool;
}

static void plan_made(struct job *job) {
    struct ward *ward = end_job(job);
    struct wards *wards = ward->owner;
    const struct chores *chores = &ward->chores;
    wards->backlog_bytes += chores->backlog_bytes - ward->counted_bytes;
    ward->counted_bytes = chores->backlog_bytes;
    if (chores->next != NO_CHORE && !wards->is_stopping)
        submit(ward, pool_for(wards, chores->next), do_chore, chore_done);
    else if (ward->was_stirred || wards->is_stopping)
        begin_turn(ward);
    else if (chores->is_finished)
        release(ward);
    else
        timer_start(ward->waiter.loop, &ward->timer, clock_until_ms(chores->next_plan_ms, 1),
                    pause_ended);
}

static void begin_turn(struct ward *ward) {
    ward->was_stirred = ward->view != NULL;
    if (ward->was_stirred)
        return;
    struct partition *partition = ward->owner->is_stopping ? NULL : find_partition(ward);
    if (!partition) {
        release(ward);
        return;
    }
    timer_stop(ward->waiter.loop, &ward->timer);
    take_up(ward, partition);
    submit(ward, ward->owner->plan_pool, make_plan, plan_made);
}

static void woken(struct waiter *waiter) { begin_turn(CONTAINER_OF(waiter, struct ward, waiter)); }

static struct ward *find_ward(const struct wards *wards, struct partition_id id) {
    return TABLE_FIND(&wards->table, &id, sizeof(id), struct ward, entry);
}

void wards_stir(struct wards *wards, struct partition_id id) {
    struct ward *ward = find_ward(wards, id);
    if (!ward) {
        ward = NEW(struct ward);
        ward->id = id;
        ward->owner = wards;
        waiter_init(&ward->waiter, wards->broker->control_loop, woken);
        table_add(&wards->table, &ward->entry, &ward->id, sizeof(id));
    }
    begin_turn(ward);
}

void wards_stir_all(struct wards *wards) {
    TABLE_EACH(&wards->table, struct ward, ward, entry) {
        begin_turn(ward);
    }
}

bool wards_include(const struct wards *wards, struct partition_id id) {
    return find_ward(wards, id) != NULL;
}

int64_t wards_backlog_bytes(const struct wards *wards) { return wards->backlog_bytes; }

struct wards *wards_new(struct broker *broker, struct tier *tier,
                        void (*has_outlived)(void *context, struct uuid topic_id), void *context) {
    const struct broker_config *config = publisher_view(broker->publisher)->config;
    struct wards *wards = NEW(struct wards);
    *wards = (struct wards){
        .broker = broker,
        .tier = tier,
        .has_outlived = has_outlived,
        .context = context,
        .plan_pool = pool_new("klamm-tier-plan", PLAN_THREADS),
        .restore_pool = pool_new("klamm-tier-join", config->tier_follower_threads),
        .copy_pool = pool_new("klamm-tier-copy", config->tier_copier_threads),
        .removal_pool = pool_new("klamm-tier-drop", config->tier_expiration_threads),
    };
    return wards;
}

void wards_stop(struct wards *wards) {
    wards->is_stopping = true;
    wards_stir_all(wards);
}

void wards_join(struct wards *wards) {
    pool_free(wards->plan_pool);
    pool_free(wards->restore_pool);
    pool_free(wards->copy_pool);
    pool_free(wards->removal_pool);
}

void wards_free(struct wards *wards) {
    ASSERT(table_count(&wards->table) == 0);
    table_clear(&wards->table);
    free(wards);
}
