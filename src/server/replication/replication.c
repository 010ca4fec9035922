#include "server/replication/replication.h"

#include "server/replication/fetcher.h"
#include "server/replication/follower_session.h"

/* A follower that lags leaves the in-sync set within this fraction more than the limit. */
enum { REVIEWS_PER_MAX_LAG = 4, MIN_REVIEW_INTERVAL_MS = 10 };

/* A broker has num.replica.fetchers lanes to each leader, dealt out to the shards. */
struct lane {
    int32_t leader_id, number;
    struct fetcher *fetcher;
};

struct replication_shard {
    struct replication *replication;
    struct shard *shard;
    ARRAY(struct lane) lanes;
    struct follower_sessions sessions;
    struct proposals *proposals;
    struct timer review_timer; /* The first shard's alone. */
    bool is_stopped;
};

struct replication {
    struct broker *broker;
    struct pool *pool;
    struct throttle leader_throttle, follower_throttle;
    struct replication_shard *shards[]; /* Apart, so that no two share a cache line. */
};

struct replication *replication_new(struct broker *broker) {
    struct replication *replication =
        memory_zeroed(1, sizeof(*replication) + (size_t)broker->shard_count * sizeof(void *));
    replication->broker = broker;
    replication->pool = pool_new("klamm-replica", broker->static_config->background_threads);
    throttle_init(&replication->leader_throttle, THROTTLE_LEADER);
    throttle_init(&replication->follower_throttle, THROTTLE_FOLLOWER);
    for (int i = 0; i < broker->shard_count; i++) {
        struct replication_shard *own = replication->shards[i] = NEW(struct replication_shard);
        own->replication = replication;
        own->shard = broker->shards[i];
        own->proposals = proposals_new(own->shard);
        own->sessions =
            (struct follower_sessions){own->shard, own->proposals, &replication->leader_throttle};
    }
    return replication;
}

void replication_free(struct replication *replication) {
    if (!replication)
        return;
    pool_free(replication->pool);
    for (int i = 0; i < replication->broker->shard_count; i++) {
        struct replication_shard *own = replication->shards[i];
        if (own->lanes.capacity > 0) { /* A name lookup may have outlasted its connection. */
            loop_stop(own->shard->loop);
            loop_run(own->shard->loop);
        }
        ASSERT(own->lanes.count == 0);
        ARRAY_FREE(&own->lanes);
        proposals_free(own->proposals);
        free(own);
    }
    throttle_destroy(&replication->leader_throttle);
    throttle_destroy(&replication->follower_throttle);
    free(replication);
}

/* Following */

/* NULL unless this shard is the one to copy the partition. */
static struct fetcher *fetcher_for(struct replication_shard *own, struct partition_id id,
                                   int32_t leader_id) {
    const struct broker *broker = own->shard->broker;
    if (leader_id == NO_BROKER || leader_id == broker->node_id)
        return NULL;
    /* A leader often has every nth partition, which must not all fall to one lane. */
    struct rng rng = rng_from_seed((uint64_t)load_i64(id.topic_id.bytes) + (uint64_t)id.index);
    int32_t lane_count = broker->static_config->num_replica_fetchers;
    int32_t number = (int32_t)rng_below(&rng, (uint64_t)lane_count);
    int64_t rank = leader_id - (leader_id > broker->node_id);
    if ((rank * lane_count + number) % broker->shard_count != own->shard->index)
        return NULL;
    for (size_t i = 0; i < own->lanes.count; i++)
        if (own->lanes.items[i].leader_id == leader_id && own->lanes.items[i].number == number)
            return own->lanes.items[i].fetcher;
    struct fetcher *fetcher = fetcher_open(own->shard, leader_id, own->replication->pool,
                                           &own->replication->follower_throttle);
    ARRAY_PUSH(&own->lanes, (struct lane){leader_id, number, fetcher});
    return fetcher;
}

static struct partition *partition_at(const struct hosted_topic *topic, int32_t index) {
    return topic && index < topic->partition_count ? topic->partitions[index] : NULL;
}

static struct fetcher *fetcher_in(struct replication_shard *own, const struct hosted_topic *topic,
                                  int32_t index) {
    if (!partition_at(topic, index))
        return NULL;
    return fetcher_for(own, (struct partition_id){topic->state->id, index},
                       topic_find_partition(topic->state, index)->leader);
}

struct topic_change {
    struct replication_shard *own;
    const struct hosted_topic *before, *after; /* Either may be null. */
};

static void follow(const struct topic_change *change, int32_t index) {
    struct partition_id id = {(change->after ? change->after : change->before)->state->id, index};
    struct fetcher *old = fetcher_in(change->own, change->before, index);
    struct fetcher *new = fetcher_in(change->own, change->after, index);
    if (old && old != new)
        fetcher_remove(old, id);
    if (new)
        fetcher_put(new, id, change->after->partitions[index],
                    topic_find_partition(change->after->state, index)->leader_epoch);
}

static void partition_changed(void *context, const struct partition_state *state) {
    const struct topic_change *change = context;
    follow(change, state->index);
    if (change->own->shard->index == 0)
        proposals_review(change->own->proposals, change->after, state);
}

static void topic_changed(void *own, const void *before, const void *after) {
    struct topic_change change = {own, before, after};
    if (change.after)
        topic_diff_partitions(change.before ? change.before->state : NULL, change.after->state,
                              partition_changed, &change);
    /* A replica may also come, go or be replaced while its metadata stays the same. */
    for (int32_t i = 0; change.before && i < change.before->partition_count; i++)
        if (change.before->partitions[i] != partition_at(change.after, i))
            follow(&change, i);
}

static int order_topics(const void *a, const void *b) {
    return hosted_topic_compare_id(&((const struct hosted_topic *)a)->state->id, b);
}

static void refresh_lanes(struct replication_shard *own) {
    for (size_t i = own->lanes.count; i-- > 0;) {
        struct fetcher *fetcher = own->lanes.items[i].fetcher;
        if (own->is_stopped || fetcher_is_empty(fetcher)) {
            fetcher_close(fetcher);
            ARRAY_REMOVE(&own->lanes, i, 1);
        } else {
            fetcher_refresh(fetcher);
        }
    }
}

/* Leading */

static void review_in_time(struct replication_shard *own);

static void review(struct timer *timer) {
    struct replication_shard *own = CONTAINER_OF(timer, struct replication_shard, review_timer);
    proposals_review_all(own->proposals);
    review_in_time(own);
}

static void review_in_time(struct replication_shard *own) {
    const struct view *view = own->shard->view;
    int64_t interval_ms = view->config->replica_lag_time_max_ms / REVIEWS_PER_MAX_LAG;
    if (own->shard->index == 0 && view->image.brokers.count > 1 &&
        !timer_is_running(&own->review_timer))
        timer_start(own->shard->loop, &own->review_timer, MAX(interval_ms, MIN_REVIEW_INTERVAL_MS),
                    review);
}

void replication_serve_fetch(struct request *req, const struct fetch_request *in) {
    struct shard *shard = req->shard;
    follower_sessions_serve(&shard->broker->replication->shards[shard->index]->sessions, req, in);
}

void replication_view_changed(struct replication *replication, struct shard *shard,
                              const struct view *before) {
    struct replication_shard *own = replication->shards[shard->index];
    if (own->is_stopped)
        return;
    tree_diff(&before->topics, &shard->view->topics, order_topics, topic_changed, own);
    refresh_lanes(own);
    /* Who is eligible has changed. A shard that serves followers may have judged by its old view
     * even after the first shard has had the new one. */
    if (!tree_is_same(&before->image.brokers, &shard->view->image.brokers) &&
        (shard->index == 0 || table_count(&own->sessions.by_id) > 0))
        proposals_review_all(own->proposals);
    review_in_time(own);
}

void replication_stop(struct replication *replication, struct shard *shard) {
    struct replication_shard *own = replication->shards[shard->index];
    own->is_stopped = true;
    timer_stop(shard->loop, &own->review_timer);
    refresh_lanes(own);
    follower_sessions_stop(&own->sessions);
    proposals_stop(own->proposals);
}
