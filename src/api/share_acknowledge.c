/* It is served as a ShareFetch of nothing. */
#include "schema/share_acknowledge.h"
#include "api/handlers.h"
#include "api/share_visits.h"

static struct share_acknowledge_response_topic
topic_answer(const struct share_fetch_response_topic *from, struct arena *arena) {
    struct share_acknowledge_response_topic topic = {
        from->topic_id, share_acknowledge_response_partition_new(arena, from->partition_count),
        from->partition_count};
    for (int32_t i = 0; i < from->partition_count; i++) {
        const struct share_fetch_response_partition *result = &from->partitions[i];
        topic.partitions[i] = (struct share_acknowledge_response_partition){
            result->partition_index,
            result->acknowledge_error_code,
            result->acknowledge_error_message,
            {result->current_leader.leader_id, result->current_leader.leader_epoch}};
    }
    return topic;
}

static void reply(struct request *req, const struct share_fetch_response *from) {
    struct share_acknowledge_response *out = share_acknowledge_response_new(req->arena);
    out->error_code = from->error_code;
    out->error_message = from->error_message;
    out->acquisition_lock_timeout_ms = from->acquisition_lock_timeout_ms;
    out->response_count = from->response_count;
    out->responses = share_acknowledge_response_topic_new(req->arena, from->response_count);
    for (int32_t i = 0; i < from->response_count; i++)
        out->responses[i] = topic_answer(&from->responses[i], req->arena);
    out->node_endpoint_count = from->node_endpoint_count;
    out->node_endpoints =
        share_acknowledge_response_node_endpoint_new(req->arena, from->node_endpoint_count);
    for (int32_t i = 0; i < from->node_endpoint_count; i++) {
        const struct share_fetch_response_node_endpoint *node = &from->node_endpoints[i];
        out->node_endpoints[i] = (struct share_acknowledge_response_node_endpoint){
            node->node_id, node->host, node->port, node->rack};
    }
    request_reply(req, out);
}

static struct share_fetch_request_partition
partition_to_fetch(const struct share_acknowledge_request_partition *from, struct arena *arena) {
    int32_t count = from->acknowledgement_batch_count;
    struct share_fetch_request_batch *batches = share_fetch_request_batch_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        const struct share_acknowledge_request_batch *batch = &from->acknowledgement_batches[i];
        batches[i] = (struct share_fetch_request_batch){batch->first_offset, batch->last_offset,
                                                        batch->acknowledge_types,
                                                        batch->acknowledge_type_count};
    }
    return (struct share_fetch_request_partition){from->partition_index, batches, count};
}

void handle_share_acknowledge(struct request *req, const struct share_acknowledge_request *in) {
    struct share_fetch_request fetch = {
        .group_id = in->group_id,
        .member_id = in->member_id,
        .share_session_epoch = in->share_session_epoch,
        .is_renew_ack = in->is_renew_ack,
        .topics = share_fetch_request_topic_new(req->arena, in->topic_count),
        .topic_count = in->topic_count,
    };
    for (int32_t t = 0; t < in->topic_count; t++) {
        const struct share_acknowledge_request_topic *topic = &in->topics[t];
        fetch.topics[t] = (struct share_fetch_request_topic){
            topic->topic_id, share_fetch_request_partition_new(req->arena, topic->partition_count),
            topic->partition_count};
        for (int32_t p = 0; p < topic->partition_count; p++)
            fetch.topics[t].partitions[p] = partition_to_fetch(&topic->partitions[p], req->arena);
    }
    share_visit(req, &fetch, false, reply);
}
