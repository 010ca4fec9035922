/* The routes under /admin/loggers. */
#include "base/logger.h"
#include "connect/rest/call.h"

static json_t *level_json(const struct log_level *level) {
    int64_t modified_ms = level->modified_ms;
    return json_pack("{ss so}", "level", logger_level_name(ROOT_LOGGER), "last_modified",
                     modified_ms ? json_integer(modified_ms) : json_null());
}

static bool check_logger(struct rest_call *call) {
    return log_level_knows_logger(call->name) ||
           refuse(call, 404, "Logger %s not found. This worker has one, root.", call->name);
}

void rest_list_loggers(struct rest_call *call) {
    reply_take(call, 200,
               json_pack("{so}", logger_name(ROOT_LOGGER), level_json(call->subjects->log_level)));
}

void rest_get_logger(struct rest_call *call) {
    if (check_logger(call))
        reply_take(call, 200, level_json(call->subjects->log_level));
}

void rest_put_logger(struct rest_call *call) {
    const char *given = json_scalar_text(json_object_get(call->body, "level"), &call->arena);
    const char *level = given ? logger_spell_level(given) : NULL;
    if (!(given || refuse(call, 400, "Desired 'level' parameter was not specified in request.")) ||
        !(level || refuse(call, 404, "invalid log level '%s'.", given)) || !check_logger(call))
        return;
    struct err err;
    if (!call_has_parameter(call, "scope", "cluster"))
        reply_take(call, 200,
                   log_level_set(call->subjects->log_level, level)
                       ? json_pack("[s]", logger_name(ROOT_LOGGER))
                       : json_array());
    else if (config_store_set_log_level(call->services->configs, logger_name(ROOT_LOGGER), level,
                                        call->patience, &err) ||
             refuse_for(call, &err))
        reply_take(call, 204, NULL);
}
