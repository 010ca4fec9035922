#include "schema/describe_configs.h"
#include "api/handlers.h"
#include "api/loggers.h"
#include "base/repeats.h"
#include "base/text.h"
#include "config/describe.h"
#include "metadata/topic_name.h"

/* The memory for describing resources that the request has named before. Without a bound, naming
 * one over and over would buy a huge reply, and seconds of the loop, with a small request. */
enum { MAX_REPEATED_BYTES = 16 * 1024 * 1024 };

static bool describe_topic(struct request *req,
                           const struct describe_configs_request_resource *resource,
                           struct described_settings *found, struct err *err) {
    const char *name = resource->resource_name;
    if (!request_authorize(req, ACL_DESCRIBE_CONFIGS, TOPIC_RESOURCE(name), err) ||
        !topic_name_check(name, err))
        return false;
    const struct view *view = request_view(req);
    const struct topic_state *topic = image_find_topic(&view->image, name);
    if (!topic)
        return fail(err, UNKNOWN_TOPIC_OR_PARTITION, "topic '%s' does not exist", name);
    const char *key = resource->configuration_key_count == 1 ? *resource->configuration_keys : NULL;
    *found = settings_describe_topic_key(view->config, &topic->settings, key, req->arena);
    return true;
}

static bool describe_group(struct request *req, const char *name, struct described_settings *found,
                           struct err *err) {
    if (!request_authorize(req, ACL_DESCRIBE_CONFIGS, GROUP_RESOURCE(name), err))
        return false;
    if (!*name)
        return fail(err, INVALID_REQUEST, "the group's name is empty");
    const struct view *view = request_view(req);
    *found = settings_describe_group(view->config, image_find_group_settings(&view->image, name),
                                     req->arena);
    return true;
}

static bool describe_broker(struct request *req, const char *name, struct described_settings *found,
                            struct err *err) {
    if (!request_authorize(req, ACL_DESCRIBE_CONFIGS, CLUSTER_RESOURCE, err))
        return false;
    const struct broker_config *config = request_view(req)->config;
    int32_t id;
    if (*name && (!text_to_i32(name, &id) || id != config->node_id))
        return fail(err, INVALID_REQUEST,
                    "the broker named is '%s'; expected %d, or no name for the cluster's defaults",
                    name, config->node_id);
    *found = *name ? settings_describe_broker(config, req->arena)
                   : settings_describe_cluster(config, req->arena);
    return true;
}

static bool describe(struct request *req, const struct describe_configs_request_resource *resource,
                     struct described_settings *found, struct err *err) {
    const char *name = resource->resource_name;
    switch (resource->resource_type) {
    case CONFIG_RESOURCE_TOPIC: return describe_topic(req, resource, found, err);
    case CONFIG_RESOURCE_BROKER: return describe_broker(req, name, found, err);
    case CONFIG_RESOURCE_GROUP: return describe_group(req, name, found, err);
    case CONFIG_RESOURCE_BROKER_LOGGER: return loggers_describe(req, name, found, err);
    case CONFIG_RESOURCE_CLIENT_METRICS: /* It has no settings here. */
        return request_authorize(req, ACL_DESCRIBE_CONFIGS, CLUSTER_RESOURCE, err) &&
               (*name || fail(err, INVALID_REQUEST, "the resource's name is empty"));
    default:
        return fail(err, INVALID_REQUEST, "there is no resource type %d", resource->resource_type);
    }
}

static int compare_key(const void *key, const void *setting) {
    return strcmp(key, ((const struct described_setting *)setting)->name);
}

/* No keys means all. */
static void keep_wanted(struct described_settings *found, const char *const *keys,
                        int32_t key_count, struct arena *arena) {
    if (key_count <= 0 || found->count == 0)
        return;
    bool *is_wanted = ARENA_ARRAY(arena, bool, found->count);
    for (int32_t i = 0; i < key_count; i++) {
        const struct described_setting *match =
            bsearch(keys[i], found->items, (size_t)found->count, sizeof(*match), compare_key);
        if (match)
            is_wanted[match - found->items] = true;
    }
    int32_t kept = 0;
    for (int32_t i = 0; i < found->count; i++) {
        if (is_wanted[i])
            found->items[kept++] = found->items[i];
    }
    found->count = kept;
}

static void fill_config(struct describe_configs_response_config *config,
                        const struct described_setting *setting,
                        const struct describe_configs_request *in, struct arena *arena) {
    config->name = setting->name;
    config->value = setting->value;
    config->read_only = setting->is_read_only;
    config->config_source = (int8_t)setting->source;
    config->is_sensitive = setting->is_sensitive;
    config->config_type = (int8_t)setting->type;
    config->documentation = in->include_documentation ? setting->doc : NULL;
    if (!in->include_synonyms)
        return;
    config->synonym_count = setting->synonym_count;
    config->synonyms = describe_configs_response_synonym_new(arena, setting->synonym_count);
    for (int32_t i = 0; i < setting->synonym_count; i++) {
        config->synonyms[i].name = setting->synonyms[i].name;
        config->synonyms[i].value = setting->synonyms[i].value;
        config->synonyms[i].source = (int8_t)setting->synonyms[i].source;
    }
}

static void answer(struct request *req, const struct describe_configs_request *in,
                   const struct describe_configs_request_resource *resource,
                   struct describe_configs_response_result *result) {
    struct described_settings found = {0};
    struct err err;
    if (!describe(req, resource, &found, &err)) {
        result->error_code = (int16_t)err.code;
        result->error_message = arena_text(req->arena, err.message);
        return;
    }
    keep_wanted(&found, resource->configuration_keys, resource->configuration_key_count,
                req->arena);
    result->config_count = found.count;
    result->configs = describe_configs_response_config_new(req->arena, found.count);
    for (int32_t i = 0; i < found.count; i++)
        fill_config(&result->configs[i], &found.items[i], in, req->arena);
}

/* A broker's id has many spellings, such as "1" and "+01". */
static const char *plain_name(const struct describe_configs_request_resource *resource) {
    const char *name = resource->resource_name;
    bool is_node = resource->resource_type == CONFIG_RESOURCE_BROKER ||
                   resource->resource_type == CONFIG_RESOURCE_BROKER_LOGGER;
    return is_node && *name ? "this broker" : name;
}

static int compare_resources(const void *left, const void *right) {
    const struct describe_configs_request_resource *a = left, *b = right;
    return a->resource_type != b->resource_type ? COMPARE(a->resource_type, b->resource_type)
                                                : strcmp(plain_name(a), plain_name(b));
}

void handle_describe_configs(struct request *req, const struct describe_configs_request *in) {
    struct describe_configs_response *out = describe_configs_response_new(req->arena);
    out->result_count = in->resource_count;
    out->results = describe_configs_response_result_new(req->arena, in->resource_count);
    const enum repeat *repeats =
        FIND_REPEATS(req->arena, in->resources, in->resource_count, compare_resources);
    size_t repeated_bytes = 0;

    for (int32_t i = 0; i < in->resource_count; i++) {
        struct describe_configs_response_result *result = &out->results[i];
        result->resource_type = in->resources[i].resource_type;
        result->resource_name = in->resources[i].resource_name;
        bool is_repeat = repeats[i] == LATER_OF_SEVERAL;
        if (is_repeat && repeated_bytes > MAX_REPEATED_BYTES) {
            result->error_code = INVALID_REQUEST;
            result->error_message = "the request names the same resources too many times";
            continue;
        }
        size_t size_before = req->arena->size_bytes;
        answer(req, in, &in->resources[i], result);
        if (is_repeat)
            repeated_bytes += req->arena->size_bytes - size_before;
        if (request_end_if_too_large(req))
            return;
    }
    request_reply(req, out);
}
