#include "schema/alter_configs.h"

#include "api/alter_settings.h"
#include "api/handlers.h"
#include "server/dispatch.h"

static struct settings_request request_of(const struct alter_configs_request_resource *in,
                                          struct arena *arena) {
    struct setting_change *changes = ARENA_ARRAY(arena, struct setting_change, in->config_count);
    for (int32_t i = 0; i < in->config_count; i++) {
        const struct alter_configs_request_config *config = &in->configs[i];
        changes[i] = (struct setting_change){CONFIG_SET, config->name, config->value};
    }
    return (struct settings_request){in->resource_type, in->resource_name, .starts_afresh = true,
                                     changes, in->config_count};
}

static struct settings_request *requests_of(const struct alter_configs_request *in,
                                            struct arena *arena) {
    struct settings_request *requests =
        ARENA_ARRAY(arena, struct settings_request, in->resource_count);
    for (int32_t i = 0; i < in->resource_count; i++)
        requests[i] = request_of(&in->resources[i], arena);
    return requests;
}

static void *response_of(const void *request, const struct alter_result *results,
                         struct arena *arena) {
    const struct alter_configs_request *in = request;
    struct alter_configs_response *out = alter_configs_response_new(arena);
    out->responses = alter_configs_response_resource_new(arena, in->resource_count);
    out->response_count = in->resource_count;
    for (int32_t i = 0; i < in->resource_count; i++)
        out->responses[i] = (struct alter_configs_response_resource){
            (int16_t)results[i].code, results[i].message, in->resources[i].resource_type,
            in->resources[i].resource_name};
    return out;
}

void screen_alter_configs(struct request *req, const void *request) {
    const struct alter_configs_request *in = request;
    screen_settings(req, in, requests_of(in, req->arena), in->resource_count, response_of,
                    request_relay);
}

struct alter_configs_response *decide_alter_configs(struct controller_call *call,
                                                    const struct alter_configs_request *in) {
    return response_of(
        in,
        alter_settings(call, requests_of(in, &call->arena), in->resource_count, in->validate_only),
        &call->arena);
}
