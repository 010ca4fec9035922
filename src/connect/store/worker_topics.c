#include "connect/store/worker_topics.h"

#include "base/text.h"
#include "connect/sdk/config.h"
#include "connect/sdk/error.h"
#include "connect/topic_creation.h"

static bool check_compacted(klamm_admin *admin, const char *name, struct err *err) {
    klamm_setting_list *list;
    if (!error_check_take(
            klamm_admin_describe_topics_setting(admin, &name, 1, "cleanup.policy", NULL, &list),
            err))
        return err->code == TOPIC_AUTHORIZATION_FAILED; /* It may use the topic, but not look. */
    const char *policy = klamm_setting_value(klamm_setting_list_get(list, 0));
    bool ok =
        !policy || text_equal(policy, "compact") ||
        fail(err, INVALID_CONFIG,
             "topic '%s' has cleanup.policy=%s, under which its records would be lost; expected "
             "compact. `klamm configs` can change that",
             name, policy);
    klamm_setting_list_free(list);
    return ok;
}

/* KIND.storage.KEY is a setting for a new topic, unless it is one of the worker's own. */
static bool ensure(klamm_admin *admin, const struct worker_config *config, const char *kind,
                   const char *key, struct topic_plan plan, struct err *err) {
    static const char *const ours[] = {"topic", "partitions", "replication.factor",
                                       "file.filename"};
    char *prefix = text_printf("%s.storage.", kind);
    properties_add_under(&plan.settings, &config->properties, prefix);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        properties_remove(&plan.settings, ours[i]);
    properties_set(&plan.settings, "cleanup.policy", "compact");
    int32_t count;
    bool ok = topic_ensure(admin, &plan, &count, err) &&
              (count == 0 || check_compacted(admin, plan.name, err)) &&
              (count <= 1 || !text_equal(kind, "config") ||
               fail(err, INVALID_CONFIG,
                    "topic '%s' has %d partitions; expected 1, to keep changes in order", plan.name,
                    count));
    if (!ok && err->code == INVALID_REPLICATION_FACTOR)
        err_add_context(err, "%sreplication.factor", prefix);
    else if (!ok)
        err_add_context(err, "%s", key);
    properties_free(&plan.settings);
    free(prefix);
    return ok;
}

bool worker_topics_ensure(klamm_admin *admin, const struct worker_config *config, struct err *err) {
    struct topic_plan configs = {config->config_topic, 1, config->config_replicas};
    struct topic_plan offsets = {config->offset_topic, config->offset_partitions,
                                 config->offset_replicas};
    struct topic_plan statuses = {config->status_topic, config->status_partitions,
                                  config->status_replicas};
    return ensure(admin, config, "config", "config.storage.topic", configs, err) &&
           ensure(admin, config, "offset", "offset.storage.topic", offsets, err) &&
           ensure(admin, config, "status", "status.storage.topic", statuses, err);
}

bool worker_topics_ensure_offsets(klamm_admin *admin, const struct worker_config *config,
                                  const char *name, struct err *err) {
    struct topic_plan plan = {name, config->offset_partitions, config->offset_replicas};
    if (!worker_is_distributed(config))
        plan.partition_count = plan.replication_factor = -1;
    return ensure(admin, config, "offset", "offsets.storage.topic", plan, err);
}
