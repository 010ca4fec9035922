#include "api/loggers.h"

#include "base/logger.h"
#include "base/text.h"
#include "config/alter.h"

static bool check_node(const struct request *req, enum acl_operation operation, const char *name,
                       struct err *err) {
    int32_t id, own_id = req->shard->broker->node_id;
    return request_authorize(req, operation, CLUSTER_RESOURCE, err) &&
           ((text_to_i32(name, &id) && id == own_id) ||
            fail(err, INVALID_REQUEST, "the node named is '%s'; only its own loggers are node %d's",
                 name, own_id));
}

bool loggers_describe(struct request *req, const char *node_name, struct described_settings *found,
                      struct err *err) {
    if (!check_node(req, ACL_DESCRIBE_CONFIGS, node_name, err))
        return false;
    found->items = ARENA_ARRAY(req->arena, struct described_setting, LOGGER_COUNT);
    found->count = LOGGER_COUNT;
    for (enum logger logger = 0; logger < LOGGER_COUNT; logger++)
        found->items[logger] = (struct described_setting){
            logger_name(logger), logger_level_name(logger), .source = CONFIG_SOURCE_LOGGER};
    return true;
}

static bool refuse_logger(const char *name, struct err *err) {
    struct buffer names = {0};
    for (enum logger logger = 0; logger < LOGGER_COUNT; logger++)
        buffer_printf(&names, "%s%s", logger > 0 ? ", " : "", logger_name(logger));
    fail(err, INVALID_CONFIG, "there is no logger '%.100s'; expected one of %s", name,
         buffer_text(&names));
    buffer_free(&names);
    return false;
}

/* Kafka's brokers take neither ALL nor OFF, nor small letters. */
static bool check_level(const char *name, struct err *err) {
    return (text_equal(logger_spell_level(name), name) && strstr(LOGGER_LEVEL_NAMES, name)) ||
           fail(err, INVALID_CONFIG, "the level is '%.100s'; expected " LOGGER_LEVEL_NAMES, name);
}

static bool check_change(const struct setting_change *change, enum logger *logger,
                         struct err *err) {
    if (change->operation != CONFIG_SET && change->operation != CONFIG_DELETE)
        return fail(err, INVALID_REQUEST, "a logger's level can only be set or deleted");
    if (change->operation == CONFIG_SET && !change->value)
        return fail(err, INVALID_REQUEST, "the level of '%.100s' is null", change->key);
    if (!logger_find(change->key, logger))
        return refuse_logger(change->key, err);
    if (change->operation == CONFIG_SET)
        return check_level(change->value, err);
    return *logger != ROOT_LOGGER ||
           fail(err, INVALID_REQUEST, "the root logger's level can be set, but not deleted");
}

bool loggers_alter(struct request *req, const struct settings_request *request, struct err *err) {
    if (!check_node(req, ACL_ALTER_CONFIGS, request->resource_name, err))
        return false;
    const struct setting_change *changes[LOGGER_COUNT] = {0};
    for (int32_t i = 0; i < request->change_count; i++) {
        enum logger logger;
        if (!check_change(&request->changes[i], &logger, err))
            return false;
        if (changes[logger])
            return fail(err, INVALID_REQUEST, "the logger '%s' is named twice",
                        logger_name(logger));
        changes[logger] = &request->changes[i];
    }
    for (enum logger logger = 0; logger < LOGGER_COUNT && !request->validates_only; logger++) {
        if (!changes[logger])
            continue;
        const char *level =
            changes[logger]->operation == CONFIG_SET ? changes[logger]->value : NULL;
        LOG_INFO("%s sets the logger '%s' to %s", req->principal.name, logger_name(logger),
                 level ? level : "the root's level");
        logger_set_level_name(logger, level);
    }
    return true;
}
