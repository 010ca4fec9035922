#include "server/replication/follower_session.h"

#include "os/clock.h"
#include "server/fetch_reply.h"
#include "server/partition_replica.h"
#include "server/rack_traffic.h"

enum {
    INITIAL_EPOCH = 0,
    FINAL_EPOCH = -1,
    MAX_SESSIONS_PER_SHARD = 4096, /* Beyond it, followers send full requests. */
    MAX_IDLE_MS = 30 * 1000,
    MAX_KEPT_PARTS = 256,
};

/* One partition of a session. One that fails is dropped with the reply that says so. */
struct feed {
    struct table_entry entry;
    struct partition_id id;
    enum kafka_code code; /* If there is no partition. */
    struct partition *partition;
    struct change_mark mark;
    struct replica_fetch fetch;
    int32_t max_bytes;
    bool is_throttled;
    int64_t told_watermark, told_start_offset;
    struct list *queue; /* The session's list that it is on, if any. */
    struct link link;
};

struct follower_session {
    struct follower_sessions *owner;
    struct table_entry entry;
    int32_t id; /* 0 if it lasts for one request. */
    int32_t next_epoch, follower_id;
    int64_t broker_epoch;
    struct table feeds;
    struct change_set changes;
    struct list due;      /* To be read. Those that had records go last, so that all get a turn. */
    struct list withheld; /* Until the throttle allows. */
    struct timer timer;

    /* While it has a request. */
    struct request *req;
    const struct fetch_request *in;
    bool is_incremental, is_hurried, is_reading;
    int64_t deadline_ms, throttle_delay_ms;
    struct long_poll poll; /* One pass over `due`, which never waits. */
    ARRAY(struct poll_part) parts;
};

static struct loop *loop_of(const struct follower_session *session) {
    return session->owner->shard->loop;
}

/* Feeds */

static void move_to(struct feed *feed, struct list *queue) {
    if (feed->queue)
        list_remove(feed->queue, &feed->link);
    feed->queue = queue;
    if (queue)
        list_append(queue, &feed->link);
}

static void make_due(struct follower_session *session, struct feed *feed) {
    if (feed->queue != &session->due)
        move_to(feed, &session->due);
}

static void note_change(struct change_mark *mark) {
    make_due(CONTAINER_OF(mark->set, struct follower_session, changes),
             CONTAINER_OF(mark, struct feed, mark));
}

static void drop_feed(struct follower_session *session, struct feed *feed) {
    if (feed->partition) {
        partition_remove_mark(feed->partition, &feed->mark);
        change_set_drain(&session->changes, note_change);
        shared_unref(feed->partition);
    }
    move_to(feed, NULL);
    table_remove(&session->feeds, &feed->entry);
    free(feed);
}

static struct feed *find_feed(const struct follower_session *session, struct partition_id id) {
    return TABLE_FIND(&session->feeds, &id, sizeof(id), struct feed, entry);
}

static struct feed *add_feed(struct follower_session *session, struct partition_id id) {
    struct feed *feed = NEW(struct feed);
    feed->id = id;
    table_add(&session->feeds, &feed->entry, &feed->id, sizeof(feed->id));

    const struct hosted_topic *topic =
        view_find_topic_by_id(request_view(session->req), id.topic_id);
    struct err err = {UNKNOWN_TOPIC_ID};
    feed->partition = topic ? shared_ref(hosted_topic_partition(topic, id.index, &err)) : NULL;
    feed->mark.set = &session->changes;
    if (feed->partition)
        partition_add_mark(feed->partition, &feed->mark);
    else
        feed->code = err.code;
    return feed;
}

static void update_feed(struct follower_session *session, struct uuid topic_id,
                        const struct fetch_request_partition *in) {
    struct partition_id id = {topic_id, in->partition};
    struct feed *feed = find_feed(session, id);
    if (!feed)
        feed = add_feed(session, id);
    /* It may have ignored what it was told, as it does in a reply that has it cut its log. */
    feed->told_watermark = in->high_watermark == INT64_MAX ? -1 : in->high_watermark;
    feed->told_start_offset = in->log_start_offset;
    feed->fetch = (struct replica_fetch){
        .broker_id = session->follower_id,
        .broker_epoch = session->broker_epoch,
        .leader_epoch = in->current_leader_epoch,
        .last_epoch = MAX(in->last_fetched_epoch, NO_EPOCH),
        .skips_tiered = in->last_fetched_epoch == NO_EPOCH_SKIPPING_TIERED,
        .offset = in->fetch_offset,
        .start_offset = in->log_start_offset,
        .high_watermark = in->high_watermark,
    };
    feed->max_bytes = in->partition_max_bytes;
    make_due(session, feed);
}

static void update_feeds(struct follower_session *session, const struct fetch_request *in) {
    for (int32_t i = 0; i < in->topic_count; i++)
        for (int32_t j = 0; j < in->topics[i].partition_count; j++)
            update_feed(session, in->topics[i].topic_id, &in->topics[i].partitions[j]);
    for (int32_t i = 0; session->is_incremental && i < in->forgotten_topics_data_count; i++) {
        const struct fetch_request_forgotten_topic *topic = &in->forgotten_topics_data[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            struct feed *feed =
                find_feed(session, (struct partition_id){topic->topic_id, topic->partitions[j]});
            if (feed)
                drop_feed(session, feed);
        }
    }
}

/* Ending */

static void free_session(struct waiter *waiter) {
    struct follower_session *session =
        CONTAINER_OF(waiter, struct follower_session, changes.waiter);
    struct shard *shard = session->owner->shard;
    ARRAY_FREE(&session->parts);
    free(session);
    shard_release(shard);
}

/* One that has a request is closed when that ends. */
static void close_session(struct follower_session *session) {
    if (session->id != 0)
        table_remove(&session->owner->by_id, &session->entry);
    session->id = 0;
    if (session->req)
        return;
    timer_stop(loop_of(session), &session->timer);
    TABLE_EACH(&session->feeds, struct feed, feed, entry) {
        drop_feed(session, feed);
    }
    waiter_finish(&session->changes.waiter, free_session);
}

static void expire(struct timer *timer) {
    close_session(CONTAINER_OF(timer, struct follower_session, timer));
}

void follower_sessions_stop(struct follower_sessions *sessions) {
    sessions->is_stopped = true;
    TABLE_EACH(&sessions->by_id, struct follower_session, session, entry) {
        close_session(session);
    }
}

/* Replying */

static bool has_pressing_news(const struct follower_session *session, const struct feed *feed,
                              const struct poll_part *part) {
    const struct partition_reading *reading = &part->reading;
    return part->code != NO_ERROR || reading->diverging.end_offset >= 0 || reading->has_more ||
           reading->status.log_start_offset > feed->told_start_offset ||
           (session->changes.wants_watermarks &&
            reading->status.high_watermark > feed->told_watermark);
}

static bool has_news(const struct follower_session *session, const struct feed *feed,
                     const struct poll_part *part) {
    return !session->is_incremental || part->reading.range.size_bytes > 0 ||
           part->reading.status.high_watermark > feed->told_watermark ||
           has_pressing_news(session, feed, part);
}

static bool is_withheld(const struct poll_part *part) {
    return part->query.withholds_if_behind && part->reading.standing == FOLLOWER_BEHIND;
}

/* For one that has been read and has nothing to send. */
static void put_aside(struct follower_session *session, struct feed *feed,
                      const struct poll_part *part) {
    if (is_withheld(part))
        move_to(feed, &session->withheld);
    else if (feed->fetch.offset >= part->reading.status.log_end_offset)
        move_to(feed, NULL);
}

/* Takes the part's range, and returns how many bytes of records it added. */
static int64_t add_to_reply(struct follower_session *session, const struct feed *feed,
                            const struct poll_part *part, struct fetch_reply *reply) {
    struct fetch_response_partition result = fetch_reply_result(reply, feed->id.index, part);
    /* Where the follower may start afresh. */
    if (result.error_code == OFFSET_OUT_OF_RANGE ||
        result.error_code == OFFSET_MOVED_TO_TIERED_STORAGE) {
        result.log_start_offset = part->reading.status.log_start_offset;
        result.diverging_epoch.epoch = part->reading.diverging.epoch;
        result.diverging_epoch.end_offset = part->reading.diverging.end_offset;
    }
    fetch_reply_add(reply, "", feed->id.topic_id, &result);
    if (feed->is_throttled && part->reading.standing == FOLLOWER_BEHIND)
        throttle_charge(session->owner->throttle, request_view(session->req),
                        part->reading.range.size_bytes, loop_now_ms(loop_of(session)));
    return (int64_t)result.records.size;
}

static void count_traffic(const struct follower_session *session, int64_t size_bytes) {
    if (size_bytes == 0)
        return;
    const struct broker_state *follower =
        image_find_broker(&request_view(session->req)->image, session->follower_id);
    rack_traffic_count(session->req->shard->broker->rack_traffic, READER_FOLLOWER,
                       follower ? follower->rack : NULL, size_bytes);
}

static void send_reply(struct follower_session *session) {
    struct request *req = session->req;
    struct fetch_reply reply = fetch_reply_begin(req, session->id, (int32_t)session->parts.count);
    ARRAY(struct feed *) failed = {0};
    int64_t size_bytes = 0;
    struct feed *next = LIST_FIRST_ITEM(&session->due, struct feed, link);
    for (size_t i = 0; i < session->parts.count; i++) {
        const struct poll_part *part = &session->parts.items[i];
        struct feed *feed = next;
        next = LIST_ITEM(feed->link.next, struct feed, link);
        if (has_news(session, feed, part))
            size_bytes += add_to_reply(session, feed, part, &reply);
        feed->told_watermark = part->reading.status.high_watermark;
        feed->told_start_offset = part->reading.status.log_start_offset;
        if (part->code != NO_ERROR)
            ARRAY_PUSH(&failed, feed);
        else if (part->reading.range.size_bytes > 0 || part->reading.diverging.end_offset >= 0)
            move_to(feed, &session->due);
        else
            put_aside(session, feed, part);
    }
    for (size_t i = 0; i < failed.count; i++)
        drop_feed(session, failed.items[i]);
    ARRAY_FREE(&failed);
    if (session->parts.capacity > MAX_KEPT_PARTS)
        ARRAY_FREE(&session->parts);
    count_traffic(session, size_bytes);
    session->req = NULL;
    request_reply(req, reply.out);
    if (session->id == 0)
        close_session(session);
    else
        timer_start(loop_of(session), &session->timer, MAX_IDLE_MS, expire);
}

/* Reading */

static void read_due(struct follower_session *session);

static void time_is_up(struct timer *timer) {
    waiter_wake(&CONTAINER_OF(timer, struct follower_session, timer)->changes.waiter);
}

static void park(struct follower_session *session, int64_t remaining_ms) {
    struct poll_part *part = session->parts.items;
    LIST_EACH(&session->due, struct feed, feed, link) {
        shared_unref(part->reading.range.descriptor);
        if (!has_news(session, feed, part))
            put_aside(session, feed, part);
        part++;
    }
    if (session->throttle_delay_ms > 0)
        remaining_ms = MIN(remaining_ms, session->throttle_delay_ms);
    timer_start(loop_of(session), &session->timer, remaining_ms, time_is_up);
    change_set_wait(&session->changes);
}

static void review(const struct follower_session *session, struct partition_id id) {
    const struct hosted_topic *topic =
        view_find_topic_by_id(request_view(session->req), id.topic_id);
    if (topic)
        proposals_review(session->owner->proposals, topic,
                         topic_find_partition(topic->state, id.index));
}

static void reading_ended(struct long_poll *poll) {
    struct follower_session *session = CONTAINER_OF(poll, struct follower_session, poll);
    session->is_reading = false;
    bool is_pressing = session->is_hurried;
    int64_t size_bytes = 0;
    const struct poll_part *part = session->parts.items;
    LIST_EACH(&session->due, struct feed, feed, link) {
        if (part->code == NO_ERROR && part->reading.standing == FOLLOWER_CLOSE)
            review(session, feed->id);
        is_pressing |= has_pressing_news(session, feed, part);
        size_bytes += part->reading.range.size_bytes;
        part++;
    }
    int64_t remaining_ms = session->deadline_ms - clock_now_ms();
    if (is_pressing || size_bytes >= MIN(session->in->min_bytes, poll->max_bytes) ||
        remaining_ms <= 0)
        send_reply(session);
    else
        park(session, remaining_ms);
}

static void read_due(struct follower_session *session) {
    struct follower_sessions *owner = session->owner;
    const struct view *view = owner->shard->view;
    session->throttle_delay_ms =
        throttle_delay_ms(owner->throttle, view, loop_now_ms(loop_of(session)));
    change_set_listen(&session->changes);
    change_set_drain(&session->changes, note_change);
    while (session->throttle_delay_ms == 0 && !list_is_empty(&session->withheld))
        make_due(session, LIST_FIRST_ITEM(&session->withheld, struct feed, link));

    session->parts.count = 0;
    LIST_EACH(&session->due, struct feed, feed, link) {
        feed->is_throttled =
            throttle_applies(owner->throttle, view, feed->id, session->follower_id);
        struct partition_query query = {
            .log = {.offset = feed->fetch.offset, .max_bytes = feed->max_bytes},
            .fetch = &feed->fetch,
            .withholds_if_behind = feed->is_throttled && session->throttle_delay_ms > 0,
        };
        ARRAY_PUSH(&session->parts, (struct poll_part){feed->partition, query, feed->code});
    }
    session->poll = (struct long_poll){
        .shard = owner->shard,
        .parts = session->parts.items,
        .part_count = (int32_t)session->parts.count,
        .max_bytes = fetch_limit_bytes(view, session->in->max_bytes),
        .done = reading_ended,
    };
    session->is_reading = true;
    long_poll_start(&session->poll);
}

static void woken(struct waiter *waiter) {
    struct follower_session *session =
        CONTAINER_OF(waiter, struct follower_session, changes.waiter);
    if (session->req && !session->is_reading)
        read_due(session);
}

static void hurry(void *context, bool may_hear) {
    struct follower_session *session = context;
    (void)may_hear;
    if (!session->is_hurried)
        waiter_wake(&session->changes.waiter);
    session->is_hurried = true;
}

/* Starting */

static struct follower_session *find_session(const struct follower_sessions *sessions, int32_t id) {
    return TABLE_FIND(&sessions->by_id, &id, sizeof(id), struct follower_session, entry);
}

static struct follower_session *open_session(struct follower_sessions *sessions,
                                             const struct fetch_request *in) {
    struct shard *shard = sessions->shard;
    struct follower_session *session = NEW(struct follower_session);
    session->owner = sessions;
    session->follower_id = in->replica_state.replica_id;
    session->broker_epoch = in->replica_state.replica_epoch;
    waiter_init(&session->changes.waiter, shard->loop, woken);
    /* Unless consumers are sent to followers, it is not worth a reply of its own. */
    session->changes.wants_watermarks = shard->view->config->replica_selector_class != NULL;
    shard_hold(shard);
    if (in->session_epoch == FINAL_EPOCH || sessions->is_stopped ||
        table_count(&sessions->by_id) >= MAX_SESSIONS_PER_SHARD)
        return session;
    do
        session->id = 1 + (int32_t)rng_below(&shard->rng, INT32_MAX);
    while (find_session(sessions, session->id));
    table_add(&sessions->by_id, &session->entry, &session->id, sizeof(session->id));
    return session;
}

static void refuse(struct request *req, enum kafka_code code) {
    struct fetch_response *out = fetch_response_new(req->arena);
    out->error_code = (int16_t)code;
    request_reply(req, out);
}

void follower_sessions_serve(struct follower_sessions *sessions, struct request *req,
                             const struct fetch_request *in) {
    struct follower_session *session = find_session(sessions, in->session_id);
    if (session && (session->follower_id != in->replica_state.replica_id ||
                    session->broker_epoch != in->replica_state.replica_epoch))
        session = NULL;
    bool is_incremental = in->session_epoch != INITIAL_EPOCH && in->session_epoch != FINAL_EPOCH;
    if (!is_incremental) {
        if (session)
            close_session(session);
        session = open_session(sessions, in);
    } else if (!session || session->req || in->session_epoch != session->next_epoch) {
        refuse(req, session ? INVALID_FETCH_SESSION_EPOCH : FETCH_SESSION_ID_NOT_FOUND);
        return;
    }
    timer_stop(loop_of(session), &session->timer);
    session->next_epoch = session->next_epoch % INT32_MAX + 1;
    session->req = req;
    session->in = in;
    session->is_incremental = is_incremental;
    session->is_hurried = false;
    session->deadline_ms = clock_now_ms() + in->max_wait_ms;
    req->hurry = hurry;
    req->hurry_context = session;
    req->yields = true;
    update_feeds(session, in);
    read_due(session);
}
