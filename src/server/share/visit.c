#include "server/share/visit.h"

#include "server/share/harvest.h"

static void come_back(struct task *task) {
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    visit->done(visit);
}

static void go_back(struct visit *visit) {
    loop_post(visit->req->shard->loop, &visit->task, come_back);
}

static void leave(struct waiter *waiter) {
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    go_back(visit);
}

static void finish(struct visit *visit) {
    timer_stop(visit->home->shard->loop, &visit->timer);
    for (struct visit_part *part = visit->parts; part < visit->parts + visit->part_count; part++) {
        if (!part->queue)
            continue;
        if (part->partition)
            partition_unsubscribe(part->partition, &part->on_log);
        shared_unref(part->partition);
        harvest_drop_range(part);
        list_remove(&part->queue->subscriptions, &part->on_queue.link);
        queue_leave(part->queue);
    }
    waiter_finish(&visit->waiter, leave);
}

static void stop_acquiring(struct visit *visit) {
    visit->session->visit = NULL;
    visit->session = NULL;
}

void visit_cut_short(struct visit *visit) {
    stop_acquiring(visit);
    waiter_wake(&visit->waiter);
}

static bool awaits_save(const struct visit *visit, struct visit_part *part) {
    const struct queue *queue = part->queue;
    if (part->awaited_version == 0)
        return false;
    if (queue->generation != part->generation) {
        part->ack_code = queue->loss_code;
    } else if (queue->saved_version < part->awaited_version) {
        if (queue->failed_version < part->awaited_version && !visit->home->is_stopped)
            return true;
        part->ack_code = COORDINATOR_NOT_AVAILABLE;
        part->ack_message =
            "the acknowledgements could not be stored in time; the records may be delivered again";
    }
    part->awaited_version = 0;
    return false;
}

static void attempt(struct waiter *waiter);

static void read_in_pool(struct job *job) {
    harvest_read_cold(CONTAINER_OF(job, struct visit, job));
}

static void back_from_pool(struct job *job) {
    struct visit *visit = CONTAINER_OF(job, struct visit, job);
    visit->is_in_pool = false;
    attempt(&visit->waiter);
}

static void time_out(struct timer *timer) {
    struct visit *visit = CONTAINER_OF(timer, struct visit, timer);
    visit->has_expired = true;
    attempt(&visit->waiter);
}

/* A busy group seldom has to wait, so logs are subscribed to only once a first look has failed. */
static void try_to_acquire(struct visit *visit) {
    const struct shard *shard = visit->home->shard;
    enum harvest_result result = harvest(visit);
    if (result != HARVEST_DONE && !visit->is_subscribed) {
        visit->is_subscribed = true;
        timer_start(shard->loop, &visit->timer, visit->max_wait_ms, time_out);
        if (result == HARVEST_NOTHING_YET)
            result = harvest(visit);
    }
    if (result == HARVEST_DONE)
        stop_acquiring(visit);
    visit->is_in_pool = result == HARVEST_NEEDS_DISK;
    if (visit->is_in_pool)
        pool_submit(shard->broker->read_pool, &visit->job, read_in_pool, shard->loop,
                    back_from_pool);
}

static void attempt(struct waiter *waiter) {
    struct visit *visit = CONTAINER_OF(waiter, struct visit, waiter);
    if (visit->session && !visit->is_in_pool)
        try_to_acquire(visit);
    if (visit->is_in_pool)
        return;
    bool must_wait = visit->session != NULL;
    for (int32_t i = 0; i < visit->part_count; i++)
        must_wait |= awaits_save(visit, &visit->parts[i]);
    if (!must_wait)
        finish(visit);
}

static bool may_read(const struct visit *visit, struct partition_key key, struct err *err) {
    struct shard *shard = visit->home->shard; /* It need not be the request's. */
    struct access access = {shard->view->config, &shard->view->image, &visit->req->principal};
    const struct topic_state *topic = image_find_topic_by_id(access.image, key.topic_id);
    if (!topic || access_allows(access, ACL_READ, TOPIC_RESOURCE(topic->name)))
        return true;
    shard_deny(
        shard,
        &(struct denial){access, ACL_READ, TOPIC_RESOURCE(topic->name), visit->req->api->name},
        err);
    return false;
}

static void attach(struct visit *visit, struct visit_part *part) {
    part->queue = queue_use(visit->session->group, part->key);
    part->on_log.waiter = part->on_queue.waiter = &visit->waiter;
    list_append(&part->queue->subscriptions, &part->on_queue.link);
}

static bool asks_for_renewal(const struct visit_part *part) {
    for (int32_t i = 0; i < part->ack_count; i++)
        if (part->acks[i].type_count > 0 &&
            memchr(part->acks[i].types, ACK_RENEW, (size_t)part->acks[i].type_count))
            return true;
    return false;
}

static bool acknowledge(const struct visit *visit, struct visit_part *part, struct err *err) {
    struct queue *queue = part->queue;
    struct partition_status status;
    struct lock_terms terms = share_group_terms(queue->group, visit->session->holder);
    terms.may_renew = visit->renews;
    if (!may_read(visit, part->key, err) || !queue_follow_leader(queue, &status, err))
        return false;
    if (visit->renews && !queue->group->config.share_renew_acknowledge_enable &&
        asks_for_renewal(part))
        return fail(err, INVALID_RECORD_STATE,
                    "the group's share.renew.acknowledge.enable is false");
    int64_t version = queue->window.version;
    if (!window_acknowledge(&queue->window, part->acks, part->ack_count, &terms, err))
        return false;
    queue_changed(queue, version);
    part->generation = queue->generation;
    /* Also if this changed nothing, since it may repeat what has yet to be stored. */
    part->awaited_version =
        queue->window.version != queue->saved_version ? queue->window.version : 0;
    return true;
}

static bool update_session(struct visit *visit) {
    for (int32_t i = 0; i < visit->part_count; i++)
        if (!session_add(visit->session, visit->parts[i].key, &visit->err))
            return false;
    for (int32_t i = 0; i < visit->forgotten_count; i++)
        session_forget(visit->session, visit->forgotten[i]);
    return true;
}

/* The named partitions, and then the rest of the session. */
static void attach_parts(struct visit *visit, bool fetches) {
    const struct table *in_session = &visit->session->partitions;
    int32_t named_count = visit->part_count;
    struct visit_part *parts =
        ARENA_ARRAY(&visit->arena, struct visit_part,
                    (size_t)named_count + (fetches ? table_count(in_session) : 0));
    for (int32_t i = 0; i < named_count; i++) {
        parts[i] = visit->parts[i];
        attach(visit, &parts[i]);
    }
    visit->parts = parts;
    if (!fetches)
        return;
    TABLE_EACH(in_session, struct session_partition, partition, entry) {
        struct visit_part *part =
            LIST_ITEM(partition->queue->subscriptions.last, struct visit_part, on_queue.link);
        if (!part || part->on_queue.waiter != &visit->waiter) {
            part = &parts[visit->part_count++];
            part->key = partition->queue->key;
            attach(visit, part);
        }
        struct err err;
        part->fetches = may_read(visit, part->key, &err);
        part->code = part->fetches ? NO_ERROR : err.code;
    }
}

static void arrive(struct task *task) {
    struct visit *visit = CONTAINER_OF(task, struct visit, task);
    struct share_home *home = visit->home;
    if (home->is_stopped) {
        fail(&visit->err, SHARE_SESSION_NOT_FOUND, "the broker is stopping");
        go_back(visit);
        return;
    }
    struct share_group *group = share_group_need(home, visit->group_id);
    struct share_session *session = visit->session =
        session_enter(group, visit->member_id, visit->epoch, visit->line, &visit->err);
    if (!session) {
        go_back(visit);
        return;
    }
    session->visit = visit;
    visit->lock_ms = group->config.share_record_lock_duration_ms;
    visit->has_expired = visit->max_wait_ms <= 0;
    waiter_init(&visit->waiter, home->shard->loop, attempt);
    bool ends_session = visit->epoch == FINAL_EPOCH || atomic_load(&visit->line->is_closed) ||
                        (visit->is_fetch && !update_session(visit));
    bool fetches = visit->is_fetch && !ends_session && !visit->renews && visit->max_records > 0 &&
                   visit->max_bytes > 0;
    session->fetch_count += fetches;
    attach_parts(visit, fetches);
    for (struct visit_part *part = visit->parts; part < visit->parts + visit->part_count; part++) {
        struct err err;
        if (part->ack_count > 0 && !acknowledge(visit, part, &err)) {
            part->ack_code = err.code;
            part->ack_message = arena_text(&visit->arena, err.message);
        }
    }
    if (!fetches || !session->partitions.first)
        stop_acquiring(visit);
    if (ends_session)
        session_close(session);
    attempt(&visit->waiter);
}

static void hang_up(void *line, bool may_hear) {
    (void)may_hear;
    line_close(line);
}

void visit_prepare(struct visit *visit) {
    struct request *req = visit->req;
    visit->line = line_of(req);
    arena_hold(req->arena, visit->line);
    arena_adopt(req->arena, &visit->arena);
    req->hurry = hang_up;
    req->hurry_context = visit->line;
}

void visit_start(struct visit *visit) {
    visit->home = share_home_of(visit->req->shard->broker, visit->group_id);
    loop_post(visit->home->shard->loop, &visit->task, arrive);
}
