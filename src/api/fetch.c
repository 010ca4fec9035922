#include "schema/fetch.h"

#include "api/handlers.h"
#include "api/topic_lookup.h"
#include "base/logger.h"
#include "net/outbox.h"
#include "os/file.h"
#include "server/fetch_session.h"
#include "server/long_poll.h"

enum {
    FIRST_VERSION_WITH_TOPIC_IDS = 13,
    FIRST_VERSION_WITH_LEADER_HINTS = 16,
    READ_COMMITTED = 1,
    /* A smaller range is copied into the reply, which costs less than a system call of its own. */
    MIN_SENDFILE_BYTES = 16 * 1024,
    /* Whatever fetch.max.bytes says, so that a reply's size always fits its 32-bit field. */
    MAX_RECORD_BYTES = 1024 * 1024 * 1024,
};

struct fetch {
    struct long_poll poll;
    struct request *req;
    struct fetch_plan plan;
    bool is_read_committed;
};

/* Takes the range. */
static bool attach_records(struct arena *arena, struct log_range range, struct records *records,
                           struct err *err) {
    records->size = (size_t)range.size_bytes;
    if (range.size_bytes >= MIN_SENDFILE_BYTES) {
        struct file_range *source = ARENA_NEW(arena, struct file_range);
        *source = (struct file_range){range.descriptor->fd, range.position, records->size,
                                      range.descriptor};
        records->source = source;
        arena_hold(arena, range.descriptor);
        return true;
    }
    if (range.size_bytes == 0)
        return true;
    uint8_t *data = arena_alloc(arena, records->size);
    records->data = data;
    bool ok = file_read_at(range.descriptor->fd, range.position, data, records->size, err);
    shared_unref(range.descriptor);
    return ok;
}

static struct fetch_response_partition result_of(const struct fetch *fetch, int32_t i) {
    const struct poll_part *part = &fetch->poll.parts[i];
    struct fetch_response_partition result = fetch_response_partition_defaults;
    result.partition_index = fetch->plan.targets[i].index;
    result.error_code = (int16_t)part->code;
    result.high_watermark = -1;
    result.records.data = EMPTY_BYTES.data;
    struct err err;
    if (!attach_records(fetch->req->arena, part->reading.range, &result.records, &err)) {
        LOG_ERROR("%s: %s", partition_name(part->partition), err.message);
        result.error_code = (int16_t)err.code;
        result.records.size = 0;
    }
    if (result.error_code == KAFKA_STORAGE_ERROR && fetch->req->version <= 5)
        result.error_code = NOT_LEADER_OR_FOLLOWER; /* Which such a client knows to retry. */
    if (!fetch->is_read_committed || result.error_code != NO_ERROR)
        result.aborted_transaction_count = -1;
    if (result.error_code == NO_ERROR) {
        result.high_watermark = part->reading.status.high_watermark;
        result.last_stable_offset = part->reading.status.last_stable_offset;
        result.log_start_offset = part->reading.status.log_start_offset;
        result.diverging_epoch.epoch = part->reading.diverging.epoch;
        result.diverging_epoch.end_offset = part->reading.diverging.end_offset;
    }
    return result;
}

static const struct broker_state *
find_leader(const struct image *image, const struct fetch_target *target, int32_t *leader_epoch) {
    const struct topic_state *topic = image_find_topic_by_id(image, target->topic_id);
    const struct partition_state *state = topic ? topic_find_partition(topic, target->index) : NULL;
    if (!state)
        return NULL;
    *leader_epoch = state->leader_epoch;
    return image_find_broker(image, state->leader);
}

/* Saves a client whose idea of the leader is stale a Metadata request (KIP-951). */
static void hint_at_leader(struct request *req, const struct fetch_target *target,
                           struct fetch_response_partition *result, struct fetch_response *out) {
    const struct image *image = &request_view(req)->image;
    const struct broker_state *leader =
        find_leader(image, target, &result->current_leader.leader_epoch);
    const struct endpoint *endpoint =
        leader ? broker_find_endpoint(leader, req->listener->name) : NULL;
    if (!endpoint)
        return;
    result->current_leader.leader_id = leader->id;
    for (int32_t i = 0; i < out->node_endpoint_count; i++)
        if (out->node_endpoints[i].node_id == leader->id)
            return;
    if (!out->node_endpoints)
        out->node_endpoints =
            fetch_response_node_endpoint_new(req->arena, (int32_t)image->brokers.count);
    out->node_endpoints[out->node_endpoint_count++] = (struct fetch_response_node_endpoint){
        leader->id, endpoint->host, endpoint->port, leader->rack};
}

static bool is_same_topic(const struct fetch_target *a, const struct fetch_target *b) {
    return uuid_equal(a->topic_id, b->topic_id) &&
           (a->topic_name == b->topic_name || strcmp(a->topic_name, b->topic_name) == 0);
}

static void reply(struct long_poll *poll) {
    struct fetch *fetch = CONTAINER_OF(poll, struct fetch, poll);
    struct arena *arena = fetch->req->arena;
    size_t count = (size_t)poll->part_count;
    struct fetch_response *out = fetch_response_new(arena);
    struct fetch_response_partition *next = arena_alloc(arena, count * sizeof(*next));
    out->session_id = fetch->plan.session_id;
    out->responses = arena_alloc(arena, count * sizeof(*out->responses));
    const struct fetch_target *previous = NULL;
    for (int32_t i = 0; i < poll->part_count; i++) {
        const struct fetch_target *target = &fetch->plan.targets[i];
        *next = result_of(fetch, i);
        if (fetch->req->version >= FIRST_VERSION_WITH_LEADER_HINTS &&
            (next->error_code == NOT_LEADER_OR_FOLLOWER || next->error_code == FENCED_LEADER_EPOCH))
            hint_at_leader(fetch->req, target, next, out);
        if (!fetch_plan_report(&fetch->plan, target, next))
            continue;
        if (!previous || !is_same_topic(previous, target))
            out->responses[out->response_count++] =
                (struct fetch_response_topic){target->topic_name, target->topic_id, next, 0};
        out->responses[out->response_count - 1].partition_count++;
        previous = target;
        next++;
    }
    request_reply(fetch->req, out);
}

static void prepare_parts(struct fetch *fetch, bool is_from_follower) {
    struct request *req = fetch->req;
    const struct hosted_topic *topic = NULL;
    struct err topic_err, err;
    for (int32_t i = 0; i < fetch->plan.target_count; i++) {
        const struct fetch_target *target = &fetch->plan.targets[i];
        struct poll_part *part = &fetch->poll.parts[i];
        if (i == 0 || !is_same_topic(target - 1, target))
            topic = request_find_topic(
                req, ACL_READ,
                req->version < FIRST_VERSION_WITH_TOPIC_IDS ? target->topic_name : NULL,
                target->topic_id, &topic_err);
        if (!topic)
            part->code = topic_err.code;
        else if (is_from_follower) /* No partition has one. */
            part->code = NOT_LEADER_OR_FOLLOWER;
        else if (!(part->partition = hosted_topic_partition(topic, target->index, &err)))
            part->code = err.code;
        part->query = (struct partition_query){
            .leader_epoch = target->leader_epoch,
            .last_fetched_epoch = target->last_fetched_epoch,
            .is_read_committed = fetch->is_read_committed,
            .log = {.offset = target->offset, .max_bytes = target->max_bytes},
        };
    }
}

static void hurry(void *poll, bool may_hear) {
    (void)may_hear;
    long_poll_hurry(poll);
}

void handle_fetch(struct request *req, const struct fetch_request *in) {
    struct shard *shard = req->shard;
    struct fetch *fetch = ARENA_NEW(req->arena, struct fetch);
    struct err err;
    if (!fetch_sessions_plan(shard->broker->fetch_sessions, in, req->version,
                             loop_now_ms(shard->loop), &shard->rng, req->arena, &fetch->plan,
                             &err)) {
        struct fetch_response *out = fetch_response_new(req->arena);
        out->error_code = (int16_t)err.code;
        request_reply(req, out);
        return;
    }
    const struct view *view = request_hold_view(req);
    int32_t limit_bytes = MIN(view->config->fetch_max_bytes, MAX_RECORD_BYTES);
    int32_t max_bytes = MAX(MIN(in->max_bytes, limit_bytes), 0);
    fetch->req = req;
    fetch->is_read_committed = in->isolation_level == READ_COMMITTED;
    fetch->poll = (struct long_poll){
        .shard = shard,
        .parts = ARENA_ARRAY(req->arena, struct poll_part, fetch->plan.target_count),
        .part_count = fetch->plan.target_count,
        .min_bytes = MIN(in->min_bytes, max_bytes),
        .max_bytes = max_bytes,
        .max_wait_ms = in->max_wait_ms,
        .done = reply,
    };
    prepare_parts(fetch, in->replica_id >= 0 || in->replica_state.replica_id >= 0);
    req->hurry = hurry;
    req->hurry_context = &fetch->poll;
    long_poll_start(&fetch->poll);
}
