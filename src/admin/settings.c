/* libklamm's calls about settings. */
#include "admin/operation.h"
#include "admin/results.h"
#include "base/text.h"
#include "config/alter.h"
#include "config/describe.h"
#include "schema/describe_configs.h"
#include "schema/incremental_alter_configs.h"

struct klamm_setting_list {
    struct arena arena;
    klamm_setting *settings;
    size_t count;
};

size_t klamm_setting_list_count(const klamm_setting_list *list) { return list ? list->count : 0; }

const klamm_setting *klamm_setting_list_get(const klamm_setting_list *list, size_t index) {
    return index < klamm_setting_list_count(list) ? &list->settings[index] : NULL;
}

void klamm_setting_list_free(klamm_setting_list *list) {
    if (list)
        arena_free(&list->arena);
    free(list);
}

/* A resource as the protocol names it, and who to ask about it. */
struct target {
    int8_t type;
    const char *name;
    int32_t broker_id;
};

static bool find_target(struct operation *operation, klamm_resource resource, const char *name,
                        struct target *target) {
    *target = (struct target){CONFIG_RESOURCE_BROKER, name, TO_CONTROLLER};
    switch (resource) {
    case KLAMM_RESOURCE_TOPIC:
        target->type = CONFIG_RESOURCE_TOPIC;
        return operation_check_text(operation, "the topic's name", name);
    case KLAMM_RESOURCE_GROUP:
        target->type = CONFIG_RESOURCE_GROUP;
        return operation_check_text(operation, "the group's id", name);
    case KLAMM_RESOURCE_BROKER:
    case KLAMM_RESOURCE_LOGGERS:
        if (resource == KLAMM_RESOURCE_LOGGERS)
            target->type = CONFIG_RESOURCE_BROKER_LOGGER;
        return operation_check_text(operation, "the broker's id", name) &&
               ((text_to_i32(name, &target->broker_id) && target->broker_id >= 0) ||
                fail(&operation->err, INVALID_REQUEST,
                     "the broker's id is '%s'; expected a whole number from 0 up", name));
    case KLAMM_RESOURCE_CLUSTER:
        target->name = "";
        return !name || fail(&operation->err, INVALID_REQUEST, "the cluster's name must be NULL");
    }
    return fail(&operation->err, INVALID_REQUEST, "there is no klamm_resource %d", resource);
}

static bool check_result(const char *name, int code, const char *message, struct err *err) {
    if (code == UNKNOWN_TOPIC_OR_PARTITION)
        return fail(err, code, "topic '%s' does not exist", name);
    return client_check_code(code, message, err);
}

static bool check_described(const void *reply, struct err *err) {
    const struct describe_configs_response *response = reply;
    const struct describe_configs_response_result *result = response->results;
    return operation_check_result_count(response->result_count, err) &&
           check_result(result->resource_name, result->error_code, result->error_message, err);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const klamm_setting *)a)->key, ((const klamm_setting *)b)->key);
}

static klamm_setting publish_setting(const struct describe_configs_response_config *config) {
    /* klamm_source has the protocol's numbers. */
    bool is_known_source = config->config_source == KLAMM_SOURCE_GROUP ||
                           (config->config_source >= CONFIG_SOURCE_TOPIC &&
                            config->config_source <= CONFIG_SOURCE_DEFAULT);
    return (klamm_setting){
        .source = is_known_source ? config->config_source : KLAMM_SOURCE_OTHER,
        .key = config->name,
        .value = config->is_sensitive ? NULL : config->value,
        .flags = (config->read_only ? KLAMM_SETTING_READ_ONLY : 0) |
                 (config->is_sensitive ? KLAMM_SETTING_SENSITIVE : 0),
    };
}

static bool describe(struct operation *operation, struct target target,
                     klamm_setting_list **result) {
    struct describe_configs_request_resource resource = {
        .resource_type = target.type, .resource_name = target.name, .configuration_key_count = -1};
    struct describe_configs_request request = {.resources = &resource, .resource_count = 1};
    struct describe_configs_response response;
    struct operation_request sent = {
        {EXCHANGE(describe_configs, 1, 4, &request, &response)},
        target.broker_id,
        .is_repeatable = true,
        .check = check_described,
    };
    if (!operation_run(operation, &sent))
        return false;
    klamm_setting_list *list = *result = NEW(klamm_setting_list);
    list->arena = operation->arena;
    operation->arena = (struct arena){0};
    list->count = (size_t)response.results->config_count;
    list->settings = ARENA_ARRAY(&list->arena, klamm_setting, list->count);
    for (size_t i = 0; i < list->count; i++)
        list->settings[i] = publish_setting(&response.results->configs[i]);
    array_sort(list->settings, list->count, sizeof(*list->settings), compare_keys);
    return true;
}

klamm_error *klamm_admin_describe_settings(klamm_admin *admin, klamm_resource resource,
                                           const char *name, const klamm_call_options *options,
                                           klamm_setting_list **list) {
    struct operation operation = {0};
    struct target target;
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              find_target(&operation, resource, name, &target) &&
              describe(&operation, target, list);
    return operation_end(&operation, ok);
}

static bool check_each_described(const void *reply, struct err *err) {
    const struct describe_configs_response *response = reply;
    for (int32_t i = 0; i < response->result_count; i++) {
        const struct describe_configs_response_result *result = &response->results[i];
        if (result->error_code != UNKNOWN_TOPIC_OR_PARTITION &&
            !client_check_code(result->error_code, result->error_message, err))
            return err_prefix(err, "topic '%s'", result->resource_name);
    }
    return true;
}

static int compare_results(const void *a, const void *b) {
    return strcmp(((const struct describe_configs_response_result *)a)->resource_name,
                  ((const struct describe_configs_response_result *)b)->resource_name);
}

static bool describe_some(struct operation *operation, const char *const *names, int32_t count,
                          const char *key, klamm_setting *settings) {
    struct describe_configs_request request = {
        .resources = describe_configs_request_resource_new(&operation->arena, count),
        .resource_count = count};
    for (int32_t i = 0; i < count; i++)
        request.resources[i] =
            (struct describe_configs_request_resource){.resource_type = CONFIG_RESOURCE_TOPIC,
                                                       .resource_name = names[i],
                                                       .configuration_keys = &key,
                                                       .configuration_key_count = 1};
    struct describe_configs_response response;
    struct operation_request sent = {
        {EXCHANGE(describe_configs, 1, 4, &request, &response)},
        TO_CONTROLLER,
        .is_repeatable = true,
        .check = check_each_described,
    };
    if (!operation_run(operation, &sent))
        return false;
    size_t result_count = (size_t)response.result_count;
    array_sort(response.results, result_count, sizeof(*response.results), compare_results);
    for (int32_t i = 0; i < count; i++) {
        struct describe_configs_response_result wanted = {.resource_name = names[i]};
        const struct describe_configs_response_result *result =
            result_count > 0
                ? bsearch(&wanted, response.results, result_count, sizeof(wanted), compare_results)
                : NULL;
        settings[i] = result && result->config_count > 0 ? publish_setting(result->configs)
                                                         : (klamm_setting){.key = key};
    }
    return true;
}

klamm_error *klamm_admin_describe_topics_setting(klamm_admin *admin, const char *const *names,
                                                 size_t name_count, const char *key,
                                                 const klamm_call_options *options,
                                                 klamm_setting_list **list) {
    enum { NAMES_PER_REQUEST = 1000 };
    struct operation operation = {0};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_pointer(&operation, "the place for the list", list) &&
              operation_check_text(&operation, "the key", key) &&
              operation_check_array(&operation, "the array of names", names, name_count);
    for (size_t i = 0; ok && i < name_count; i++)
        ok = operation_check_text(&operation, "a topic's name", names[i]);
    klamm_setting *settings = ok ? ARENA_ARRAY(&operation.arena, klamm_setting, name_count) : NULL;
    for (size_t i = 0; ok && i < name_count; i += NAMES_PER_REQUEST)
        ok = describe_some(&operation, names + i, (int32_t)MIN(name_count - i, NAMES_PER_REQUEST),
                           arena_text(&operation.arena, key), settings + i);
    if (ok) {
        *list = memory_copy(&(klamm_setting_list){operation.arena, settings, name_count},
                            sizeof(**list));
        operation.arena = (struct arena){0};
    }
    return operation_end(&operation, ok);
}

static bool check_altered(const void *reply, struct err *err) {
    const struct incremental_alter_configs_response *response = reply;
    const struct incremental_alter_configs_response_resource *result = response->responses;
    return operation_check_result_count(response->response_count, err) &&
           check_result(result->resource_name, result->error_code, result->error_message, err);
}

static bool alter(struct operation *operation, struct target target, const klamm_property *changes,
                  int32_t count) {
    struct incremental_alter_configs_request_resource resource = {
        .resource_type = target.type,
        .resource_name = target.name,
        .configs = incremental_alter_configs_request_config_new(&operation->arena, count),
        .config_count = count,
    };
    for (int32_t i = 0; i < count; i++) {
        resource.configs[i].name = changes[i].key;
        resource.configs[i].value = changes[i].value;
        resource.configs[i].config_operation = changes[i].value ? CONFIG_SET : CONFIG_DELETE;
    }
    struct incremental_alter_configs_request request = {.resources = &resource,
                                                        .resource_count = 1};
    struct incremental_alter_configs_response response;
    struct operation_request sent = {
        {EXCHANGE(incremental_alter_configs, 0, 1, &request, &response)},
        target.broker_id,
        .is_repeatable = true,
        .check = check_altered,
    };
    return operation_run(operation, &sent);
}

klamm_error *klamm_admin_alter_settings(klamm_admin *admin, klamm_resource resource,
                                        const char *name, const klamm_property *changes,
                                        size_t change_count, const klamm_call_options *options) {
    struct operation operation = {0};
    struct target target;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_properties(&operation, changes, change_count, true) &&
              find_target(&operation, resource, name, &target) &&
              alter(&operation, target, changes, (int32_t)change_count);
    return operation_end(&operation, ok);
}
