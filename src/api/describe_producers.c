#include "schema/describe_producers.h"

#include "api/handlers.h"
#include "api/topic_lookup.h"
#include "metadata/topic_name.h"

static bool describe(struct request *req, const char *topic_name,
                     struct describe_producers_response_partition *out, struct err *err) {
    struct partition *partition;
    struct producer_summary *producers;
    int32_t count;
    if (!topic_name_check(topic_name, err) ||
        !(partition =
              request_find_partition(req, ACL_READ, topic_name, out->partition_index, err)) ||
        !partition_list_producers(partition, req->arena, &producers, &count, err))
        return false;
    out->active_producers = describe_producers_response_active_producer_new(req->arena, count);
    out->active_producer_count = count;
    for (int32_t i = 0; i < count; i++)
        out->active_producers[i] = (struct describe_producers_response_active_producer){
            .producer_id = producers[i].producer_id,
            .producer_epoch = producers[i].producer_epoch,
            .last_sequence = producers[i].last_sequence,
            .last_timestamp = producers[i].last_timestamp,
            .coordinator_epoch = producers[i].coordinator_epoch,
            .current_txn_start_offset = producers[i].transaction_start_offset,
        };
    return true;
}

void handle_describe_producers(struct request *req, const struct describe_producers_request *in) {
    struct describe_producers_response *out = describe_producers_response_new(req->arena);
    out->topics = describe_producers_response_topic_new(req->arena, in->topic_count);
    out->topic_count = in->topic_count;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct describe_producers_request_topic *topic = &in->topics[i];
        out->topics[i] = (struct describe_producers_response_topic){
            topic->name,
            describe_producers_response_partition_new(req->arena, topic->partition_index_count),
            topic->partition_index_count};
        for (int32_t j = 0; j < topic->partition_index_count; j++) {
            struct describe_producers_response_partition *result = &out->topics[i].partitions[j];
            struct err err;
            result->partition_index = topic->partition_indexes[j];
            if (request_end_if_too_large(req))
                return;
            if (!describe(req, topic->name, result, &err)) {
                result->error_code = (int16_t)err.code;
                result->error_message = arena_text(req->arena, err.message);
            }
        }
    }
    request_reply(req, out);
}
