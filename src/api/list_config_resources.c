#include "schema/list_config_resources.h"
#include "api/handlers.h"
#include "config/describe.h"

/* Loggers, client metrics and groups have no settings here, so they may be asked for but there are
 * none. Version 0 asks for client metrics alone; later, asking for nothing is asking for all. */
static bool read_types(const struct request *req, const struct list_config_resources_request *in,
                       bool *wants_brokers, bool *wants_topics, struct err *err) {
    *wants_brokers = *wants_topics = req->version > 0 && in->resource_type_count == 0;
    for (int32_t i = 0; i < in->resource_type_count; i++) {
        switch (in->resource_types[i]) {
        case CONFIG_RESOURCE_BROKER: *wants_brokers = true; break;
        case CONFIG_RESOURCE_TOPIC: *wants_topics = true; break;
        case CONFIG_RESOURCE_BROKER_LOGGER:
        case CONFIG_RESOURCE_CLIENT_METRICS:
        case CONFIG_RESOURCE_GROUP: break;
        default:
            return fail(err, UNSUPPORTED_VERSION, "there is no resource type %d",
                        in->resource_types[i]);
        }
    }
    return true;
}

static void add(struct list_config_resources_response *out, enum config_resource_type type,
                const char *name) {
    out->config_resources[out->config_resource_count].resource_type = (int8_t)type;
    out->config_resources[out->config_resource_count++].resource_name = name;
}

void handle_list_config_resources(struct request *req,
                                  const struct list_config_resources_request *in) {
    struct list_config_resources_response *out = list_config_resources_response_new(req->arena);
    bool wants_brokers, wants_topics;
    struct err err;
    if (!request_authorize(req, ACL_DESCRIBE_CONFIGS, CLUSTER_RESOURCE, &err) ||
        !read_types(req, in, &wants_brokers, &wants_topics, &err)) {
        out->error_code = (int16_t)err.code;
        request_reply(req, out);
        return;
    }
    const struct image *image = &request_view(req)->image;
    out->config_resources = list_config_resources_response_config_resource_new(
        req->arena,
        (int32_t)(image->brokers.count + (wants_topics ? image->topic_names.count : 0)));
    if (wants_brokers) {
        TREE_EACH(&image->brokers, struct broker_state, broker)
            add(out, CONFIG_RESOURCE_BROKER, arena_printf(req->arena, "%d", broker->id));
    }
    if (wants_topics) {
        TREE_EACH(&image->topic_names, struct topic_name, topic)
            add(out, CONFIG_RESOURCE_TOPIC, topic->name);
    }
    request_reply(req, out);
}
