#include "api/alter_settings.h"

#include "base/repeats.h"
#include "base/text.h"
#include "server/security/gates.h"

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

struct screening {
    struct request *req;
    const void *in;
    int32_t count;
    void *(*response_of)(const void *in, const struct alter_result *results, struct arena *arena);
    void (*relay)(struct request *req, const void *in);
    const struct broker_config *config; /* As it would be. */
    bool is_usable;
    struct err err;
    struct job job;
};

static bool changes_own_stores(const struct request *req, const struct settings_request *request) {
    int32_t broker_id;
    if (request->resource_type != CONFIG_RESOURCE_BROKER ||
        !text_to_i32(request->resource_name, &broker_id) ||
        broker_id != req->shard->broker->node_id)
        return false;
    struct err err;
    for (int32_t i = 0; i < request->change_count; i++)
        if (security_find_dynamic(request->changes[i].key))
            return request_authorize(req, ACL_ALTER_CONFIGS, CLUSTER_RESOURCE, &err);
    return false;
}

/* NULL for changes that the controller will refuse anyway. */
static struct broker_config *foresee(const struct broker_config *config,
                                     const struct settings_request *request) {
    struct properties wanted =
        request->starts_afresh ? (struct properties){0} : properties_copy(&config->broker_settings);
    struct err err;
    bool ok = true;
    for (int32_t i = 0; ok && i < request->change_count; i++) {
        const struct setting_change *change = &request->changes[i];
        ok = settings_apply(&wanted, SCOPE_BROKER, change->operation, change->key, change->value,
                            &err);
    }
    struct broker_config *changed = ok ? broker_config_with_dynamic(config, NULL, &wanted) : NULL;
    properties_free(&wanted);
    return changed;
}

static void try_stores(struct job *job) {
    struct screening *screening = CONTAINER_OF(job, struct screening, job);
    screening->is_usable = gates_check_config(screening->config, &screening->err);
}

static void stores_tried(struct job *job) {
    const struct screening *screening = CONTAINER_OF(job, struct screening, job);
    struct request *req = screening->req;
    if (screening->is_usable) {
        screening->relay(req, screening->in);
        return;
    }
    struct alter_result *results = ARENA_ARRAY(req->arena, struct alter_result, screening->count);
    for (int32_t i = 0; i < screening->count; i++)
        results[i] = (struct alter_result){INVALID_REQUEST, screening->err.message};
    request_reply(req, screening->response_of(screening->in, results, req->arena));
}

void screen_settings(struct request *req, const void *in, const struct settings_request *requests,
                     int32_t count,
                     void *(*response_of)(const void *in, const struct alter_result *results,
                                          struct arena *arena),
                     void (*relay)(struct request *req, const void *in)) {
    int32_t index = 0;
    while (index < count && !changes_own_stores(req, &requests[index]))
        index++;
    const struct broker_config *config =
        index < count ? foresee(request_view(req)->config, &requests[index]) : NULL;
    if (!config) {
        relay(req, in);
        return;
    }
    arena_hold(req->arena, config);
    struct screening *screening = ARENA_NEW(req->arena, struct screening);
    *screening = (struct screening){req, in, count, response_of, relay, config};
    pool_submit(req->shard->broker->read_pool, &screening->job, try_stores, req->shard->loop,
                stores_tried);
}
