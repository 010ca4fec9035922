#include "metadata/image.h"

struct image image_copy(const struct image *image) {
    struct image copy = *image;
    copy.brokers = tree_copy(&image->brokers);
    copy.controllers = tree_copy(&image->controllers);
    copy.topics = tree_copy(&image->topics);
    copy.topic_names = tree_copy(&image->topic_names);
    copy.folded_names = tree_copy(&image->folded_names);
    copy.removed_topics = tree_copy(&image->removed_topics);
    copy.broker_settings = tree_copy(&image->broker_settings);
    copy.group_overrides = tree_copy(&image->group_overrides);
    copy.credentials = tree_copy(&image->credentials);
    copy.quotas = tree_copy(&image->quotas);
    copy.loads = tree_copy(&image->loads);
    copy.acls = acls_copy(&image->acls);
    return copy;
}

void image_free(struct image *image) {
    tree_free(&image->brokers);
    tree_free(&image->controllers);
    tree_free(&image->topics);
    tree_free(&image->topic_names);
    tree_free(&image->folded_names);
    tree_free(&image->removed_topics);
    tree_free(&image->broker_settings);
    tree_free(&image->group_overrides);
    tree_free(&image->credentials);
    tree_free(&image->quotas);
    tree_free(&image->loads);
    acls_free(&image->acls);
    *image = (struct image){0};
}

int broker_compare_id(const void *key, const void *value) {
    return COMPARE(*(const int32_t *)key, ((const struct broker_state *)value)->id);
}

int controller_compare_id(const void *key, const void *value) {
    return COMPARE(*(const int32_t *)key, ((const struct controller_state *)value)->id);
}

int partition_compare_index(const void *key, const void *value) {
    return COMPARE(*(const int32_t *)key, ((const struct partition_state *)value)->index);
}

int topic_compare_id(const void *key, const void *value) {
    return uuid_compare(*(const struct uuid *)key, ((const struct topic_state *)value)->id);
}

int topic_name_compare(const void *key, const void *value) {
    return strcmp(key, ((const struct topic_name *)value)->name);
}

static int fold(char character) { return character == '.' ? '_' : (unsigned char)character; }

int topic_name_compare_folded(const void *key, const void *value) {
    const char *a = key, *b = ((const struct topic_name *)value)->name;
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return fold(*a) - fold(*b);
}

int removed_topic_compare_id(const void *key, const void *value) {
    return uuid_compare(*(const struct uuid *)key, ((const struct removed_topic *)value)->id);
}

int broker_settings_compare_id(const void *key, const void *value) {
    return COMPARE(*(const int32_t *)key, ((const struct broker_settings *)value)->broker_id);
}

int group_overrides_compare_id(const void *key, const void *value) {
    return strcmp(key, ((const struct group_overrides *)value)->group_id);
}

const struct broker_state *image_find_broker(const struct image *image, int32_t id) {
    return tree_find(&image->brokers, broker_compare_id, &id);
}

const struct controller_state *image_find_controller(const struct image *image, int32_t id) {
    return tree_find(&image->controllers, controller_compare_id, &id);
}

const struct topic_state *image_find_topic(const struct image *image, const char *name) {
    const struct topic_name *entry = tree_find(&image->topic_names, topic_name_compare, name);
    return entry ? image_find_topic_by_id(image, entry->id) : NULL;
}

const struct topic_state *image_find_topic_by_id(const struct image *image, struct uuid id) {
    return tree_find(&image->topics, topic_compare_id, &id);
}

const char *image_find_similar_name(const struct image *image, const char *name) {
    const struct topic_name *entry =
        tree_find(&image->folded_names, topic_name_compare_folded, name);
    return entry ? entry->name : NULL;
}

const struct properties *image_find_broker_settings(const struct image *image, int32_t broker_id) {
    const struct broker_settings *entry =
        tree_find(&image->broker_settings, broker_settings_compare_id, &broker_id);
    return entry ? &entry->settings : NULL;
}

const struct properties *image_find_group_settings(const struct image *image,
                                                   const char *group_id) {
    const struct group_overrides *entry =
        tree_find(&image->group_overrides, group_overrides_compare_id, group_id);
    return entry ? &entry->settings : NULL;
}

const struct partition_state *topic_find_partition(const struct topic_state *topic, int32_t index) {
    return tree_find(&topic->partitions, partition_compare_index, &index);
}

const struct log_end *partition_find_log_end(const struct partition_state *partition,
                                             int32_t broker_id) {
    for (int32_t i = 0; i < partition->log_end_count; i++)
        if (partition->log_ends[i].broker_id == broker_id)
            return &partition->log_ends[i];
    return NULL;
}

const struct endpoint *broker_find_endpoint(const struct broker_state *broker,
                                            const char *listener) {
    for (int32_t i = 0; i < broker->endpoint_count; i++)
        if (strcmp(broker->endpoints[i].listener, listener) == 0)
            return &broker->endpoints[i];
    return NULL;
}

struct broker_config *image_broker_config(const struct image *image,
                                          const struct broker_config *base) {
    return broker_config_with_dynamic(base, image_find_broker_settings(image, NO_BROKER),
                                      image_find_broker_settings(image, base->node_id));
}

bool image_has_removed_topic(const struct image *image, struct uuid id) {
    return tree_find(&image->removed_topics, removed_topic_compare_id, &id) != NULL;
}

bool image_broker_is_active(const struct image *image, int32_t id) {
    const struct broker_state *broker = image_find_broker(image, id);
    return broker && !broker->is_fenced;
}

bool brokers_include(const int32_t *brokers, int32_t count, int32_t id) {
    for (int32_t i = 0; i < count; i++)
        if (brokers[i] == id)
            return true;
    return false;
}

struct diff {
    void (*visit_topic)(void *, const struct topic_state *, const struct topic_state *);
    void (*visit_partition)(void *, const struct partition_state *);
    void *context;
};

static int order_topics(const void *a, const void *b) {
    return topic_compare_id(&((const struct topic_state *)a)->id, b);
}

static void visit_topic(void *context, const void *before, const void *after) {
    struct diff *diff = context;
    diff->visit_topic(diff->context, before, after);
}

void image_diff_topics(const struct image *before, const struct image *after,
                       void (*visit)(void *context, const struct topic_state *before,
                                     const struct topic_state *after),
                       void *context) {
    tree_diff(&before->topics, &after->topics, order_topics, visit_topic,
              &(struct diff){.visit_topic = visit, .context = context});
}

static int order_partitions(const void *a, const void *b) {
    return partition_compare_index(&((const struct partition_state *)a)->index, b);
}

static void visit_partition(void *context, const void *before, const void *after) {
    (void)before;
    struct diff *diff = context;
    ASSERT(after);
    diff->visit_partition(diff->context, after);
}

void topic_diff_partitions(const struct topic_state *before, const struct topic_state *after,
                           void (*visit)(void *context, const struct partition_state *after),
                           void *context) {
    tree_diff(before ? &before->partitions : &(struct tree){0}, &after->partitions,
              order_partitions, visit_partition,
              &(struct diff){.visit_partition = visit, .context = context});
}
