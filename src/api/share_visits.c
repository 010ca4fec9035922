#include "api/share_visits.h"

#include "api/auto_create.h"
#include "api/leader_hint.h"
#include "metadata/topic_name.h"
#include "server/fetch_reply.h"
#include "server/limits/throttling.h"
#include "server/monitor/tally.h"
#include "server/rack_traffic.h"

enum { BATCH_OPTIMIZED = 0, RECORD_LIMIT = 1 };

struct share_request {
    struct visit visit;
    void (*reply)(struct request *req, const struct share_fetch_response *out);
};

static bool has_acknowledgements(const struct share_fetch_request *in) {
    for (int32_t t = 0; t < in->topic_count; t++)
        for (int32_t p = 0; p < in->topics[t].partition_count; p++)
            if (in->topics[t].partitions[p].acknowledgement_batch_count > 0)
                return true;
    return false;
}

static bool check(const struct request *req, const struct share_fetch_request *in, bool is_fetch,
                  struct err *err) {
    if (!in->group_id || !in->group_id[0])
        return fail(err, INVALID_REQUEST, "the request names no group");
    if (!request_authorize(req, ACL_READ, GROUP_RESOURCE(in->group_id), err))
        return false;
    if (!in->member_id || !in->member_id[0])
        return fail(err, INVALID_REQUEST, "the request names no member");
    if (in->share_session_epoch == OPENING_EPOCH && !is_fetch)
        return fail(err, INVALID_SHARE_SESSION_EPOCH, "only a fetch can open a session");
    if (in->share_session_epoch == OPENING_EPOCH && has_acknowledgements(in))
        return fail(err, INVALID_REQUEST, "a fetch that opens a session cannot acknowledge");
    if (in->share_acquire_mode != BATCH_OPTIMIZED && in->share_acquire_mode != RECORD_LIMIT)
        return fail(err, INVALID_REQUEST, "the acquire mode is %d; expected 0 or 1",
                    in->share_acquire_mode);
    return !in->is_renew_ack ||
           (in->max_bytes | in->min_bytes | in->max_records | in->max_wait_ms) == 0 ||
           fail(err, INVALID_REQUEST,
                "a fetch that renews locks must ask for no bytes, records or wait");
}

static struct visit_part
part_of(struct uuid topic_id, const struct share_fetch_request_partition *in, struct arena *arena) {
    struct acknowledgement *acks =
        ARENA_ARRAY(arena, struct acknowledgement, in->acknowledgement_batch_count);
    for (int32_t i = 0; i < in->acknowledgement_batch_count; i++) {
        const struct share_fetch_request_batch *batch = &in->acknowledgement_batches[i];
        acks[i] = (struct acknowledgement){{batch->first_offset, batch->last_offset},
                                           batch->acknowledge_types,
                                           batch->acknowledge_type_count};
    }
    return (struct visit_part){
        {topic_id, in->partition_index}, acks, in->acknowledgement_batch_count, .is_named = true};
}

static int compare_parts(const void *left, const void *right) {
    const struct visit_part *a = left, *b = right;
    return partition_key_compare(a->key, b->key);
}

static bool list_partitions(struct visit *visit, const struct share_fetch_request *in,
                            struct err *err) {
    struct arena *arena = visit->req->arena;
    int64_t count = 0, forgotten_count = 0;
    for (int32_t t = 0; t < in->topic_count; t++)
        count += in->topics[t].partition_count;
    for (int32_t t = 0; t < in->forgotten_topics_data_count; t++)
        forgotten_count += in->forgotten_topics_data[t].partition_count;
    if (count > MAX_SESSION_PARTITIONS)
        return fail(err, INVALID_REQUEST, "a request may name at most %d partitions",
                    MAX_SESSION_PARTITIONS);
    visit->parts = ARENA_ARRAY(arena, struct visit_part, count);
    for (int32_t t = 0; t < in->topic_count; t++)
        for (int32_t p = 0; p < in->topics[t].partition_count; p++)
            visit->parts[visit->part_count++] =
                part_of(in->topics[t].topic_id, &in->topics[t].partitions[p], arena);
    array_sort(visit->parts, (size_t)count, sizeof(*visit->parts), compare_parts);
    for (int32_t i = 1; i < visit->part_count; i++)
        if (compare_parts(&visit->parts[i - 1], &visit->parts[i]) == 0)
            return fail(err, INVALID_REQUEST, "the request names a partition more than once");
    visit->forgotten = ARENA_ARRAY(arena, struct partition_key, forgotten_count);
    for (int32_t t = 0; t < in->forgotten_topics_data_count; t++) {
        const struct share_fetch_request_forgotten_topic *topic = &in->forgotten_topics_data[t];
        for (int32_t p = 0; p < topic->partition_count; p++)
            visit->forgotten[visit->forgotten_count++] =
                (struct partition_key){topic->topic_id, topic->partitions[p]};
    }
    return true;
}

static void hint_at_leader(struct request *req, const struct visit_part *part,
                           struct share_fetch_response_partition *result,
                           struct share_fetch_response *out) {
    struct leader_hint hint;
    if (!request_find_leader_hint(req, part->code != NO_ERROR ? part->code : part->ack_code,
                                  part->key.topic_id, part->key.index, &hint))
        return;
    result->current_leader =
        (struct share_fetch_response_leader){hint.leader_id, hint.leader_epoch};
    for (int32_t i = 0; i < out->node_endpoint_count; i++)
        if (out->node_endpoints[i].node_id == hint.leader_id)
            return;
    if (!out->node_endpoints)
        out->node_endpoints = share_fetch_response_node_endpoint_new(
            req->arena, (int32_t)request_view(req)->image.brokers.count);
    out->node_endpoints[out->node_endpoint_count++] = (struct share_fetch_response_node_endpoint){
        hint.leader_id, hint.host, hint.port, hint.rack};
}

static struct share_fetch_response_partition result_of(const struct visit_part *part,
                                                       struct arena *arena) {
    struct share_fetch_response_partition result = {
        .partition_index = part->key.index,
        .error_code = (int16_t)part->code,
        .error_message = part->message,
        .acknowledge_error_code = (int16_t)part->ack_code,
        .acknowledge_error_message = part->ack_message,
        .current_leader = {-1, -1},
        .records = part->records,
        .acquired_records = share_fetch_response_acquired_new(arena, part->acquired_count),
        .acquired_record_count = part->acquired_count,
    };
    for (int32_t i = 0; i < part->acquired_count; i++) {
        const struct run *run = &part->acquired[i];
        result.acquired_records[i] = (struct share_fetch_response_acquired){
            run->span.first, run->span.last, run->delivery_count};
    }
    return result;
}

/* Of a session's other partitions, only those with news are mentioned. */
static void add_results(struct visit *visit, struct share_fetch_response *out) {
    struct request *req = visit->req;
    int32_t count = 0;
    for (int32_t i = 0; i < visit->part_count; i++)
        if (visit->parts[i].is_named || visit->parts[i].code != NO_ERROR ||
            visit->parts[i].acquired_count > 0)
            visit->parts[count++] = visit->parts[i];
    array_sort(visit->parts, (size_t)count, sizeof(*visit->parts), compare_parts);
    struct share_fetch_response_partition *results =
        share_fetch_response_partition_new(req->arena, count);
    out->responses = share_fetch_response_topic_new(req->arena, count);
    int64_t size_bytes = 0;
    for (int32_t i = 0; i < count; i++) {
        const struct visit_part *part = &visit->parts[i];
        if (i == 0 || !uuid_equal(part[-1].key.topic_id, part->key.topic_id))
            out->responses[out->response_count++] =
                (struct share_fetch_response_topic){part->key.topic_id, &results[i]};
        out->responses[out->response_count - 1].partition_count++;
        results[i] = result_of(part, req->arena);
        hint_at_leader(req, part, &results[i], out);
        size_bytes += (int64_t)part->records.size;
        request_note_fetched(req, NULL, part->key.topic_id, part->records.size);
    }
    rack_traffic_count(req->shard->broker->rack_traffic, READER_CONSUMER, NULL, size_bytes);
    if (visit->is_fetch)
        request_charge(req, QUOTA_FETCH, size_bytes);
}

static void answer(struct visit *visit) {
    struct share_fetch_response *out = share_fetch_response_new(visit->req->arena);
    out->error_code = (int16_t)visit->err.code;
    out->acquisition_lock_timeout_ms = visit->lock_ms;
    if (visit->err.code != NO_ERROR)
        out->error_message = visit->err.message;
    else
        add_results(visit, out);
    CONTAINER_OF(visit, struct share_request, visit)->reply(visit->req, out);
}

static void start(struct request *req, void *visit) {
    (void)req;
    visit_start(visit);
}

void share_visit(struct request *req, const struct share_fetch_request *in, bool is_fetch,
                 void (*reply)(struct request *req, const struct share_fetch_response *out)) {
    struct share_request *request = ARENA_NEW(req->arena, struct share_request);
    struct visit *visit = &request->visit;
    int32_t max_bytes = fetch_limit_bytes(request_view(req), in->max_bytes);
    request->reply = reply;
    *visit = (struct visit){
        .req = req,
        .group_id = in->group_id,
        .member_id = in->member_id,
        .epoch = in->share_session_epoch,
        .is_fetch = is_fetch,
        .renews = in->is_renew_ack,
        .max_wait_ms = in->max_wait_ms,
        .min_bytes = MIN(MAX(in->min_bytes, 1), MAX(max_bytes, 1)),
        .max_bytes = max_bytes,
        .max_records = in->max_records,
        .is_exact = in->share_acquire_mode == RECORD_LIMIT,
        .done = answer,
    };
    if (!check(req, in, is_fetch, &visit->err) || !list_partitions(visit, in, &visit->err)) {
        answer(visit);
        return;
    }
    visit_prepare(visit);
    auto_create_if_missing(req, SHARE_STATE_TOPIC, start, visit);
}
