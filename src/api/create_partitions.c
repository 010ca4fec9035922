#include "schema/create_partitions.h"

#include "api/assignment.h"
#include "api/handlers.h"
#include "base/repeats.h"
#include "controller/topics.h"
#include "server/limits/throttling.h"

enum { FIRST_VERSION_WITH_QUOTA_ERROR = 3 };

static bool read_assignment(struct controller_call *call,
                            const struct create_partitions_request_topic *in,
                            struct placement *placement, struct err *err) {
    placement->partition_count = in->assignment_count;
    for (int32_t i = 0; i < in->assignment_count; i++)
        if (!assignment_set(placement, i, in->assignments[i].broker_ids,
                            in->assignments[i].broker_id_count, call, err))
            return false;
    return true;
}

/* `added_count` runs over the request. */
static bool grow(struct controller_call *call, const struct create_partitions_request_topic *in,
                 int64_t *added_count, int32_t *throttle_time_ms, struct err *err) {
    struct placement_spec wanted;
    struct placement placement = {0};
    if (!controller_call_authorize(call, ACL_ALTER, TOPIC_RESOURCE(in->name), err) ||
        !controller_plan_partitions(call->controller, in->name, in->count, &wanted, err) ||
        !controller_check_request_size(*added_count + wanted.partition_count, err))
        return false;
    *added_count += wanted.partition_count;
    const struct properties *settings =
        &image_find_topic(&call->controller->image, in->name)->settings;
    return (in->assignment_count >= 0
                ? read_assignment(call, in, &placement, err)
                : controller_call_place(call, in->name, settings, &wanted, &placement, err)) &&
           controller_create_partitions(call->controller, in->name, in->count, &placement,
                                        &call->step, err) &&
           controller_call_charge(call, wanted.partition_count,
                                  call->version >= FIRST_VERSION_WITH_QUOTA_ERROR, throttle_time_ms,
                                  err);
}

bool create_partitions_needs_placer(const void *in) {
    const struct create_partitions_request *request = in;
    for (int32_t i = 0; i < request->topic_count; i++)
        if (request->topics[i].assignment_count < 0)
            return true;
    return false;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct create_partitions_request_topic *)a)->name,
                  ((const struct create_partitions_request_topic *)b)->name);
}

struct create_partitions_response *
decide_create_partitions(struct controller_call *call, const struct create_partitions_request *in) {
    struct arena *arena = &call->arena;
    struct create_partitions_response *out = create_partitions_response_new(arena);
    out->results = create_partitions_response_result_new(arena, in->topic_count);
    const enum repeat *repeats = FIND_REPEATS(arena, in->topics, in->topic_count, compare_names);
    int64_t added_count = 0;
    for (int32_t i = 0; i < in->topic_count; i++) {
        if (repeats[i] == LATER_OF_SEVERAL)
            continue;
        struct create_partitions_response_result *result = &out->results[out->result_count++];
        result->name = in->topics[i].name;
        struct err err;
        bool ok = repeats[i] == NOT_REPEATED
                      ? grow(call, &in->topics[i], &added_count, &out->throttle_time_ms, &err)
                      : fail(&err, INVALID_REQUEST, "the request names this topic more than once");
        controller_call_settle(call, ok && !in->validate_only);
        if (!ok) {
            result->error_code = (int16_t)err.code;
            result->error_message = arena_text(arena, err.message);
        }
    }
    return out;
}
