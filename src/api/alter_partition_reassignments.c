#include "schema/alter_partition_reassignments.h"

#include "api/handlers.h"
#include "controller/reassignments.h"
#include "controller/topics.h"
#include "server/controller_call.h"

static bool alter(struct controller_call *call, const char *name,
                  const struct alter_partition_reassignments_request_partition *in,
                  bool may_change_count, struct err *err) {
    const struct controller *controller = call->controller;
    const struct topic_state *topic;
    const struct partition_state *partition;
    if (!controller_find_partition(controller, name, in->partition_index, &topic, &partition, err))
        return false;
    if (in->replica_count < 0)
        return controller_cancel_reassignment(controller, topic, partition, &call->step, err);
    return controller_reassign(controller, topic, partition, in->replicas, in->replica_count,
                               may_change_count, &call->step, err);
}

struct alter_partition_reassignments_response *
decide_alter_partition_reassignments(struct controller_call *call,
                                     const struct alter_partition_reassignments_request *in) {
    struct arena *arena = &call->arena;
    struct alter_partition_reassignments_response *out =
        alter_partition_reassignments_response_new(arena);
    out->error_message = NULL;
    out->allow_replication_factor_change = in->allow_replication_factor_change;
    struct err err;
    bool is_allowed = controller_call_authorize(call, ACL_ALTER, CLUSTER_RESOURCE, &err);
    if (!is_allowed) {
        out->error_code = (int16_t)err.code;
        out->error_message = arena_text(arena, err.message);
    }
    out->responses = alter_partition_reassignments_response_topic_new(arena, in->topic_count);
    out->response_count = in->topic_count;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct alter_partition_reassignments_request_topic *topic = &in->topics[i];
        struct alter_partition_reassignments_response_partition *results =
            alter_partition_reassignments_response_partition_new(arena, topic->partition_count);
        out->responses[i] = (struct alter_partition_reassignments_response_topic){
            .name = topic->name, .partitions = results, .partition_count = topic->partition_count};
        for (int32_t j = 0; j < topic->partition_count; j++) {
            results[j].partition_index = topic->partitions[j].partition_index;
            results[j].error_message = NULL;
            if (!is_allowed || !alter(call, topic->name, &topic->partitions[j],
                                      in->allow_replication_factor_change, &err)) {
                results[j].error_code = (int16_t)err.code;
                results[j].error_message = arena_text(arena, err.message);
            }
            controller_call_settle(call, true);
        }
    }
    return out;
}
