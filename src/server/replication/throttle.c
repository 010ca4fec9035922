#include "server/replication/throttle.h"

/* So that a new rate soon takes effect. */
#define MAX_DELAY_MS SECOND_MS

void throttle_init(struct throttle *throttle, enum throttle_side side) {
    *throttle = (struct throttle){.side = side};
    mutex_init(&throttle->mutex);
}

void throttle_destroy(struct throttle *throttle) { mutex_destroy(&throttle->mutex); }

static int64_t rate_of(const struct throttle *throttle, const struct view *view) {
    return throttle->side == THROTTLE_LEADER ? view->config->leader_replication_throttled_rate
                                             : view->config->follower_replication_throttled_rate;
}

bool throttle_applies(const struct throttle *throttle, const struct view *view,
                      struct partition_id id, int32_t follower_id) {
    if (rate_of(throttle, view) == INT64_MAX)
        return false;
    const struct hosted_topic *topic = view_find_topic_by_id(view, id.topic_id);
    const struct partition_state *state =
        topic ? topic_find_partition(topic->state, id.index) : NULL;
    if (!state || brokers_include(state->isr, state->isr_count, follower_id))
        return false;
    const bool *is_listed = throttle->side == THROTTLE_LEADER ? topic->is_throttled_as_leader
                                                              : topic->is_throttled_as_follower;
    return (is_listed && is_listed[id.index]) ||
           (view->config->auto_replica_rebalance_enable &&
            brokers_include(state->adding, state->adding_count, follower_id));
}

/* Pays off what the time allows, adds the bytes, and returns the debt. */
static double settle(struct throttle *throttle, int64_t rate, int64_t size_bytes, int64_t now_ms) {
    mutex_lock(&throttle->mutex);
    double debt_bytes = gauge_add(&throttle->debt, (double)rate, (double)size_bytes, now_ms);
    mutex_unlock(&throttle->mutex);
    return debt_bytes;
}

int64_t throttle_delay_ms(struct throttle *throttle, const struct view *view, int64_t now_ms) {
    int64_t rate = rate_of(throttle, view);
    if (rate == INT64_MAX)
        return 0;
    double debt_bytes = settle(throttle, rate, 0, now_ms);
    if (debt_bytes >= (double)rate * MAX_DELAY_MS / SECOND_MS)
        return MAX_DELAY_MS;
    return debt_bytes > 0 ? 1 + (int64_t)(debt_bytes * SECOND_MS / (double)rate) : 0;
}

void throttle_charge(struct throttle *throttle, const struct view *view, int64_t size_bytes,
                     int64_t now_ms) {
    settle(throttle, rate_of(throttle, view), size_bytes, now_ms);
}
