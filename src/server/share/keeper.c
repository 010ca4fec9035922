/* Keeps a share group's queues and their stored state in step. */
#include "base/logger.h"
#include "metadata/topic_name.h"
#include "os/clock.h"
#include "server/share/queue.h"

enum {
    /* It keeps a record within the default max.message.bytes. Records in later runs would be
     * delivered again by the next leader. Only batches of more records than this can have so many.
     */
    MAX_STORED_RUNS = 20 * 1000,
    MAX_CALL_WEIGHT = 100 * 1000, /* In runs. */
    OPENING_WEIGHT = 200,
    REFUSAL_MS = 200,
};

/* The queue that an item of a call is about. */
struct subject {
    struct queue *queue;
    struct partition *partition; /* A reference, if its log is to be searched. */
    int64_t generation;
    int64_t stamp; /* The opening or the version. */
};

struct round {
    struct state_call call;
    struct share_group *group;
    struct arena arena;
    ARRAY(struct share_state_request_item) items;
    ARRAY(struct subject) subjects;
    int64_t since_ms; /* For by_duration. */
    struct job job;
};

struct share_group *share_group_need(struct share_home *home, const char *id) {
    struct share_group *group = TABLE_FIND_TEXT(&home->groups, id, struct share_group, entry);
    if (group)
        return group;
    size_t length = strlen(id);
    group = memory_zeroed(1, sizeof(*group) + length + 1);
    memcpy(group->id, id, length + 1);
    group->home = home;
    table_add(&home->groups, &group->entry, group->id, length);
    share_group_read_config(group);
    shard_hold(home->shard);
    share_group_tend_soon(group);
    return group;
}

void share_group_read_config(struct share_group *group) {
    const struct view *view = group->home->shard->view;
    group->config =
        group_config_resolve(view->config, image_find_group_settings(&view->image, group->id));
}

static struct share_state_request_item *add_item(struct round *round, struct queue *queue,
                                                 enum share_action action, int64_t stamp) {
    queue->user_count++;
    ARRAY_PUSH(&round->subjects, (struct subject){queue, NULL, queue->generation, stamp});
    ARRAY_PUSH(&round->items, (struct share_state_request_item){
                                  (int8_t)action, queue->key.topic_id, queue->key.index,
                                  queue->leader_epoch, queue->state_epoch});
    return &round->items.items[round->items.count - 1];
}

static int32_t add_write(struct round *round, struct queue *queue) {
    const struct window *window = &queue->window;
    struct share_state_request_item *item = add_item(round, queue, SHARE_WRITE, window->version);
    item->snapshot_epoch = queue->snapshot_epoch = (int32_t)((uint32_t)queue->snapshot_epoch + 1);
    item->start_offset = window->start_offset;
    item->batches = share_state_request_batch_new(
        &round->arena, (int32_t)MIN(window->runs.count, MAX_STORED_RUNS));
    for (size_t i = 0; i < window->runs.count && item->batch_count < MAX_STORED_RUNS; i++) {
        struct run run = run_as_stored(window->runs.items[i]);
        if (run.state != RECORD_AVAILABLE || run.delivery_count > 0)
            item->batches[item->batch_count++] = (struct share_state_request_batch){
                run.span.first, run.span.last, (int8_t)run.state, run.delivery_count};
    }
    return 1 + item->batch_count;
}

static int32_t add_opening(struct round *round, struct queue *queue) {
    struct partition_status status;
    struct err err;
    if (!queue_follow_leader(queue, &status, &err))
        return 0;
    const struct group_config *config = &queue->group->config;
    struct share_state_request_item *item =
        add_item(round, queue, SHARE_OPEN, queue->wanted_opening);
    item->start_offset =
        config->share_auto_offset_reset.kind == SHARE_FROM_EARLIEST ? status.log_start_offset
        : config->share_isolation_level == SHARE_READ_COMMITTED     ? status.last_stable_offset
                                                                    : status.high_watermark;
    if (config->share_auto_offset_reset.kind == SHARE_BY_DURATION) {
        round->subjects.items[round->subjects.count - 1].partition = shared_ref(queue->partition);
        int64_t since_ms = clock_wall_ms() - config->share_auto_offset_reset.duration_ms;
        round->since_ms = MAX(since_ms, 1);
    }
    return OPENING_WEIGHT;
}

static void take_opening(struct queue *queue, const struct share_state_response_result *result,
                         int64_t opening) {
    queue->done_opening = opening;
    if (queue->is_loaded && queue->state_epoch == result->state_epoch)
        return;
    if (queue->is_loaded)
        queue_lose(queue, FENCED_STATE_EPOCH);
    queue->is_loaded = true;
    queue->state_epoch = result->state_epoch;
    queue->snapshot_epoch = result->snapshot_epoch;
    queue->window.start_offset = MAX(result->start_offset, 0);
    for (int32_t i = 0; i < result->batch_count; i++) {
        const struct share_state_response_batch *batch = &result->batches[i];
        window_restore(&queue->window,
                       (struct offset_span){batch->first_offset, batch->last_offset},
                       batch->delivery_state, batch->delivery_count);
    }
}

static void take_refusal(struct queue *queue, enum share_action action, enum kafka_code code) {
    queue_lose(queue, code == UNKNOWN_TOPIC_ID ? UNKNOWN_TOPIC_ID : NOT_LEADER_OR_FOLLOWER);
    if (action != SHARE_OPEN)
        return;
    queue->done_opening = queue->wanted_opening;
    queue->refused_until_ms = loop_now_ms(queue->group->home->shard->loop) + REFUSAL_MS;
}

/* `result` is null if the call failed. What was not saved is then tried again. */
static void take_result(const struct subject *subject, enum share_action action,
                        const struct share_state_response_result *result) {
    struct queue *queue = subject->queue;
    if (queue->generation != subject->generation)
        return;
    if (!result)
        queue->failed_version = queue->window.version;
    else if (result->error_code != NO_ERROR)
        take_refusal(queue, action, (enum kafka_code)result->error_code);
    else if (action == SHARE_WRITE)
        queue->saved_version = subject->stamp;
    else
        take_opening(queue, result, subject->stamp);
    queue_wake(queue);
}

static void warn_once(struct share_group *group, const struct share_state_response *out) {
    enum kafka_code code = (enum kafka_code)out->error_code;
    for (int32_t i = 0; i < out->result_count; i++)
        if (out->results[i].error_code == MESSAGE_TOO_LARGE)
            code = MESSAGE_TOO_LARGE;
    if (code != NO_ERROR && !group->has_warned && !group->home->is_stopped)
        LOG_WARN("share group %s cannot use its state in " SHARE_STATE_TOPIC ": %s", group->id,
                 kafka_code_name(code));
    group->has_warned = code != NO_ERROR;
}

static void round_free(struct round *round) {
    ARRAY_FREE(&round->items);
    ARRAY_FREE(&round->subjects);
    arena_free(&round->arena);
    arena_free(state_call_arena(&round->call));
    free(round);
}

static void round_ended(struct state_call *call) {
    struct round *round = CONTAINER_OF(call, struct round, call);
    bool has_failed = call->out.error_code != NO_ERROR;
    warn_once(round->group, &call->out);
    round->group->call = NULL;
    for (size_t i = 0; i < round->subjects.count; i++) {
        const struct subject *subject = &round->subjects.items[i];
        take_result(subject, (enum share_action)round->items.items[i].action,
                    has_failed ? NULL : &call->out.results[i]);
        queue_stir(subject->queue);
        queue_leave(subject->queue);
        shared_unref(subject->partition);
    }
    round_free(round);
}

/* Where a search fails, starting from the beginning loses nothing. */
static void search_logs(struct job *job) {
    enum { TIER_SEARCH_MS = 10000 };
    const struct round *round = CONTAINER_OF(job, struct round, job);
    for (size_t i = 0; i < round->subjects.count; i++) {
        struct partition *partition = round->subjects.items[i].partition;
        int64_t *start_offset = &round->items.items[i].start_offset;
        struct log_match match = {-1};
        struct partition_search search = {round->since_ms, *start_offset,
                                          clock_now_ms() + TIER_SEARCH_MS};
        struct err err;
        if (partition && !partition_find_timestamp(partition, &search, &match, &err))
            *start_offset = 0;
        else if (match.offset >= 0)
            *start_offset = match.offset;
    }
}

static void send_round(struct job *job) {
    struct round *round = CONTAINER_OF(job, struct round, job);
    round->call.in = (struct share_state_request){round->group->id, round->items.items,
                                                  (int32_t)round->items.count};
    round->call.done = round_ended;
    courier_send(round->group->home->courier, &round->call);
}

static bool reaches_into_tier(const struct round *round) {
    for (size_t i = 0; i < round->subjects.count; i++) {
        struct partition *partition = round->subjects.items[i].partition;
        struct partition_status status;
        struct err err;
        if (partition && partition_get_status(partition, NO_EPOCH, &status, &err) &&
            status.tiered_end_offset >= 0)
            return true;
    }
    return false;
}

static void start_round(struct share_group *group) {
    struct round *round = NEW(struct round);
    round->group = group;
    int32_t weight = 0;
    bool may_ask = !group->home->is_stopped;
    for (struct queue *queue; weight < MAX_CALL_WEIGHT &&
                              (queue = LIST_FIRST_ITEM(&group->restless, struct queue, link));) {
        list_remove(&group->restless, &queue->link);
        if (may_ask && queue->window.version != queue->saved_version)
            weight += add_write(round, queue);
        else if (may_ask && queue->wanted_opening != queue->done_opening && queue->user_count > 0)
            weight += add_opening(round, queue);
        else
            queue_free_if_idle(queue);
    }
    if (round->items.count == 0) {
        round_free(round);
        return;
    }
    group->call = &round->call;
    const struct shard *shard = group->home->shard;
    if (round->since_ms > 0)
        pool_submit(reaches_into_tier(round) ? shard->broker->search_pool
                                             : shard->broker->read_pool,
                    &round->job, search_logs, shard->loop, send_round);
    else
        send_round(&round->job);
}

static void tend(struct task *task) {
    struct share_group *group = CONTAINER_OF(task, struct share_group, task);
    struct share_home *home = group->home;
    if (home->is_stopped) {
        TABLE_EACH(&group->queues, struct queue, queue, entry)
            queue_stir(queue);
    }
    if (!group->call)
        start_round(group);
    group->is_posted = false;
    if (group->sessions.first || group->queues.first)
        return;
    table_remove(&home->groups, &group->entry);
    free(group);
    shard_release(home->shard);
}

void share_group_tend_soon(struct share_group *group) {
    if (!group->is_posted)
        loop_post(group->home->shard->loop, &group->task, tend);
    group->is_posted = true;
}
