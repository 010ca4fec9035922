#include "server/share/queue.h"

struct lock_terms share_group_terms(const struct share_group *group, uint64_t holder) {
    return (struct lock_terms){
        .holder = holder,
        .now_ms = loop_now_ms(group->home->shard->loop),
        .lock_ms = group->config.share_record_lock_duration_ms,
        .delivery_limit = group->config.share_delivery_count_limit,
        .max_locks = group->config.share_partition_max_record_locks,
    };
}

static struct loop *loop_of(const struct queue *queue) { return queue->group->home->shard->loop; }

struct queue *queue_use(struct share_group *group, struct partition_key key) {
    struct queue *queue = TABLE_FIND(&group->queues, &key, sizeof(key), struct queue, entry);
    if (!queue) {
        queue = NEW(struct queue);
        queue->key = key;
        queue->group = group;
        table_add(&group->queues, &queue->entry, &queue->key, sizeof(key));
    }
    queue->user_count++;
    return queue;
}

void queue_stir(struct queue *queue) {
    if (!list_holds(&queue->group->restless, &queue->link))
        list_append(&queue->group->restless, &queue->link);
    share_group_tend_soon(queue->group);
}

void queue_leave(struct queue *queue) {
    if (--queue->user_count == 0)
        queue_stir(queue);
}

void queue_wake(const struct queue *queue) {
    struct wake_list wake_list = {0};
    wake_list_gather(&wake_list, &queue->subscriptions);
    wake_list_send(&wake_list);
}

static void forget_window(struct queue *queue) {
    timer_stop(loop_of(queue), &queue->lock_timer);
    window_free(&queue->window);
    queue->window = (struct window){0};
    queue->saved_version = queue->failed_version = 0;
    queue->is_loaded = false;
}

void queue_lose(struct queue *queue, enum kafka_code code) {
    forget_window(queue);
    queue->generation++;
    queue->loss_code = code;
    queue_wake(queue);
}

bool queue_follow_leader(struct queue *queue, struct partition_status *status, struct err *err) {
    const struct hosted_topic *topic =
        view_find_topic_by_id(queue->group->home->shard->view, queue->key.topic_id);
    struct partition *partition =
        topic ? hosted_topic_partition(topic, queue->key.index, err) : NULL;
    if (!topic)
        fail(err, UNKNOWN_TOPIC_ID, "there is no topic with the id %s",
             uuid_format(queue->key.topic_id).text);
    if (partition && !partition_get_status(partition, NO_EPOCH, status, err))
        partition = NULL;
    if (partition != queue->partition ||
        (partition && status->leader_epoch != queue->leader_epoch)) {
        if (queue->partition)
            queue_lose(queue, NOT_LEADER_OR_FOLLOWER);
        shared_unref(queue->partition);
        queue->partition = shared_ref(partition);
        queue->leader_epoch = partition ? status->leader_epoch : NO_EPOCH;
    }
    return partition != NULL;
}

static void release_expired(struct timer *timer) {
    struct queue *queue = CONTAINER_OF(timer, struct queue, lock_timer);
    struct lock_terms terms = share_group_terms(queue->group, 0);
    int64_t version = queue->window.version;
    window_release(&queue->window, &terms);
    queue_changed(queue, version);
}

void queue_changed(struct queue *queue, int64_t version_before) {
    struct loop *loop = loop_of(queue);
    int64_t expiry_ms = window_next_expiry_ms(&queue->window);
    if (expiry_ms == INT64_MAX)
        timer_stop(loop, &queue->lock_timer);
    else
        timer_start(loop, &queue->lock_timer, MAX(expiry_ms - loop_now_ms(loop), 0),
                    release_expired);
    if (queue->window.version == version_before)
        return;
    queue_stir(queue);
    queue_wake(queue);
}

void queue_free_if_idle(struct queue *queue) {
    bool is_needed =
        timer_is_running(&queue->lock_timer) || queue->window.version != queue->saved_version;
    if (queue->user_count > 0 || (is_needed && !queue->group->home->is_stopped))
        return;
    table_remove(&queue->group->queues, &queue->entry);
    forget_window(queue);
    shared_unref(queue->partition);
    free(queue);
}
