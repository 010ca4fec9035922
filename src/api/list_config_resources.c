#include "schema/list_config_resources.h"
#include "api/handlers.h"
#include "config/describe.h"

struct wanted {
    bool brokers, loggers, topics, groups;
};

/* Client metrics have no settings here, so they may be asked for but there are none.
 * Version 0 asks for client metrics alone; later, asking for nothing is asking for all. */
static bool read_types(const struct request *req, const struct list_config_resources_request *in,
                       struct wanted *wanted, struct err *err) {
    bool all = req->version > 0 && in->resource_type_count == 0;
    *wanted = (struct wanted){all, all, all, all};
    for (int32_t i = 0; i < in->resource_type_count; i++) {
        switch (in->resource_types[i]) {
        case CONFIG_RESOURCE_BROKER: wanted->brokers = true; break;
        case CONFIG_RESOURCE_TOPIC: wanted->topics = true; break;
        case CONFIG_RESOURCE_GROUP: wanted->groups = true; break;
        case CONFIG_RESOURCE_BROKER_LOGGER: wanted->loggers = true; break;
        case CONFIG_RESOURCE_CLIENT_METRICS: break;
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
    struct wanted wanted;
    struct err err;
    if (!request_authorize(req, ACL_DESCRIBE_CONFIGS, CLUSTER_RESOURCE, &err) ||
        !read_types(req, in, &wanted, &err)) {
        out->error_code = (int16_t)err.code;
        request_reply(req, out);
        return;
    }
    const struct image *image = &request_view(req)->image;
    out->config_resources = list_config_resources_response_config_resource_new(
        req->arena,
        (int32_t)(2 * image->brokers.count + (wanted.topics ? image->topic_names.count : 0) +
                  (wanted.groups ? image->group_overrides.count : 0)));
    if (wanted.brokers) {
        TREE_EACH(&image->brokers, struct broker_state, broker)
            add(out, CONFIG_RESOURCE_BROKER, arena_printf(req->arena, "%d", broker->id));
    }
    if (wanted.loggers) {
        TREE_EACH(&image->brokers, struct broker_state, broker)
            add(out, CONFIG_RESOURCE_BROKER_LOGGER, arena_printf(req->arena, "%d", broker->id));
    }
    if (wanted.groups) {
        TREE_EACH(&image->group_overrides, struct group_overrides, group)
            add(out, CONFIG_RESOURCE_GROUP, group->group_id);
    }
    if (wanted.topics) {
        TREE_EACH(&image->topic_names, struct topic_name, topic)
            add(out, CONFIG_RESOURCE_TOPIC, topic->name);
    }
    request_reply(req, out);
}
