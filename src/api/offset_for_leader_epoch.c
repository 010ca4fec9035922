#include "schema/offset_for_leader_epoch.h"

#include "api/handlers.h"
#include "api/topic_lookup.h"

static void find_end(struct request *req, const char *topic_name,
                     const struct offset_for_leader_epoch_request_partition *in,
                     struct offset_for_leader_epoch_response_partition *out) {
    struct err err;
    struct partition *partition =
        request_is_allowed(req, ACL_CLUSTER_ACTION, CLUSTER_RESOURCE)
            ? hosted_topic_partition(view_find_topic(request_view(req), topic_name), in->partition,
                                     &err)
            : request_find_partition(req, ACL_DESCRIBE, topic_name, in->partition, &err);
    struct epoch_end end;
    out->partition = in->partition;
    if (partition &&
        partition_epoch_end(partition, in->current_leader_epoch, in->leader_epoch, &end, &err)) {
        out->leader_epoch = end.leader_epoch;
        out->end_offset = end.end_offset;
    } else {
        out->error_code = (int16_t)err.code;
    }
}

void handle_offset_for_leader_epoch(struct request *req,
                                    const struct offset_for_leader_epoch_request *in) {
    struct offset_for_leader_epoch_response *out = offset_for_leader_epoch_response_new(req->arena);
    out->topics = offset_for_leader_epoch_response_topic_new(req->arena, in->topic_count);
    out->topic_count = in->topic_count;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct offset_for_leader_epoch_request_topic *topic = &in->topics[i];
        out->topics[i] = (struct offset_for_leader_epoch_response_topic){
            topic->topic,
            offset_for_leader_epoch_response_partition_new(req->arena, topic->partition_count),
            topic->partition_count};
        for (int32_t j = 0; j < topic->partition_count; j++)
            find_end(req, topic->topic, &topic->partitions[j], &out->topics[i].partitions[j]);
    }
    request_reply(req, out);
}
