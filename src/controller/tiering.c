#include "controller/tiering.h"

#include "base/text.h"
#include "metadata/levels.h"
#include "metadata/topic_name.h"

static bool is_tiered(const struct controller *controller, const struct properties *settings) {
    return topic_config_resolve(controller->config, settings).remote_storage_enable;
}

bool controller_check_tiering(const struct controller *controller, const char *topic,
                              const struct properties *before, const struct properties *after,
                              struct err *err) {
    struct topic_config config = topic_config_resolve(controller->config, after);
    if (!config.remote_storage_enable)
        return config.remote_log_delete_on_disable || !is_tiered(controller, before) ||
               fail(err, INVALID_CONFIG,
                    "switching remote.storage.enable off deletes what is tiered, so it takes "
                    "remote.log.delete.on.disable=true; to keep that and copy no more, set "
                    "remote.log.copy.disable=true instead");
    if (topic_name_is_internal(topic) || text_equal(topic, "__remote_log_metadata"))
        return fail(err, INVALID_CONFIG,
                    "%s cannot have remote.storage.enable: brokers must be able to read it from "
                    "local disk",
                    topic);
    return controller->image.level >= TIERING_LEVEL ||
           fail(err, INVALID_CONFIG,
                "remote.storage.enable needs level %d of " LEVEL_FEATURE ", but the cluster is at "
                "%d; once every node is upgraded, run kafka-features.sh upgrade "
                "--feature " LEVEL_FEATURE "=%d",
                TIERING_LEVEL, controller->image.level, TIERING_LEVEL);
}

const struct topic_state *controller_find_tiered_topic(const struct controller *controller) {
    TREE_EACH(&controller->image.topics, struct topic_state, topic) {
        if (is_tiered(controller, &topic->settings))
            return topic;
    }
    return NULL;
}
