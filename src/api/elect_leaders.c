#include "schema/elect_leaders.h"

#include "api/handlers.h"
#include "controller/elections.h"
#include "controller/topics.h"
#include "server/controller_call.h"

enum { PREFERRED_ELECTION, UNCLEAN_ELECTION };

static bool elect(struct controller_call *call, const struct elect_leaders_request *in,
                  const char *name, int32_t index, struct err *err) {
    const struct topic_state *topic;
    const struct partition_state *partition;
    enum election election =
        in->election_type == UNCLEAN_ELECTION ? ELECT_UNCLEAN : ELECT_PREFERRED;
    bool ok =
        controller_find_partition(call->controller, name, index, &topic, &partition, err) &&
        controller_elect_leader(call->controller, topic, partition, election, &call->step, err);
    controller_call_settle(call, true);
    return ok;
}

static void add_result(struct controller_call *call, struct elect_leaders_response_topic *out,
                       int32_t index, const struct err *failure) {
    out->partition_result[out->partition_result_count++] =
        (struct elect_leaders_response_partition){
            index, (int16_t)(failure ? failure->code : NO_ERROR),
            failure ? arena_text(&call->arena, failure->message) : NULL};
}

/* As in Kafka, this leaves out the partitions that needed no election. */
static void elect_everywhere(struct controller_call *call, const struct elect_leaders_request *in,
                             struct elect_leaders_response *out) {
    struct tree names = tree_copy(&call->controller->image.topic_names);
    out->replica_election_results =
        elect_leaders_response_topic_new(&call->arena, (int32_t)names.count);
    TREE_EACH(&names, struct topic_name, entry) {
        int32_t count =
            topic_partition_count(image_find_topic_by_id(&call->controller->image, entry->id));
        struct elect_leaders_response_topic *result =
            &out->replica_election_results[out->replica_election_result_count++];
        result->topic = arena_text(&call->arena, entry->name);
        result->partition_result = elect_leaders_response_partition_new(&call->arena, count);
        for (int32_t index = 0; index < count; index++) {
            struct err err;
            if (elect(call, in, entry->name, index, &err))
                add_result(call, result, index, NULL);
            else if (err.code != ELECTION_NOT_NEEDED)
                add_result(call, result, index, &err);
        }
    }
    tree_free(&names);
}

static bool check_request(const struct controller_call *call,
                          const struct elect_leaders_request *in, struct err *err) {
    return controller_call_authorize(call, ACL_ALTER, CLUSTER_RESOURCE, err) &&
           (in->election_type == PREFERRED_ELECTION || in->election_type == UNCLEAN_ELECTION ||
            fail(err, INVALID_REQUEST,
                 "the election type is %d, but must be 0 (preferred) or 1 (unclean)",
                 in->election_type));
}

struct elect_leaders_response *decide_elect_leaders(struct controller_call *call,
                                                    const struct elect_leaders_request *in) {
    struct elect_leaders_response *out = elect_leaders_response_new(&call->arena);
    struct err err;
    bool is_allowed = check_request(call, in, &err);
    if (!is_allowed)
        out->error_code = (int16_t)err.code;
    if (in->topic_partition_count < 0) {
        if (is_allowed)
            elect_everywhere(call, in, out);
        return out;
    }
    out->replica_election_results =
        elect_leaders_response_topic_new(&call->arena, in->topic_partition_count);
    out->replica_election_result_count = in->topic_partition_count;
    for (int32_t i = 0; i < in->topic_partition_count; i++) {
        const struct elect_leaders_request_topic *topic = &in->topic_partitions[i];
        struct elect_leaders_response_topic *result = &out->replica_election_results[i];
        result->topic = topic->topic;
        result->partition_result =
            elect_leaders_response_partition_new(&call->arena, topic->partition_count);
        for (int32_t j = 0; j < topic->partition_count; j++) {
            bool ok = is_allowed && elect(call, in, topic->topic, topic->partitions[j], &err);
            add_result(call, result, topic->partitions[j], ok ? NULL : &err);
        }
    }
    return out;
}
