#include "cli/cluster_health.h"

#include "base/text.h"

enum { TOPICS_PER_CALL = 10000 };

void cluster_health_free(struct cluster_health *health) {
    klamm_cluster_free(health->cluster);
    klamm_topic_list_free(health->list);
    ARRAY_FREE(&health->topics);
    *health = (struct cluster_health){0};
}

/* A topic that has just been deleted is left out. */
static bool add_topics(struct cluster_health *health, struct invocation *call, size_t first,
                       size_t count) {
    const char **names = NEW_ARRAY(const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = klamm_topic_name(klamm_topic_list_get(health->list, first + i));
    klamm_setting_list *settings;
    bool ok = invocation_check(call, klamm_admin_describe_topics_setting(call->admin, names, count,
                                                                         "min.insync.replicas",
                                                                         NULL, &settings));
    for (size_t i = 0; ok && i < count; i++) {
        const char *value = klamm_setting_value(klamm_setting_list_get(settings, i));
        struct topic_health topic = {klamm_topic_list_get(health->list, first + i)};
        if (value && text_to_i32(value, &topic.min_in_sync_replicas) &&
            topic.min_in_sync_replicas > 0)
            ARRAY_PUSH(&health->topics, topic);
        else if (value)
            ok = fail(&call->err, UNKNOWN_SERVER_ERROR,
                      "topic '%s' has min.insync.replicas '%s'; expected a number from 1 up",
                      names[i], value);
    }
    klamm_setting_list_free(settings);
    free((void *)names);
    return ok;
}

bool cluster_health_read(struct cluster_health *health, struct invocation *call) {
    cluster_health_free(health);
    bool ok =
        invocation_check(call, klamm_admin_describe_cluster(call->admin, NULL, &health->cluster)) &&
        invocation_check(call, klamm_admin_list_topics(call->admin, NULL, &health->list));
    size_t count = klamm_topic_list_count(health->list);
    for (size_t i = 0; ok && i < count; i += TOPICS_PER_CALL)
        ok = add_topics(health, call, i, MIN(count - i, TOPICS_PER_CALL));
    return ok;
}

int cluster_health_find_broker(const struct cluster_health *health, int32_t id) {
    size_t low = 0, high = klamm_cluster_broker_count(health->cluster);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t found = klamm_broker_id(klamm_cluster_broker_at(health->cluster, middle));
        if (found == id)
            return (int)middle;
        if (found < id)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}
