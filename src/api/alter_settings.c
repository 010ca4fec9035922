#include "api/alter_settings.h"

#include "base/repeats.h"

static int compare_resources(const void *left, const void *right) {
    const struct settings_request *a = left, *b = right;
    return a->resource_type != b->resource_type ? COMPARE(a->resource_type, b->resource_type)
                                                : strcmp(a->resource_name, b->resource_name);
}

static bool alter(struct controller_call *call, const struct settings_request *request,
                  enum repeat repeat, struct err *err) {
    if (repeat != NOT_REPEATED)
        return fail(err, INVALID_REQUEST, "the request names this resource more than once");
    struct resource resource =
        request->resource_type == CONFIG_RESOURCE_TOPIC   ? TOPIC_RESOURCE(request->resource_name)
        : request->resource_type == CONFIG_RESOURCE_GROUP ? GROUP_RESOURCE(request->resource_name)
                                                          : CLUSTER_RESOURCE;
    return controller_call_authorize(call, ACL_ALTER_CONFIGS, resource, err) &&
           controller_alter_settings(call->controller, request, &call->step, err);
}

struct alter_result *alter_settings(struct controller_call *call,
                                    const struct settings_request *requests, int32_t count,
                                    bool validate_only) {
    struct alter_result *results = ARENA_ARRAY(&call->arena, struct alter_result, count);
    const enum repeat *repeats = FIND_REPEATS(&call->arena, requests, count, compare_resources);
    for (int32_t i = 0; i < count; i++) {
        struct settings_request request = requests[i];
        request.validates_only = validate_only;
        struct err err;
        if (!alter(call, &request, repeats[i], &err))
            results[i] = (struct alter_result){err.code, arena_text(&call->arena, err.message)};
        controller_call_settle(call, true);
    }
    return results;
}
