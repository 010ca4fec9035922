#include "schema/create_topics.h"

#include "api/assignment.h"
#include "api/handlers.h"
#include "base/repeats.h"
#include "config/alter.h"
#include "config/describe.h"
#include "controller/topics.h"
#include "server/limits/throttling.h"

enum { FIRST_VERSION_WITH_SETTINGS = 5, FIRST_VERSION_WITH_QUOTA_ERROR = 6 };

static bool read_settings(const struct create_topics_request_topic *in, struct properties *settings,
                          struct err *err) {
    for (int32_t i = 0; i < in->config_count; i++) {
        const struct create_topics_request_config *config = &in->configs[i];
        if (!config->value)
            return fail(err, INVALID_CONFIG, "'%s' has a null value", config->name);
        if (!settings_apply(settings, SCOPE_TOPIC, CONFIG_SET, config->name, config->value, err))
            return false;
    }
    return true;
}

static bool read_assignment(struct controller_call *call,
                            const struct create_topics_request_topic *in, struct topic_spec *spec,
                            struct placement *placement, struct err *err) {
    if (in->num_partitions != -1 || in->replication_factor != -1)
        return fail(err, INVALID_REQUEST,
                    "with an assignment, the number of partitions and the replication factor must "
                    "both be -1");
    placement->partition_count = in->assignment_count;
    bool *is_seen = ARENA_ARRAY(&call->arena, bool, in->assignment_count);
    for (int32_t i = 0; i < in->assignment_count; i++) {
        const struct create_topics_request_assignment *assignment = &in->assignments[i];
        int32_t index = assignment->partition_index;
        if (index < 0 || index >= in->assignment_count || is_seen[index])
            return fail(err, INVALID_REPLICA_ASSIGNMENT,
                        "the assignment has partition %d, but must have each of 0 to %d once",
                        index, in->assignment_count - 1);
        is_seen[index] = true;
        if (!assignment_set(placement, index, assignment->broker_ids, assignment->broker_id_count,
                            call, err))
            return false;
    }
    spec->partition_count = placement->partition_count;
    spec->replication_factor = placement->replica_count;
    return true;
}

static void describe_created(struct controller_call *call, const struct topic_spec *spec,
                             const struct placement *placement,
                             struct create_topics_response_topic *out) {
    if (!controller_call_is_allowed(call, ACL_DESCRIBE_CONFIGS, TOPIC_RESOURCE(spec->name))) {
        out->topic_config_error_code = TOPIC_AUTHORIZATION_FAILED;
        return;
    }
    out->num_partitions = placement->partition_count;
    out->replication_factor = (int16_t)placement->replica_count;
    struct described_settings settings =
        settings_describe_topic(call->controller->config, spec->settings, &call->arena);
    out->configs = create_topics_response_config_new(&call->arena, settings.count);
    out->config_count = settings.count;
    for (int32_t i = 0; i < settings.count; i++) {
        const struct described_setting *setting = &settings.items[i];
        out->configs[i] = (struct create_topics_response_config){
            setting->name, setting->value, setting->is_read_only, (int8_t)setting->source,
            setting->is_sensitive};
    }
}

static bool may_create(const struct controller_call *call, const char *name, struct err *err) {
    return controller_call_is_allowed(call, ACL_CREATE, CLUSTER_RESOURCE) ||
           controller_call_authorize(call, ACL_CREATE, TOPIC_RESOURCE(name), err);
}

static bool create(struct controller_call *call, const struct create_topics_request_topic *in,
                   bool validate_only, struct create_topics_response_topic *out,
                   int32_t *throttle_time_ms, struct err *err) {
    struct properties settings = {0};
    struct topic_spec spec = {in->name, in->num_partitions, in->replication_factor, &settings};
    struct placement_spec wanted;
    struct placement placement = {0};
    struct uuid id;
    bool is_assigned = in->assignment_count > 0;
    bool ok = may_create(call, in->name, err) && read_settings(in, &settings, err) &&
              (!is_assigned || read_assignment(call, in, &spec, &placement, err)) &&
              controller_plan_topic(call->controller, &spec, &wanted, err) &&
              (is_assigned ||
               controller_call_place(call, in->name, &settings, &wanted, &placement, err)) &&
              controller_create_topic(call->controller, &spec, &placement, &call->step, &id, err) &&
              controller_call_charge(call, placement.partition_count,
                                     call->version >= FIRST_VERSION_WITH_QUOTA_ERROR,
                                     throttle_time_ms, err);
    controller_call_settle(call, ok && !validate_only);
    if (ok)
        out->topic_id = id;
    if (ok && call->version >= FIRST_VERSION_WITH_SETTINGS)
        describe_created(call, &spec, &placement, out);
    properties_free(&settings);
    return ok;
}

static bool check_size(const struct controller_call *call, const struct create_topics_request *in,
                       struct err *err) {
    int64_t count = 0;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct create_topics_request_topic *topic = &in->topics[i];
        count += topic->assignment_count > 0   ? topic->assignment_count
                 : topic->num_partitions == -1 ? call->controller->config->num_partitions
                                               : MAX(topic->num_partitions, 1);
    }
    return controller_check_request_size(count, err);
}

bool create_topics_needs_placer(const void *in) {
    const struct create_topics_request *request = in;
    for (int32_t i = 0; i < request->topic_count; i++)
        if (request->topics[i].assignment_count <= 0)
            return true;
    return false;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct create_topics_request_topic *)a)->name,
                  ((const struct create_topics_request_topic *)b)->name);
}

struct create_topics_response *decide_create_topics(struct controller_call *call,
                                                    const struct create_topics_request *in) {
    struct arena *arena = &call->arena;
    struct create_topics_response *out = create_topics_response_new(arena);
    out->topics = create_topics_response_topic_new(arena, in->topic_count);
    const enum repeat *repeats = FIND_REPEATS(arena, in->topics, in->topic_count, compare_names);
    struct err err;
    bool is_too_large = !check_size(call, in, &err);
    const char *size_message = is_too_large ? arena_text(arena, err.message) : NULL;
    for (int32_t i = 0; i < in->topic_count; i++) {
        if (repeats[i] == LATER_OF_SEVERAL)
            continue;
        struct create_topics_response_topic *result = &out->topics[out->topic_count++];
        result->name = in->topics[i].name;
        result->error_message = size_message;
        if (is_too_large) {
            result->error_code = POLICY_VIOLATION;
        } else if (repeats[i] == FIRST_OF_SEVERAL) {
            result->error_code = INVALID_REQUEST;
            result->error_message = "the request names this topic more than once";
        } else if (!create(call, &in->topics[i], in->validate_only, result, &out->throttle_time_ms,
                           &err)) {
            result->error_code = (int16_t)err.code;
            result->error_message = arena_text(arena, err.message);
        }
    }
    return out;
}
