#include "server/tiering/leftovers.h"

#include "base/logger.h"
#include "os/clock.h"
#include "os/pool.h"
#include "server/publisher.h"
#include "server/tiering/chores.h"

enum { ROUND_INTERVALS = 10 };

typedef ARRAY(struct uuid) uuid_array;

struct leftovers {
    struct broker *broker;
    struct tier *tier;
    struct wards *wards;
    struct pool *pool;
    struct timer timer;
    struct job job;
    uuid_array new_suspects;
    bool was_stirred, is_stopping;

    /* The job's, while `view` is set. */
    const struct view *view;
    uuid_array suspects;
    /* Deleted topics whose folders have been emptied. Daily, and after a start, all are looked at
     * again, in case a broker died just after a late upload. */
    struct tree emptied;
    int64_t forget_ms;
    ARRAY(struct partition_id) untiered;
    struct backoff backoff;
};

/* Each deleted topic falls to one active broker. While they disagree two may purge it, which is
 * harmless. */
static bool is_responsible(const struct leftovers *leftovers, struct uuid topic_id) {
    const struct image *image = &leftovers->view->image;
    uint32_t count = 0, place = UINT32_MAX, hash;
    TREE_EACH(&image->brokers, struct broker_state, broker) {
        if (broker->id == leftovers->broker->node_id && !broker->is_fenced)
            place = count;
        count += !broker->is_fenced;
    }
    memcpy(&hash, &topic_id, sizeof(hash));
    return count > 0 && hash % count == place;
}

static void survey_catalog(struct leftovers *leftovers) {
    const struct view *view = leftovers->view;
    struct arena arena = {0};
    size_t count;
    const struct remote_partition *partitions =
        catalog_list(leftovers->tier->catalog, (struct uuid){0}, &arena, &count);
    for (size_t i = 0; i < count; i++) {
        struct partition_id id = {partitions[i].topic_id, partitions[i].index};
        const struct hosted_topic *topic = view_find_topic_by_id(view, id.topic_id);
        if (!topic)
            tree_remove(&leftovers->emptied, removed_topic_compare_id, &id.topic_id);
        else if (!topic->config.remote_storage_enable && id.index < topic->partition_count &&
                 topic_find_partition(topic->state, id.index)->leader == leftovers->broker->node_id)
            ARRAY_PUSH(&leftovers->untiered, id);
    }
    arena_free(&arena);
}

static bool purge_deleted(struct leftovers *leftovers, struct err *err) {
    struct tier *tier = leftovers->tier;
    const struct image *image = &leftovers->view->image;
    for (uuid_array *suspects = &leftovers->suspects; suspects->count > 0; suspects->count--) {
        struct uuid id = suspects->items[suspects->count - 1];
        if (image_has_removed_topic(image, id) && !tier_purge_topic(tier, id, err))
            return false;
    }
    TREE_EACH(&image->removed_topics, struct removed_topic, topic) {
        if (!tree_find(&leftovers->emptied, removed_topic_compare_id, &topic->id) &&
            is_responsible(leftovers, topic->id)) {
            if (!tier_purge_topic(tier, topic->id, err))
                return false;
            tree_put_take(&leftovers->emptied, removed_topic_compare_id, &topic->id,
                          shared_ref(topic));
        }
        catalog_forget_topic(tier->catalog, topic->id);
    }
    return true;
}

static void look(struct job *job) {
    struct leftovers *leftovers = CONTAINER_OF(job, struct leftovers, job);
    if (!catalog_get_condition(leftovers->tier->catalog).is_ready)
        return;
    if (clock_now_ms() >= leftovers->forget_ms) {
        tree_free(&leftovers->emptied);
        leftovers->forget_ms = clock_now_ms() + DAY_MS;
    }
    survey_catalog(leftovers);
    struct err err;
    if (purge_deleted(leftovers, &err))
        leftovers->backoff = (struct backoff){0};
    else if (backoff_extend(&leftovers->backoff, leftovers->view->config) &&
             !leftovers->tier->is_stopping)
        LOG_WARN("cannot remove a deleted topic from the tier, and keeps trying: %s", err.message);
}

static void pause_ended(struct timer *timer) {
    leftovers_stir(CONTAINER_OF(timer, struct leftovers, timer));
}

static void looked(struct job *job) {
    struct leftovers *leftovers = CONTAINER_OF(job, struct leftovers, job);
    int64_t pause_ms =
        MIN(leftovers->view->config->tier_task_interval_ms, DAY_MS) * ROUND_INTERVALS;
    shared_unref(leftovers->view);
    leftovers->view = NULL;
    if (leftovers->is_stopping)
        return;
    for (size_t i = 0; i < leftovers->untiered.count; i++) {
        if (!wards_include(leftovers->wards, leftovers->untiered.items[i]))
            wards_stir(leftovers->wards, leftovers->untiered.items[i]);
    }
    leftovers->untiered.count = 0;
    if (leftovers->backoff.count > 0)
        pause_ms = clock_until_ms(leftovers->backoff.resume_ms, 0);
    timer_start(leftovers->broker->control_loop, &leftovers->timer,
                leftovers->was_stirred ? 1 : MAX(pause_ms, 1), pause_ended);
}

void leftovers_stir(struct leftovers *leftovers) {
    leftovers->was_stirred = leftovers->view != NULL;
    if (leftovers->was_stirred || leftovers->is_stopping)
        return;
    struct broker *broker = leftovers->broker;
    timer_stop(broker->control_loop, &leftovers->timer);
    for (uuid_array *ids = &leftovers->new_suspects; ids->count > 0; ids->count--)
        ARRAY_PUSH(&leftovers->suspects, ids->items[ids->count - 1]);
    leftovers->view = shared_ref(publisher_view(broker->publisher));
    pool_submit(leftovers->pool, &leftovers->job, look, broker->control_loop, looked);
}

void leftovers_suspect(struct leftovers *leftovers, struct uuid topic_id) {
    ARRAY_PUSH(&leftovers->new_suspects, topic_id);
    leftovers_stir(leftovers);
}

struct leftovers *leftovers_new(struct broker *broker, struct tier *tier, struct wards *wards) {
    struct leftovers *leftovers = NEW(struct leftovers);
    *leftovers = (struct leftovers){broker, tier, wards, pool_new("klamm-tier-tidy", 1)};
    return leftovers;
}

void leftovers_stop(struct leftovers *leftovers) {
    leftovers->is_stopping = true;
    timer_stop(leftovers->broker->control_loop, &leftovers->timer);
}

void leftovers_join(struct leftovers *leftovers) { pool_free(leftovers->pool); }

void leftovers_free(struct leftovers *leftovers) {
    ARRAY_FREE(&leftovers->new_suspects);
    ARRAY_FREE(&leftovers->suspects);
    ARRAY_FREE(&leftovers->untiered);
    tree_free(&leftovers->emptied);
    free(leftovers);
}
