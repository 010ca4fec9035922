#include "schema/incremental_alter_configs.h"

#include "api/alter_settings.h"
#include "api/handlers.h"
#include "api/loggers.h"
#include "server/dispatch.h"

static struct settings_request
request_of(const struct incremental_alter_configs_request_resource *in, struct arena *arena) {
    struct setting_change *changes = ARENA_ARRAY(arena, struct setting_change, in->config_count);
    for (int32_t i = 0; i < in->config_count; i++) {
        const struct incremental_alter_configs_request_config *config = &in->configs[i];
        changes[i] = (struct setting_change){config->config_operation, config->name, config->value};
    }
    return (struct settings_request){in->resource_type, in->resource_name, .starts_afresh = false,
                                     changes, in->config_count};
}

static struct settings_request *requests_of(const struct incremental_alter_configs_request *in,
                                            struct arena *arena) {
    struct settings_request *requests =
        ARENA_ARRAY(arena, struct settings_request, in->resource_count);
    for (int32_t i = 0; i < in->resource_count; i++)
        requests[i] = request_of(&in->resources[i], arena);
    return requests;
}

static void *response_of(const void *request, const struct alter_result *results,
                         struct arena *arena) {
    const struct incremental_alter_configs_request *in = request;
    struct incremental_alter_configs_response *out = incremental_alter_configs_response_new(arena);
    out->responses = incremental_alter_configs_response_resource_new(arena, in->resource_count);
    out->response_count = in->resource_count;
    for (int32_t i = 0; i < in->resource_count; i++)
        out->responses[i] = (struct incremental_alter_configs_response_resource){
            (int16_t)results[i].code, results[i].message, in->resources[i].resource_type,
            in->resources[i].resource_name};
    return out;
}

static void alter_loggers_and_reply(struct request *req, void *response, void *request) {
    const struct incremental_alter_configs_request *in = request;
    struct incremental_alter_configs_response *out = response;
    for (int32_t i = 0; i < MIN(in->resource_count, out->response_count); i++) {
        if (in->resources[i].resource_type != CONFIG_RESOURCE_BROKER_LOGGER)
            continue;
        struct settings_request wanted = request_of(&in->resources[i], req->arena);
        wanted.validates_only = in->validate_only;
        struct err err;
        bool ok = loggers_alter(req, &wanted, &err);
        out->responses[i].error_code = (int16_t)(ok ? NO_ERROR : err.code);
        out->responses[i].error_message = ok ? NULL : arena_text(req->arena, err.message);
    }
    request_reply(req, out);
}

/* Loggers need no controller, so their levels can be changed while there is none. If the request
 * has more, the controller answers all of it, and its refusals of the loggers are replaced. */
static void relay(struct request *req, const void *request) {
    const struct incremental_alter_configs_request *in = request;
    bool needs_controller = false;
    for (int32_t i = 0; i < in->resource_count; i++)
        needs_controller |= in->resources[i].resource_type != CONFIG_RESOURCE_BROKER_LOGGER;
    if (needs_controller) {
        request_ask_controller(req, req->principal, req->api, req->version, in,
                               request_view(req)->config->request_timeout_ms,
                               alter_loggers_and_reply, (void *)in);
        return;
    }
    struct alter_result *results = ARENA_ARRAY(req->arena, struct alter_result, in->resource_count);
    alter_loggers_and_reply(req, response_of(in, results, req->arena), (void *)in);
}

void screen_incremental_alter_configs(struct request *req, const void *request) {
    const struct incremental_alter_configs_request *in = request;
    screen_settings(req, in, requests_of(in, req->arena), in->resource_count, response_of, relay);
}

struct incremental_alter_configs_response *
decide_incremental_alter_configs(struct controller_call *call,
                                 const struct incremental_alter_configs_request *in) {
    return response_of(
        in,
        alter_settings(call, requests_of(in, &call->arena), in->resource_count, in->validate_only),
        &call->arena);
}
