/* Gathers a node's static settings at start-up, checks them, and reports those that do nothing. */
#include "base/logger.h"
#include "base/text.h"
#include "config/broker_build.h"
#include "config/connections.h"
#include "config/security.h"
#include "config/tiering.h"

/* They lie under the environment and --override. log.dir is the weaker name, so that either of the
 * two replaces it. */
static const struct property without_a_file[] = {
    {"listeners", "PLAINTEXT://localhost:9092"},
    {"log.dir", "./klamm-data"},
    {"http.listener", "auto"},
    {"offsets.topic.replication.factor", "1"},
    {"share.coordinator.state.topic.replication.factor", "1"},
    {"share.coordinator.state.topic.min.isr", "1"},
    {"transaction.state.log.replication.factor", "1"},
    {"transaction.state.log.min.isr", "1"},
    {"group.initial.rebalance.delay.ms", "0"},
    {"group.streams.initial.rebalance.delay.ms", "0"},
};

/* The row for a key, or for KEY in listener.name.NAME.[MECHANISM.]KEY. */
static const struct setting *find_row(const char *key, bool *is_per_listener) {
    *is_per_listener = text_starts_with(key, "listener.name.");
    const struct setting *setting = setting_find(&broker_settings, key);
    while (!setting && *is_per_listener && (key = strchr(key, '.')))
        setting = setting_find(&broker_settings, ++key);
    return setting;
}

static void drop_replaced_log_dir(struct properties *settings) {
    const struct property *log_dir = properties_find(settings, "log.dir");
    if (log_dir && !log_dir->origin && properties_find(settings, "log.dirs"))
        properties_remove(settings, "log.dir");
}

static bool check_values(const struct properties *settings, struct err *err) {
    for (size_t i = 0; i < settings->entries.count; i++) {
        const struct property *entry = &settings->entries.items[i];
        bool is_per_listener;
        const struct setting *setting = find_row(entry->key, &is_per_listener);
        if (setting && !setting_check(setting, entry, err))
            return false;
    }
    return true;
}

/* Gives both names the id that either has, as Kafka does. */
static bool unify_node_id(struct properties *settings, struct err *err) {
    const struct property *node = properties_find(settings, "node.id");
    const struct property *broker = properties_find(settings, "broker.id");
    long broker_id = broker ? strtol(broker->value, NULL, 10) : -1;
    if (broker_id < 0)
        broker = NULL;
    if (node && broker && strtol(node->value, NULL, 10) != broker_id)
        return setting_reject(broker, err, "the same as node.id, or no broker.id");
    if (node || broker) {
        struct property alias = node ? *node : *broker;
        alias.key = node ? "broker.id" : "node.id";
        properties_put(settings, alias);
    }
    return true;
}

static bool check_session_timeouts(const struct broker_config *config, struct err *err) {
    int32_t min = config->group_min_session_timeout_ms, max = config->group_max_session_timeout_ms;
    if (min <= max)
        return true;
    const struct property *high = broker_config_find(config, "group.max.session.timeout.ms");
    if (high)
        return setting_reject(high, err, "at least group.min.session.timeout.ms, which is %d", min);
    return setting_reject(broker_config_find(config, "group.min.session.timeout.ms"), err,
                          "at most group.max.session.timeout.ms, which is %d", max);
}

static bool check_placement(const struct broker_config *config, struct err *err) {
    const struct property *cordons = broker_config_find(config, CORDONS_KEY);
    const struct property *balancing = broker_config_find(config, "auto.replica.rebalance.enable");
    return (!cordons || !config->is_broker || cordons_check(cordons, config->log_dirs, err)) &&
           (!balancing || balancing_check(config, balancing, err));
}

static const char *name_of_default(const char *topic_key) {
    const struct setting *for_topics = setting_find(&topic_settings, topic_key);
    return for_topics ? for_topics->synonyms[0].name : NULL;
}

static bool is_secured(const struct broker_config *config) {
    bool is = config->is_http_listener_https || config->http_users_file ||
              config->listeners.of_controllers.protocol != SECURITY_PLAINTEXT;
    for (size_t i = 0; i < config->listeners.count; i++)
        is |= config->listeners.items[i].protocol != SECURITY_PLAINTEXT;
    return is;
}

static struct key_verdict judge_known(const struct broker_config *config, const struct setting *row,
                                      bool is_per_listener, const struct property *entry,
                                      struct arena *arena) {
    struct key_verdict verdict = key_verdict_of(&broker_settings, row, entry, arena);
    if (verdict.fate != KEY_HONOURED)
        return verdict;
    if (security_has_key(row->name) && !text_equal(row->name, "sasl.scram.initial.users"))
        return !config || is_secured(config)
                   ? verdict
                   : (struct key_verdict){KEY_IGNORED, "No listener has TLS or SASL."};
    return is_per_listener && !connections_find_prefixed(entry->key)
               ? (struct key_verdict){KEY_IGNORED, "It cannot be set for one listener."}
               : verdict;
}

struct key_verdict broker_judge_key(const struct broker_config *config,
                                    const struct properties *settings, const struct property *entry,
                                    struct arena *arena) {
    bool is_per_listener;
    const struct setting *row = find_row(entry->key, &is_per_listener);
    if (row)
        return judge_known(config, row, is_per_listener, entry, arena);
    if (tiering_has_key(settings, entry->key))
        return !config || config->tiering_enable
                   ? (struct key_verdict){KEY_HONOURED}
                   : (struct key_verdict){KEY_IGNORED,
                                          "remote.log.storage.system.enable is false."};
    const char *placer = properties_get(settings, "replica.placer.class.name");
    if (text_starts_with(entry->key, "replica.placer.") && placer && names_a_library(placer))
        return (struct key_verdict){KEY_HONOURED, "It is passed to the placer plug-in."};
    if (text_starts_with(entry->key, "config.providers."))
        return (struct key_verdict){KEY_HONOURED};
    if (name_of_default(entry->key))
        return (struct key_verdict){
            KEY_UNKNOWN, arena_printf(arena, "It is a topic's setting; its default is set by %s.",
                                      name_of_default(entry->key))};
    return key_verdict_of(&broker_settings, NULL, entry, arena);
}

static void report_unused(const struct broker_config *config) {
    const struct properties *settings = &config->static_settings;
    struct buffer ignored = {0};
    struct arena arena = {0};
    for (size_t i = 0; i < settings->entries.count; i++) {
        const struct property *entry = &settings->entries.items[i];
        enum key_fate fate = broker_judge_key(config, settings, entry, &arena).fate;
        if (fate == KEY_IGNORED)
            buffer_printf(&ignored, "%s%s", ignored.size > 0 ? ", " : "", entry->key);
        else if (fate == KEY_UNKNOWN && name_of_default(entry->key))
            LOG_WARN("%s: ignoring %s, which is a topic's setting; its default is set by %s",
                     entry->origin, entry->key, name_of_default(entry->key));
        else if (fate == KEY_UNKNOWN)
            setting_report_unknown(&broker_settings, entry);
    }
    if (ignored.size > 0)
        LOG_INFO("ignoring settings that mean nothing to Klamm: %s", buffer_text(&ignored));
    buffer_free(&ignored);
    arena_free(&arena);
}

struct broker_config *broker_config_load(const struct config_sources *sources, struct err *err) {
    struct properties settings = {0};
    for (size_t i = 0; !sources->file_name && i < COUNT_OF(without_a_file); i++)
        properties_put(&settings, without_a_file[i]);
    struct broker_config *config = NULL;
    if (config_sources_gather(sources, &settings, err) && check_values(&settings, err) &&
        unify_node_id(&settings, err)) {
        drop_replaced_log_dir(&settings);
        if (!sources->file_name)
            tiering_fit_to_one_broker(&settings);
        config = broker_config_build(&settings, NULL, NULL, err);
    }
    properties_free(&settings);
    if (!config || !check_session_timeouts(config, err) || !group_defaults_check(config, err) ||
        !check_placement(config, err) || !tiering_check_node(config, err) ||
        !connections_check(config, err)) {
        shared_unref(config);
        return NULL;
    }
    if (!sources->is_quiet)
        report_unused(config);
    if (config->offsets_topic_replication_factor > 1 && config->voter_count == 0)
        LOG_WARN("offsets.topic.replication.factor is %d but there is one broker; consumer groups "
                 "need it to be 1",
                 config->offsets_topic_replication_factor);
    return config;
}
