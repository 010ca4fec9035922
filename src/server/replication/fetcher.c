#include "server/replication/fetcher.h"

#include "base/logger.h"
#include "base/table.h"
#include "net/outbound.h"
#include "schema/api_versions.h"
#include "schema/fetch.h"
#include "server/partition_replica.h"
#include "server/security/gates.h"

enum {
    FETCH_VERSION = 18,
    /* Most failures mean that one side has newer metadata, which the other is about to get. So the
     * pause starts short, and grows with the time that the failure has lasted. */
    SHORTEST_PAUSE_MS = 2,
    PAUSE_FRACTION = 4,
    QUIET_FAILURE_MS = 5000, /* Such a failure is logged only once it has lasted this long. */
};

/* A run of failures. A zeroed one is none. */
struct setback {
    bool is_current, is_logged;
    int64_t began_ms, resume_ms;
};

/* One partition that is copied. */
struct copy {
    struct table_entry entry;
    struct partition_id id;
    bool is_in_session;
    bool is_level; /* Its last reply took it to the leader's high watermark. */
    bool is_throttled;
    struct partition *partition; /* NULL once it is removed, until the leader is told. */
    struct replica_fetch asked;  /* What the session has for it. */
    struct setback setback;
    struct list *queue; /* The fetcher's list that it is on, if any. */
    struct link link;
};

struct fetcher {
    struct shard *shard;
    struct pool *pool;
    struct throttle *throttle;
    int32_t leader_id;
    const struct broker_state *leader; /* NULL, like `outbound`, while it is not registered. */
    struct outbound *outbound;
    struct setback setback;
    bool is_closed;

    struct table copies;
    size_t live_count, in_session_count;
    struct list changed;   /* To be named or forgotten in the next request. */
    struct list paused;    /* Out of the session until their time comes. */
    struct list throttled; /* In the session for as long as the throttle allows. */
    struct timer timer;
    int64_t timer_ms;
    int job_count; /* No request is sent meanwhile. */

    int32_t session_id, session_epoch; /* Epoch 0 asks for a new session. */
    bool is_fetching, is_nudging;
    struct arena arena, nudge_arena;
    struct fetch_request request;
    struct fetch_response response;
    struct exchange exchange, nudge;
    struct api_versions_request nudge_request;
    struct api_versions_response nudge_response;
};

struct follow_up {
    struct job job;
    struct fetcher *fetcher;
    struct partition_id id;
    struct partition *partition;
    struct fetched fetched;
    bool has_succeeded;
    struct err err;
};

static void proceed(struct fetcher *fetcher);

static int64_t now_of(const struct fetcher *fetcher) { return loop_now_ms(fetcher->shard->loop); }

/* Copies */

static void move_to(struct copy *copy, struct list *queue) {
    if (copy->queue)
        list_remove(copy->queue, &copy->link);
    copy->queue = queue;
    if (queue)
        list_append(queue, &copy->link);
}

static struct copy *find_copy(const struct fetcher *fetcher, struct partition_id id) {
    return TABLE_FIND(&fetcher->copies, &id, sizeof(id), struct copy, entry);
}

static void free_copy(struct fetcher *fetcher, struct copy *copy) {
    move_to(copy, NULL);
    table_remove(&fetcher->copies, &copy->entry);
    shared_unref(copy->partition);
    free(copy);
}

void fetcher_put(struct fetcher *fetcher, struct partition_id id, struct partition *partition,
                 int32_t leader_epoch) {
    struct copy *copy = find_copy(fetcher, id);
    if (!copy) {
        copy = NEW(struct copy);
        copy->id = id;
        table_add(&fetcher->copies, &copy->entry, &copy->id, sizeof(copy->id));
    }
    if (copy->partition != partition) {
        fetcher->live_count += !copy->partition;
        shared_unref(copy->partition);
        copy->partition = shared_ref(partition);
        copy->asked.leader_epoch = NO_EPOCH; /* So that a reply on its way is ignored. */
        copy->is_level = false;
    }
    if (copy->asked.leader_epoch != leader_epoch || copy->setback.is_current) {
        copy->setback = (struct setback){0};
        move_to(copy, &fetcher->changed);
    }
}

void fetcher_remove(struct fetcher *fetcher, struct partition_id id) {
    struct copy *copy = find_copy(fetcher, id);
    if (!copy || !copy->partition)
        return;
    fetcher->live_count--;
    shared_unref(copy->partition);
    copy->partition = NULL;
    move_to(copy, &fetcher->changed);
}

bool fetcher_is_empty(const struct fetcher *fetcher) { return fetcher->live_count == 0; }

/* Failures */

/* Returns whether it is time to log it. */
static bool suffer(const struct fetcher *fetcher, struct setback *setback, int64_t quiet_ms) {
    int64_t now_ms = now_of(fetcher);
    if (!setback->is_current)
        *setback = (struct setback){.is_current = true, .began_ms = now_ms};
    int64_t pause_ms = MIN((now_ms - setback->began_ms) / PAUSE_FRACTION,
                           fetcher->shard->view->config->replica_fetch_backoff_ms);
    setback->resume_ms = now_ms + MAX(pause_ms, SHORTEST_PAUSE_MS);
    if (setback->is_logged || now_ms - setback->began_ms < quiet_ms)
        return false;
    return setback->is_logged = true;
}

static void copy_failed(struct fetcher *fetcher, struct copy *copy, const struct err *err) {
    bool is_usual = err->code == NOT_LEADER_OR_FOLLOWER || err->code == FENCED_LEADER_EPOCH ||
                    err->code == UNKNOWN_LEADER_EPOCH || err->code == UNKNOWN_TOPIC_ID ||
                    err->code == UNKNOWN_TOPIC_OR_PARTITION ||
                    err->code == OFFSET_MOVED_TO_TIERED_STORAGE ||
                    err->code == REPLICA_NOT_AVAILABLE;
    if (suffer(fetcher, &copy->setback, is_usual ? QUIET_FAILURE_MS : 0))
        LOG_WARN("cannot copy %s from broker %d: %s", partition_name(copy->partition),
                 fetcher->leader_id, err->message);
    move_to(copy, &fetcher->changed);
}

static void end_session(struct fetcher *fetcher) {
    fetcher->session_epoch = 0;
    fetcher->in_session_count = 0;
    TABLE_EACH(&fetcher->copies, struct copy, copy, entry) {
        if (copy->is_in_session && copy->queue != &fetcher->changed)
            move_to(copy, &fetcher->changed);
        copy->is_in_session = false;
    }
}

static void fetch_failed(struct fetcher *fetcher, const char *reason) {
    if (suffer(fetcher, &fetcher->setback, QUIET_FAILURE_MS))
        LOG_WARN("cannot fetch from broker %d: %s", fetcher->leader_id, reason);
    end_session(fetcher);
}

/* Pauses */

static void resume_due(struct timer *timer);

static void wake_at(struct fetcher *fetcher, int64_t time_ms) {
    if (timer_is_running(&fetcher->timer) && fetcher->timer_ms <= time_ms)
        return;
    fetcher->timer_ms = time_ms;
    timer_start(fetcher->shard->loop, &fetcher->timer, MAX(time_ms - now_of(fetcher), 1),
                resume_due);
}

static void resume_due(struct timer *timer) {
    struct fetcher *fetcher = CONTAINER_OF(timer, struct fetcher, timer);
    LIST_EACH(&fetcher->paused, struct copy, copy, link) {
        if (copy->setback.resume_ms <= now_of(fetcher))
            move_to(copy, &fetcher->changed);
        else
            wake_at(fetcher, copy->setback.resume_ms);
    }
    proceed(fetcher);
}

/* Replies */

static void free_if_finished(struct fetcher *fetcher) {
    if (!fetcher->is_closed || fetcher->job_count > 0)
        return;
    struct shard *shard = fetcher->shard;
    free(fetcher);
    shard_release(shard);
}

static void follow_up_in_pool(struct job *job) {
    struct follow_up *work = CONTAINER_OF(job, struct follow_up, job);
    work->has_succeeded = partition_finish_copy(work->partition, &work->fetched, &work->err);
}

static void follow_up_ended(struct job *job) {
    struct follow_up *work = CONTAINER_OF(job, struct follow_up, job);
    struct fetcher *fetcher = work->fetcher;
    struct copy *copy = find_copy(fetcher, work->id);
    if (copy && copy->partition == work->partition) {
        if (work->has_succeeded)
            copy->setback = (struct setback){0};
        else
            copy_failed(fetcher, copy, &work->err);
    }
    shared_unref(work->partition);
    free(work);
    fetcher->job_count--;
    if (fetcher->is_closed)
        free_if_finished(fetcher);
    else
        proceed(fetcher);
}

static void follow_up(struct fetcher *fetcher, const struct copy *copy,
                      const struct fetched *fetched) {
    struct follow_up *work = NEW(struct follow_up);
    work->fetcher = fetcher;
    work->id = copy->id;
    work->partition = shared_ref(copy->partition);
    work->fetched = *fetched;
    fetcher->job_count++;
    pool_submit(fetcher->pool, &work->job, follow_up_in_pool, fetcher->shard->loop,
                follow_up_ended);
}

static void take_partition(struct fetcher *fetcher, struct copy *copy,
                           const struct fetch_response_partition *in) {
    struct fetched fetched = {
        .fetch = copy->asked,
        .reply = {.code = (enum kafka_code)in->error_code,
                  .diverging = {in->diverging_epoch.epoch, in->diverging_epoch.end_offset},
                  .high_watermark = in->high_watermark,
                  .start_offset = in->log_start_offset},
    };
    if (copy->is_throttled)
        throttle_charge(fetcher->throttle, fetcher->shard->view, (int64_t)in->records.size,
                        now_of(fetcher));
    /* The leader has dropped it from the session, or would send the same again. */
    if (in->error_code != NO_ERROR || in->diverging_epoch.end_offset >= 0 || in->records.size > 0)
        copy->asked.offset = -1;
    move_to(copy, &fetcher->changed);

    struct err err;
    enum copy_result result = partition_copy(
        copy->partition, &fetched, (struct bytes){in->records.data, in->records.size}, &err);
    copy->is_level = fetched.is_level;
    switch (result) {
    case COPY_DONE: copy->setback = (struct setback){0}; break;
    case COPY_NEEDS_WORKER: follow_up(fetcher, copy, &fetched); break;
    case COPY_FAILED: copy_failed(fetcher, copy, &err);
    }
}

static void take_response(struct fetcher *fetcher, const struct fetch_response *in) {
    fetcher->setback = (struct setback){0};
    for (int32_t i = 0; i < in->response_count; i++) {
        const struct fetch_response_topic *topic = &in->responses[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            struct partition_id id = {topic->topic_id, topic->partitions[j].partition_index};
            struct copy *copy = find_copy(fetcher, id);
            if (copy && copy->partition && copy->is_in_session)
                take_partition(fetcher, copy, &topic->partitions[j]);
        }
    }
    fetcher->session_id = in->session_id;
    fetcher->session_epoch = fetcher->session_epoch % INT32_MAX + 1;
    if (in->session_id == 0)
        end_session(fetcher);
}

static void fetch_ended(struct exchange *exchange) {
    struct fetcher *fetcher = CONTAINER_OF(exchange, struct fetcher, exchange);
    if (exchange->has_failed)
        fetch_failed(fetcher, exchange->err.message);
    else if (fetcher->response.error_code != NO_ERROR)
        fetch_failed(fetcher, kafka_code_name(fetcher->response.error_code));
    else
        take_response(fetcher, &fetcher->response);
    arena_free(&fetcher->arena);
    fetcher->is_fetching = false;
    proceed(fetcher);
}

/* Requests */

static void name_in_request(struct fetch_request *out, const struct copy *copy,
                            struct fetch_request_partition *slot, int32_t max_bytes) {
    *slot = (struct fetch_request_partition){
        .partition = copy->id.index,
        .current_leader_epoch = copy->asked.leader_epoch,
        .fetch_offset = copy->asked.offset,
        .last_fetched_epoch =
            copy->asked.skips_tiered ? NO_EPOCH_SKIPPING_TIERED : copy->asked.last_epoch,
        .log_start_offset = copy->asked.start_offset,
        .partition_max_bytes = max_bytes,
        .high_watermark = copy->asked.high_watermark,
    };
    if (out->topic_count == 0 ||
        !uuid_equal(out->topics[out->topic_count - 1].topic_id, copy->id.topic_id))
        out->topics[out->topic_count++] =
            (struct fetch_request_topic){"", copy->id.topic_id, slot, 0};
    out->topics[out->topic_count - 1].partition_count++;
}

static void forget_in_request(struct fetch_request *out, const struct copy *copy, int32_t *slot) {
    struct fetch_request_forgotten_topic *topics = out->forgotten_topics_data;
    int32_t *count = &out->forgotten_topics_data_count;
    *slot = copy->id.index;
    if (*count == 0 || !uuid_equal(topics[*count - 1].topic_id, copy->id.topic_id))
        topics[(*count)++] = (struct fetch_request_forgotten_topic){"", copy->id.topic_id, slot, 0};
    topics[*count - 1].partition_count++;
}

/* False if the copy must stay out of the session, until its `resume_ms`. */
static bool find_next_fetch(struct fetcher *fetcher, struct copy *copy, int64_t throttle_ms,
                            struct replica_fetch *fetch) {
    if (!copy->partition || copy->setback.resume_ms > now_of(fetcher))
        return false;
    struct shard *shard = fetcher->shard;
    copy->is_throttled = !copy->is_level && throttle_applies(fetcher->throttle, shard->view,
                                                             copy->id, shard->broker->node_id);
    if (copy->is_throttled && throttle_ms > 0) {
        copy->setback.resume_ms = now_of(fetcher) + throttle_ms;
        return false;
    }
    if (partition_next_fetch(copy->partition, fetcher->leader_id,
                             fetcher->request.replica_state.replica_epoch, fetch))
        return true;
    suffer(fetcher, &copy->setback, INT64_MAX); /* What keeps it has been logged, if anything. */
    return false;
}

static bool is_same_position(const struct replica_fetch *a, const struct replica_fetch *b) {
    return a->leader_epoch == b->leader_epoch && a->last_epoch == b->last_epoch &&
           a->offset == b->offset && a->start_offset == b->start_offset;
}

static void set_in_session(struct fetcher *fetcher, struct copy *copy, bool is_in_session) {
    fetcher->in_session_count += (size_t)is_in_session - (size_t)copy->is_in_session;
    copy->is_in_session = is_in_session;
}

static void list_changes(struct fetcher *fetcher, struct fetch_request *out) {
    const struct view *view = fetcher->shard->view;
    int64_t throttle_ms = throttle_delay_ms(fetcher->throttle, view, now_of(fetcher));
    while (throttle_ms > 0 && !list_is_empty(&fetcher->throttled))
        move_to(LIST_FIRST_ITEM(&fetcher->throttled, struct copy, link), &fetcher->changed);
    size_t count = 0;
    for (const struct link *link = fetcher->changed.first; link; link = link->next)
        count++;
    struct arena *arena = &fetcher->arena;
    struct fetch_request_partition *named = arena_alloc(arena, count * sizeof(*named));
    int32_t *forgotten = arena_alloc(arena, count * sizeof(*forgotten));
    out->topics = arena_alloc(arena, count * sizeof(*out->topics));
    out->forgotten_topics_data = arena_alloc(arena, count * sizeof(*out->forgotten_topics_data));

    LIST_EACH(&fetcher->changed, struct copy, copy, link) {
        struct replica_fetch fetch;
        if (find_next_fetch(fetcher, copy, throttle_ms, &fetch)) {
            bool is_news = !copy->is_in_session || !is_same_position(&fetch, &copy->asked);
            copy->asked = fetch;
            if (is_news)
                name_in_request(out, copy, named++, view->config->replica_fetch_max_bytes);
            set_in_session(fetcher, copy, true);
            move_to(copy, copy->is_throttled ? &fetcher->throttled : NULL);
            continue;
        }
        if (copy->is_in_session)
            forget_in_request(out, copy, forgotten++);
        set_in_session(fetcher, copy, false);
        if (copy->partition) {
            move_to(copy, &fetcher->paused);
            wake_at(fetcher, copy->setback.resume_ms);
        } else {
            free_copy(fetcher, copy);
        }
    }
}

static void send_fetch(struct fetcher *fetcher, const struct broker_state *self) {
    const struct broker_config *config = fetcher->shard->view->config;
    struct fetch_request *out = &fetcher->request;
    *out = fetch_request_defaults;
    out->replica_state.replica_id = self->id;
    out->replica_state.replica_epoch = self->epoch;
    out->max_wait_ms = config->replica_fetch_wait_max_ms;
    out->min_bytes = config->replica_fetch_min_bytes;
    out->max_bytes = config->replica_fetch_response_max_bytes;
    out->session_id = fetcher->session_id;
    out->session_epoch = fetcher->session_epoch;
    list_changes(fetcher, out);
    if (fetcher->in_session_count == 0) {
        fetcher->session_epoch = 0;
        arena_free(&fetcher->arena);
        return;
    }
    fetcher->exchange = (struct exchange){
        EXCHANGE(fetch, FETCH_VERSION, FETCH_VERSION, out, &fetcher->response),
        .arena = &fetcher->arena,
        .borrows_reply = true,
        .timeout_ms = (int64_t)config->replica_socket_timeout_ms + out->max_wait_ms,
        .done = fetch_ended,
    };
    fetcher->is_fetching = true;
    outbound_send(fetcher->outbound, &fetcher->exchange);
}

static void nudge_ended(struct exchange *exchange) {
    struct fetcher *fetcher = CONTAINER_OF(exchange, struct fetcher, nudge);
    arena_free(&fetcher->nudge_arena);
    fetcher->is_nudging = false;
    proceed(fetcher);
}

/* A leader ends a follower's waiting fetch as soon as any request arrives behind it. */
static void nudge(struct fetcher *fetcher) {
    fetcher->nudge_request = api_versions_request_defaults;
    fetcher->nudge = (struct exchange){
        EXCHANGE(api_versions, 0, 0, &fetcher->nudge_request, &fetcher->nudge_response),
        .arena = &fetcher->nudge_arena,
        .timeout_ms = fetcher->exchange.timeout_ms,
        .done = nudge_ended,
    };
    fetcher->is_nudging = true;
    outbound_send(fetcher->outbound, &fetcher->nudge);
}

static void proceed(struct fetcher *fetcher) {
    struct shard *shard = fetcher->shard;
    const struct broker_state *self =
        image_find_broker(&shard->view->image, shard->broker->node_id);
    if (!fetcher->outbound || !self || fetcher->job_count > 0)
        return;
    if (fetcher->setback.resume_ms > now_of(fetcher))
        wake_at(fetcher, fetcher->setback.resume_ms);
    else if (!fetcher->is_fetching)
        send_fetch(fetcher, self);
    else if (!fetcher->is_nudging && !list_is_empty(&fetcher->changed))
        nudge(fetcher);
}

/* The connection */

static void disconnect(struct fetcher *fetcher) {
    struct outbound *outbound = fetcher->outbound;
    fetcher->outbound = NULL;
    fetcher->setback.is_logged = true;
    outbound_free(outbound);
    fetcher->setback = (struct setback){0};
    shared_unref(fetcher->leader);
    fetcher->leader = NULL;
}

static void connect_to(struct fetcher *fetcher, const struct broker_state *leader) {
    const struct broker_config *config = fetcher->shard->view->config;
    bool has_buffer_size = broker_config_is_set(config, "replica.socket.receive.buffer.bytes");
    struct arena arena = {0};
    struct outbound_options options = {
        .host = leader->endpoints[0].host,
        .port = leader->endpoints[0].port,
        .client_id = arena_printf(&arena, "broker-%d-fetcher", config->node_id),
        .connect_timeout_ms = config->socket_connection_setup_timeout_ms,
        .max_response_bytes = INT32_MAX,
        .socket.receive_buffer_bytes =
            has_buffer_size ? config->replica_socket_receive_buffer_bytes : -1,
        .credentials = fetcher->shard->broker->gates->to_brokers,
    };
    fetcher->leader = shared_ref(leader);
    fetcher->outbound = outbound_new(fetcher->shard->loop, fetcher->pool, &options);
    arena_free(&arena);
}

void fetcher_refresh(struct fetcher *fetcher) {
    const struct broker_state *leader =
        image_find_broker(&fetcher->shard->view->image, fetcher->leader_id);
    if (fetcher->leader && (!leader || leader->epoch != fetcher->leader->epoch))
        disconnect(fetcher);
    if (!fetcher->leader && leader && leader->endpoint_count > 0)
        connect_to(fetcher, leader);
    proceed(fetcher);
}

struct fetcher *fetcher_open(struct shard *shard, int32_t leader_id, struct pool *pool,
                             struct throttle *throttle) {
    struct fetcher *fetcher = NEW(struct fetcher);
    fetcher->shard = shard;
    fetcher->leader_id = leader_id;
    fetcher->pool = pool;
    fetcher->throttle = throttle;
    shard_hold(shard);
    return fetcher;
}

void fetcher_close(struct fetcher *fetcher) {
    disconnect(fetcher);
    timer_stop(fetcher->shard->loop, &fetcher->timer);
    TABLE_EACH(&fetcher->copies, struct copy, copy, entry) {
        free_copy(fetcher, copy);
    }
    fetcher->is_closed = true;
    free_if_finished(fetcher);
}
