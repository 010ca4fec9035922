#include "server/view.h"

#include "metadata/topic_name.h"

static void view_destroy(void *value) {
    struct view *view = value;
    ARRAY_FREE(&view->concerns);
    ARRAY_FREE(&view->reports);
    tree_free(&view->topics);
    image_free(&view->image);
    shared_unref(view->config);
    free(view);
}

struct view *view_new(const struct broker_config *config) {
    struct view *view = NEW(struct view);
    shared_init(&view->shared, view_destroy);
    view->config = shared_ref(config);
    return view;
}

int hosted_topic_compare_id(const void *key, const void *value) {
    return topic_compare_id(key, ((const struct hosted_topic *)value)->state);
}

const struct hosted_topic *view_find_topic_by_id(const struct view *view, struct uuid id) {
    return tree_find(&view->topics, hosted_topic_compare_id, &id);
}

const struct hosted_topic *view_find_topic(const struct view *view, const char *name) {
    const struct topic_name *entry = tree_find(&view->image.topic_names, topic_name_compare, name);
    return entry ? view_find_topic_by_id(view, entry->id) : NULL;
}

struct partition *hosted_topic_partition(const struct hosted_topic *topic, int32_t index,
                                         struct err *err) {
    if (!topic)
        fail(err, UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic");
    else if (index < 0 || index >= topic->partition_count)
        fail(err, UNKNOWN_TOPIC_OR_PARTITION, "topic '%s' has partitions 0 to %d, not %d",
             topic->state->name, topic->partition_count - 1, index);
    else if (!topic->partitions[index])
        fail(err, NOT_LEADER_OR_FOLLOWER, "this broker has no replica of %s-%d", topic->state->name,
             index);
    else
        return topic->partitions[index];
    return NULL;
}

static void hosted_topic_destroy(void *value) {
    struct hosted_topic *topic = value;
    for (int32_t i = 0; i < topic->partition_count; i++)
        shared_unref(topic->partitions[i]);
    shared_unref(topic->state);
    free(topic->is_throttled_as_leader);
    free(topic->is_throttled_as_follower);
    free(topic);
}

/* The list has been checked: it is "*", or items such as "0:1" between commas and spaces. */
static bool *read_throttled(const struct topic_state *state, const char *key, int32_t broker_id) {
    const char *list = properties_get(&state->settings, key);
    int32_t count = topic_partition_count(state);
    if (!list || !*list)
        return NULL;
    bool *is_listed = NEW_ARRAY(bool, count);
    if (strchr(list, '*'))
        memset(is_listed, true, (size_t)count);
    for (char *end; (list = strpbrk(list, "0123456789")); list = end) {
        long index = strtol(list, &end, 10);
        if (*end == ':' && strtol(end + 1, &end, 10) == broker_id && index < count)
            is_listed[index] = true;
    }
    return is_listed;
}

struct hosted_topic *hosted_topic_new(const struct topic_state *state,
                                      const struct broker_config *config) {
    struct hosted_topic *topic =
        memory_zeroed(1, sizeof(*topic) + state->partitions.count * sizeof(void *));
    shared_init(&topic->shared, hosted_topic_destroy);
    topic->state = shared_ref(state);
    topic->config = topic_config_resolve(config, &state->settings);
    topic->is_internal = topic_name_is_internal(state->name);
    topic->is_throttled_as_leader =
        read_throttled(state, "leader.replication.throttled.replicas", config->node_id);
    topic->is_throttled_as_follower =
        read_throttled(state, "follower.replication.throttled.replicas", config->node_id);
    topic->partition_count = topic_partition_count(state);
    return topic;
}

void view_each_partition(const struct view *view,
                         void (*visit)(void *context, struct partition *partition), void *context) {
    TREE_EACH(&view->topics, struct hosted_topic, topic) {
        for (int32_t i = 0; i < topic->partition_count; i++)
            if (topic->partitions[i])
                visit(context, topic->partitions[i]);
    }
}
