#include "connect/run/task_topics.h"

#include "base/text.h"
#include "connect/topic_creation.h"

/* Past this many, as with a topic for each hour, the task forgets them and looks at each afresh. */
enum { MAX_REMEMBERED_TOPICS = 100000 };

struct task_topic {
    struct table_entry entry;
    int64_t forgotten_count; /* The status store's, when this was last recorded there. */
    char name[];
};

static bool matches(const klamm_config *group, const char *key, const char *topic) {
    struct arena arena = {0};
    struct text_list expressions = config_list(group, key, &arena);
    klamm_pattern *pattern;
    klamm_error_free(klamm_pattern_new(expressions.items, expressions.count, &pattern));
    bool is_match = pattern && klamm_pattern_matches(pattern, topic);
    klamm_pattern_free(pattern);
    arena_free(&arena);
    return is_match;
}

/* The first group that takes the topic gives its settings, and the default any count it lacks. */
static struct topic_plan plan_topic(const struct spec *spec, const char *name) {
    const klamm_config *const *group = spec->topic_groups.items;
    const klamm_config *fallback = group[spec->topic_groups.count - 1];
    while (*group != fallback &&
           !(matches(*group, "include", name) && !matches(*group, "exclude", name)))
        group++;
    struct topic_plan plan = {name, .settings = properties_copy(&(*group)->properties)};
    plan.partition_count = (int32_t)klamm_config_integer(
        klamm_config_has(*group, "partitions") ? *group : fallback, "partitions");
    plan.replication_factor = (int32_t)klamm_config_integer(
        klamm_config_has(*group, "replication.factor") ? *group : fallback, "replication.factor");
    for (size_t i = 0; i < topic_group_keys.key_count; i++)
        properties_remove(&plan.settings, topic_group_keys.keys[i].name);
    return plan;
}

static bool create(struct task_topics *topics, klamm_context *context, const char *name,
                   struct err *err) {
    if (!topics->admin && !(topics->admin = loan_open_own(context, ROLE_ADMIN, NULL, err)))
        return false;
    struct topic_plan plan = plan_topic(context->spec, name);
    int32_t partition_count;
    bool ok;
    while (!(ok = topic_ensure(topics->admin->admin, &plan, &partition_count, err)) &&
           context_back_off(context, err))
        continue;
    if (ok)
        context_recover(context);
    properties_free(&plan.settings);
    return ok;
}

static struct task_topic *find_or_add(struct task_topics *topics, klamm_context *context,
                                      const char *name, struct err *err) {
    struct task_topic *topic = TABLE_FIND_TEXT(&topics->topics, name, struct task_topic, entry);
    if (topic)
        return topic;
    if (context->spec->topic_groups.count > 0 && !create(topics, context, name, err))
        return NULL;
    if (table_count(&topics->topics) == MAX_REMEMBERED_TOPICS)
        task_topics_free(topics);
    topic = memory_zeroed(1, sizeof(*topic) + strlen(name) + 1);
    topic->forgotten_count = -1;
    memcpy(topic->name, name, strlen(name) + 1);
    table_add(&topics->topics, &topic->entry, topic->name, strlen(name));
    return topic;
}

bool task_topics_use(struct task_topics *topics, klamm_context *context, const char *name,
                     struct err *err) {
    if (!(topics->last && text_equal(topics->last->name, name)) &&
        !(topics->last = find_or_add(topics, context, name, err)))
        return false;
    const struct services *services = context->services;
    int64_t forgotten_count = status_store_forgotten_count(services->statuses);
    if (topics->last->forgotten_count != forgotten_count && services->config->tracks_topics &&
        !context->is_stopping)
        status_store_use_topic(services->statuses, context->unit, name);
    topics->last->forgotten_count = forgotten_count;
    return true;
}

void task_topics_free(struct task_topics *topics) {
    TABLE_EACH(&topics->topics, struct task_topic, topic, entry) {
        table_remove(&topics->topics, &topic->entry);
        free(topic);
    }
    topics->last = NULL;
}
