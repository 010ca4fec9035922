/* libklamm's calls about topics. */
#include "admin/operation.h"
#include "admin/results.h"
#include "base/text.h"
#include "schema/create_partitions.h"
#include "schema/create_topics.h"
#include "schema/delete_topics.h"

struct klamm_topic_list {
    struct arena arena;
    klamm_topic *topics;
    size_t count;
};

size_t klamm_topic_list_count(const klamm_topic_list *list) { return list ? list->count : 0; }

const klamm_topic *klamm_topic_list_get(const klamm_topic_list *list, size_t index) {
    return index < klamm_topic_list_count(list) ? &list->topics[index] : NULL;
}

void klamm_topic_list_free(klamm_topic_list *list) {
    if (list)
        arena_free(&list->arena);
    free(list);
}

static klamm_topic publish_topic(const struct metadata_response_topic *topic, struct arena *arena) {
    const klamm_partition **partitions =
        ARENA_ARRAY(arena, const klamm_partition *, topic->partition_count);
    for (int32_t i = 0; i < topic->partition_count; i++) {
        const struct metadata_response_partition *found = &topic->partitions[i];
        klamm_partition partition = {
            .index = i,
            .leader = found->leader_id,
            .leader_epoch = found->leader_epoch,
            .replica_count = (uint32_t)found->replica_node_count,
            .in_sync_replica_count = (uint32_t)found->isr_node_count,
            .replicas = found->replica_nodes,
            .in_sync_replicas = found->isr_nodes,
            .offline_replicas = found->offline_replicas,
            .offline_replica_count = (size_t)found->offline_replica_count,
        };
        partitions[i] = arena_copy(arena, &partition, sizeof(partition));
    }
    return (klamm_topic){
        .partition_count = (uint32_t)topic->partition_count,
        .partitions = partitions,
        .name = topic->name,
        .id = uuid_is_zero(topic->topic_id) ? NULL
                                            : arena_text(arena, uuid_format(topic->topic_id).text),
        .flags = topic->is_internal ? KLAMM_TOPIC_INTERNAL : 0,
    };
}

/* `names` is null for all topics. */
static bool describe(struct operation *operation, const struct text_list *names,
                     klamm_topic_list **result) {
    struct metadata_response metadata;
    if (!operation_check_pointer(operation, "the place for the list", result) ||
        !operation_metadata(operation, names, &metadata))
        return false;
    klamm_topic_list *list = *result = NEW(klamm_topic_list);
    list->arena = operation->arena;
    operation->arena = (struct arena){0};
    size_t count = names ? names->count : (size_t)metadata.topic_count;
    const char **sorted = ARENA_ARRAY(&list->arena, const char *, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = names ? names->items[i] : metadata.topics[i].name;
    array_sort(sorted, count, sizeof(*sorted), text_compare_indirect);
    list->topics = ARENA_ARRAY(&list->arena, klamm_topic, count);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && text_equal(sorted[i], sorted[i - 1]))
            continue;
        struct err err;
        const struct metadata_response_topic *topic = client_find_topic(&metadata, sorted[i], &err);
        list->topics[list->count++] =
            topic ? publish_topic(topic, &list->arena)
                  : (klamm_topic){.name = arena_text(&list->arena, sorted[i]),
                                  .error = item_error_new(&list->arena, &err)};
    }
    return true;
}

klamm_error *klamm_admin_list_topics(klamm_admin *admin, const klamm_call_options *options,
                                     klamm_topic_list **list) {
    struct operation operation = {0};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) && describe(&operation, NULL, list);
    return operation_end(&operation, ok);
}

klamm_error *klamm_admin_describe_topics(klamm_admin *admin, const char *const *names,
                                         size_t name_count, const klamm_call_options *options,
                                         klamm_topic_list **list) {
    struct operation operation = {0};
    if (list)
        *list = NULL;
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_array(&operation, "the array of names", names, name_count);
    for (size_t i = 0; ok && i < name_count; i++)
        ok = operation_check_text(&operation, "a topic's name", names[i]);
    ok = ok && describe(&operation, &(struct text_list){(const char **)names, name_count}, list);
    return operation_end(&operation, ok);
}

static bool check_created(const void *reply, struct err *err) {
    const struct create_topics_response *response = reply;
    return operation_check_result_count(response->topic_count, err) &&
           client_check_code(response->topics->error_code, response->topics->error_message, err);
}

static bool create_topic(struct operation *operation, const char *name,
                         const klamm_topic_options *options) {
    if (options->partition_count < 0)
        return fail(&operation->err, INVALID_REQUEST, "partition_count is %d; expected 0 or more",
                    options->partition_count);
    if (options->replication_factor < 0 || options->replication_factor > INT16_MAX)
        return fail(&operation->err, INVALID_REQUEST, "replication_factor is %d; expected 0 to %d",
                    options->replication_factor, INT16_MAX);
    struct create_topics_request_topic topic = {
        .name = name,
        .num_partitions = options->partition_count ? options->partition_count : -1,
        .replication_factor =
            (int16_t)(options->replication_factor ? options->replication_factor : -1),
        .config_count = (int32_t)options->setting_count,
    };
    topic.configs = create_topics_request_config_new(&operation->arena, topic.config_count);
    for (int32_t i = 0; i < topic.config_count; i++) {
        topic.configs[i].name = options->settings[i].key;
        topic.configs[i].value = options->settings[i].value;
    }
    struct create_topics_request request = {
        .topics = &topic, .topic_count = 1, .timeout_ms = operation_time_left_ms(operation)};
    struct create_topics_response response;
    return operation_run(operation, &(struct operation_request){
                                        {EXCHANGE(create_topics, 4, 7, &request, &response)},
                                        TO_CONTROLLER,
                                        .check = check_created,
                                    });
}

klamm_error *klamm_admin_create_topic(klamm_admin *admin, const char *name,
                                      const klamm_topic_options *options) {
    struct operation operation = {0};
    klamm_topic_options ours;
    bool ok = operation_read_options(&operation, options, &ours, sizeof(ours)) &&
              operation_begin(&operation, admin, ours.timeout_ms) &&
              operation_check_text(&operation, "the topic's name", name) &&
              operation_check_properties(&operation, ours.settings, ours.setting_count, false) &&
              create_topic(&operation, name, &ours);
    return operation_end(&operation, ok);
}

/* Brokers have vague words, or none, for the commonest mistake. */
static bool check_topic_result(const char *name, int code, const char *message, struct err *err) {
    if (code == UNKNOWN_TOPIC_OR_PARTITION && name)
        return fail(err, code, "topic '%s' does not exist", name);
    return client_check_code(code, message, err);
}

static bool check_deleted(const void *reply, struct err *err) {
    const struct delete_topics_response *response = reply;
    const struct delete_topics_response_topic *result = response->responses;
    return operation_check_result_count(response->response_count, err) &&
           check_topic_result(result->name, result->error_code, result->error_message, err);
}

static bool delete_topic(struct operation *operation, const char *name) {
    struct delete_topics_request request = {
        .topics = &(struct delete_topics_request_topic){.name = name},
        .topic_count = 1,
        .topic_names = &name,
        .topic_name_count = 1,
        .timeout_ms = operation_time_left_ms(operation),
    };
    struct delete_topics_response response;
    return operation_run(operation, &(struct operation_request){
                                        {EXCHANGE(delete_topics, 1, 6, &request, &response)},
                                        TO_CONTROLLER,
                                        .check = check_deleted,
                                    });
}

klamm_error *klamm_admin_delete_topic(klamm_admin *admin, const char *name,
                                      const klamm_call_options *options) {
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_text(&operation, "the topic's name", name) &&
              delete_topic(&operation, name);
    return operation_end(&operation, ok);
}

static bool check_added(const void *reply, struct err *err) {
    const struct create_partitions_response *response = reply;
    const struct create_partitions_response_result *result = response->results;
    return operation_check_result_count(response->result_count, err) &&
           check_topic_result(result->name, result->error_code, result->error_message, err);
}

static bool add_partitions(struct operation *operation, const char *name, int32_t total_count) {
    struct create_partitions_request_topic topic = {
        .name = name, .count = total_count, .assignment_count = -1};
    struct create_partitions_request request = {
        .topics = &topic, .topic_count = 1, .timeout_ms = operation_time_left_ms(operation)};
    struct create_partitions_response response;
    return operation_run(operation, &(struct operation_request){
                                        {EXCHANGE(create_partitions, 0, 3, &request, &response)},
                                        TO_CONTROLLER,
                                        .check = check_added,
                                    });
}

klamm_error *klamm_admin_add_partitions(klamm_admin *admin, const char *name, int32_t total_count,
                                        const klamm_call_options *options) {
    struct operation operation = {0};
    bool ok = operation_begin_call(&operation, admin, options) &&
              operation_check_text(&operation, "the topic's name", name) &&
              add_partitions(&operation, name, total_count);
    return operation_end(&operation, ok);
}
