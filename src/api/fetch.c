#include "schema/fetch.h"

#include "api/handlers.h"
#include "api/leader_hint.h"
#include "api/topic_lookup.h"
#include "server/fetch_reply.h"
#include "server/fetch_session.h"
#include "server/limits/throttling.h"
#include "server/monitor/tally.h"
#include "server/rack_traffic.h"
#include "server/replication/replication.h"

enum {
    FIRST_VERSION_WITH_RACKS = 11,
    FIRST_VERSION_WITH_TOPIC_IDS = 13,
    FIRST_VERSION_WITH_LEADER_HINTS = 16,
    READ_COMMITTED = 1,
};

struct fetch {
    struct long_poll poll;
    struct request *req;
    struct fetch_plan plan;
    struct consumer_place place;
    const char *rack;        /* Empty if the consumer named none. */
    const struct view *view; /* The one that it began with. */
};

static void hint_at_leader(struct request *req, const struct fetch_target *target,
                           struct fetch_response_partition *result, struct fetch_response *out) {
    struct leader_hint hint;
    if (!request_find_leader_hint(req, (enum kafka_code)result->error_code, target->topic_id,
                                  target->index, &hint))
        return;
    result->current_leader.leader_id = hint.leader_id;
    result->current_leader.leader_epoch = hint.leader_epoch;
    for (int32_t i = 0; i < out->node_endpoint_count; i++)
        if (out->node_endpoints[i].node_id == hint.leader_id)
            return;
    if (!out->node_endpoints)
        out->node_endpoints = fetch_response_node_endpoint_new(
            req->arena, (int32_t)request_view(req)->image.brokers.count);
    out->node_endpoints[out->node_endpoint_count++] =
        (struct fetch_response_node_endpoint){hint.leader_id, hint.host, hint.port, hint.rack};
}

static bool is_same_topic(const struct fetch_target *a, const struct fetch_target *b) {
    return uuid_equal(a->topic_id, b->topic_id) &&
           (a->topic_name == b->topic_name || strcmp(a->topic_name, b->topic_name) == 0);
}

static const struct hosted_topic *find_topic(const struct request *req,
                                             const struct fetch_target *target, struct err *err) {
    return request_find_topic(
        req, ACL_READ, req->version < FIRST_VERSION_WITH_TOPIC_IDS ? target->topic_name : NULL,
        target->topic_id, err);
}

/* A fetch may wait for long, and must not return what was written after its right had gone. */
static void withdraw_revoked(struct fetch *fetch) {
    const struct request *req = fetch->req;
    if (tree_is_same(&fetch->view->image.acls.by_pattern,
                     &request_view(req)->image.acls.by_pattern))
        return;
    for (int32_t i = 0; i < fetch->plan.target_count; i++) {
        struct poll_part *part = &fetch->poll.parts[i];
        struct err err;
        if (find_topic(req, &fetch->plan.targets[i], &err) ||
            err.code != TOPIC_AUTHORIZATION_FAILED)
            continue;
        part->code = err.code;
        log_range_release(&part->reading.range);
    }
}

static void send_reply(struct long_poll *poll) {
    struct fetch *fetch = CONTAINER_OF(poll, struct fetch, poll);
    struct request *req = fetch->req;
    struct fetch_reply reply = fetch_reply_begin(req, fetch->plan.session_id, poll->part_count);
    int64_t size_bytes = 0;
    withdraw_revoked(fetch);
    for (int32_t i = 0; i < poll->part_count; i++) {
        const struct fetch_target *target = &fetch->plan.targets[i];
        struct fetch_response_partition result =
            fetch_reply_result(&reply, target->index, &poll->parts[i]);
        size_bytes += (int64_t)result.records.size;
        request_note_fetched(req, target->topic_name, target->topic_id, result.records.size);
        if (req->version >= FIRST_VERSION_WITH_LEADER_HINTS && result.error_code != NO_ERROR)
            hint_at_leader(req, target, &result, reply.out);
        if (fetch_plan_report(&fetch->plan, target, &result))
            fetch_reply_add(&reply, target->topic_name, target->topic_id, &result);
    }
    rack_traffic_count(req->shard->broker->rack_traffic, READER_CONSUMER, fetch->rack, size_bytes);
    request_charge(req, QUOTA_FETCH, size_bytes);
    request_reply(req, reply.out);
}

static void prepare_parts(struct fetch *fetch, const struct fetch_request *in) {
    struct request *req = fetch->req;
    const struct hosted_topic *topic = NULL;
    struct err topic_err, err;
    bool is_replica = in->replica_id >= 0 || in->replica_state.replica_id >= 0;
    bool is_impostor =
        is_replica && !request_authorize(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE, &err);
    for (int32_t i = 0; i < fetch->plan.target_count; i++) {
        const struct fetch_target *target = &fetch->plan.targets[i];
        struct poll_part *part = &fetch->poll.parts[i];
        if (!is_replica && (i == 0 || !is_same_topic(target - 1, target)))
            topic = find_topic(req, target, &topic_err);
        if (is_impostor)
            part->code = TOPIC_AUTHORIZATION_FAILED;
        else if (is_replica) /* No follower uses a version so old. */
            part->code = NOT_LEADER_OR_FOLLOWER;
        else if (!topic)
            part->code = topic_err.code;
        else if (!(part->partition = hosted_topic_partition(topic, target->index, &err)))
            part->code = err.code;
        part->query = (struct partition_query){
            .leader_epoch = target->leader_epoch,
            .last_fetched_epoch = target->last_fetched_epoch,
            .is_read_committed = in->isolation_level == READ_COMMITTED,
            .may_read_follower = req->version >= FIRST_VERSION_WITH_RACKS,
            .place = fetch->place.rack ? &fetch->place : NULL,
            .log = {.offset = target->offset, .max_bytes = target->max_bytes},
        };
    }
}

static void hurry(void *poll, bool may_hear) {
    (void)may_hear;
    long_poll_hurry(poll);
}

static void refuse(struct request *req, enum kafka_code code) {
    struct fetch_response *out = fetch_response_new(req->arena);
    out->error_code = (int16_t)code;
    request_reply(req, out);
}

static void serve_consumer(struct request *req, const struct fetch_request *in) {
    struct shard *shard = req->shard;
    struct fetch *fetch = ARENA_NEW(req->arena, struct fetch);
    struct err err;
    if (!fetch_sessions_plan(shard->broker->fetch_sessions, in, req->version,
                             loop_now_ms(shard->loop), &shard->rng, req->arena, &fetch->plan,
                             &err)) {
        refuse(req, err.code);
        return;
    }
    const struct view *view = request_hold_view(req);
    bool is_over_quota = request_charge(req, QUOTA_FETCH, 0);
    int32_t max_bytes =
        is_over_quota ? 0 : fetch_limit_bytes(view, request_limit_fetch(req, in->max_bytes));
    fetch->req = req;
    fetch->view = view;
    fetch->rack = in->rack_id;
    if (view->config->replica_selector_class && in->rack_id[0])
        fetch->place = (struct consumer_place){&view->image, in->rack_id, req->listener->name};
    fetch->poll = (struct long_poll){
        .shard = shard,
        .parts = ARENA_ARRAY(req->arena, struct poll_part, fetch->plan.target_count),
        .part_count = fetch->plan.target_count,
        .min_bytes = MIN(in->min_bytes, max_bytes),
        .max_bytes = max_bytes,
        .max_wait_ms = in->max_wait_ms,
        .withholds_records = is_over_quota,
        .done = send_reply,
    };
    prepare_parts(fetch, in);
    req->hurry = hurry;
    req->hurry_context = &fetch->poll;
    long_poll_start(&fetch->poll);
}

void handle_fetch(struct request *req, const struct fetch_request *in) {
    req->is_exempt = in->replica_state.replica_id >= 0 &&
                     request_is_allowed(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE);
    if (req->is_exempt)
        replication_serve_fetch(req, in);
    else
        serve_consumer(req, in);
}
