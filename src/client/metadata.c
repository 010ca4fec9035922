/* Asks a cluster for its metadata, and checks the reply so that callers can index into it. */
#include "client/client.h"

static int compare_topics(const void *a, const void *b) {
    const struct metadata_response_topic *left = a, *right = b;
    return strcmp(left->name, right->name);
}

static int compare_partitions(const void *a, const void *b) {
    const struct metadata_response_partition *left = a, *right = b;
    return COMPARE(left->partition_index, right->partition_index);
}

static bool put_in_order(struct metadata_response *metadata, struct err *err) {
    for (int32_t i = 0; i < metadata->topic_count; i++) {
        struct metadata_response_topic *topic = &metadata->topics[i];
        if (!topic->name)
            return fail(err, UNKNOWN_SERVER_ERROR, "the metadata has a topic with no name");
        array_sort(topic->partitions, (size_t)topic->partition_count, sizeof(*topic->partitions),
                   compare_partitions);
        for (int32_t j = 0; j < topic->partition_count; j++) {
            if (topic->partitions[j].partition_index != j)
                return fail(err, LEADER_NOT_AVAILABLE, "the metadata of '%s' lacks partition %d",
                            topic->name, j);
        }
    }
    array_sort(metadata->topics, (size_t)metadata->topic_count, sizeof(*metadata->topics),
               compare_topics);
    return true;
}

bool client_metadata(struct client *client, const struct text_list *names, bool may_create,
                     struct arena *arena, int64_t deadline_ms, struct metadata_response *metadata,
                     struct err *err) {
    struct metadata_request request = metadata_request_defaults;
    request.allow_auto_topic_creation = may_create;
    request.topic_count = names ? (int32_t)names->count : -1;
    request.topics = names ? metadata_request_topic_new(arena, request.topic_count) : NULL;
    for (size_t i = 0; names && i < names->count; i++)
        request.topics[i].name = names->items[i];
    struct exchange exchange = {EXCHANGE(metadata, 4, 12, &request, metadata), .arena = arena};
    if (!client_call(client, ANY_BROKER, &exchange, deadline_ms, err))
        return false;
    if (metadata->broker_count == 0)
        return fail(err, LEADER_NOT_AVAILABLE, "the cluster lists no brokers");
    for (int32_t i = 0; i < metadata->broker_count; i++) {
        const struct metadata_response_broker *broker = &metadata->brokers[i];
        client_learn_broker(client, broker->node_id, broker->host, broker->port);
    }
    return put_in_order(metadata, err);
}

const struct metadata_response_topic *client_find_topic(const struct metadata_response *metadata,
                                                        const char *name, struct err *err) {
    const struct metadata_response_topic key = {.name = name}, *topic = NULL;
    if (metadata->topic_count > 0)
        topic = bsearch(&key, metadata->topics, (size_t)metadata->topic_count, sizeof(key),
                        compare_topics);
    int code = topic ? topic->error_code : UNKNOWN_TOPIC_OR_PARTITION;
    if (code == NO_ERROR && topic->partition_count > 0)
        return topic;
    if (code == UNKNOWN_TOPIC_OR_PARTITION)
        err_set(err, code, "topic '%s' does not exist", name);
    else if (code == INVALID_TOPIC_EXCEPTION)
        err_set(err, code,
                "'%s' cannot be a topic; a name is 1 to 249 letters, digits, '.', '_' or '-'",
                name);
    else if (!client_check_code(code == NO_ERROR ? LEADER_NOT_AVAILABLE : code, NULL, err))
        err_add_context(err, "topic '%s'", name);
    return NULL;
}
