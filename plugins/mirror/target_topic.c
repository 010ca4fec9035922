#include "target_topic.h"

enum treatment { LEAVE, COPY, UNSET };

static bool is_default(const klamm_setting *setting) {
    return klamm_setting_source(setting) == KLAMM_SOURCE_DEFAULT ||
           klamm_setting_source(setting) == KLAMM_SOURCE_STATIC;
}

/* What one of the source's settings asks of the target. */
static enum treatment treat(const struct mirror_setting_rules *rules,
                            const klamm_setting *setting) {
    if (klamm_setting_flags(setting) & (KLAMM_SETTING_READ_ONLY | KLAMM_SETTING_SENSITIVE) ||
        !mirror_filter_passes(&rules->keys, klamm_setting_key(setting)))
        return LEAVE;
    if (is_default(setting) && !rules->copies_defaults)
        return klamm_setting_source(setting) == KLAMM_SOURCE_DEFAULT ? UNSET : LEAVE;
    return klamm_setting_value(setting) ? COPY : UNSET;
}

static const klamm_setting *find_setting(const klamm_setting_list *list, const char *key) {
    for (size_t i = 0; i < klamm_setting_list_count(list); i++) {
        if (strcmp(klamm_setting_key(klamm_setting_list_get(list, i)), key) == 0)
            return klamm_setting_list_get(list, i);
    }
    return NULL;
}

/* `target` is NULL for a topic that is yet to be made. A null value unsets its key. */
static klamm_property *find_changes(const struct mirror_setting_rules *rules,
                                    const klamm_setting_list *source,
                                    const klamm_setting_list *target, klamm_arena *arena,
                                    size_t *count) {
    klamm_property *changes =
        klamm_allocate(arena, klamm_setting_list_count(source), sizeof(*changes));
    *count = 0;
    for (size_t i = 0; i < klamm_setting_list_count(source); i++) {
        const klamm_setting *wanted = klamm_setting_list_get(source, i);
        const char *key = klamm_setting_key(wanted), *value = klamm_setting_value(wanted);
        const klamm_setting *found = find_setting(target, key);
        if (target && !found && is_default(wanted))
            continue; /* The target has no such setting, and nobody has asked for it. */
        const char *set = found && klamm_setting_source(found) == KLAMM_SOURCE_TOPIC
                              ? klamm_setting_value(found)
                              : NULL;
        enum treatment treatment = treat(rules, wanted);
        if (treatment == UNSET && set)
            changes[(*count)++] = (klamm_property){key, NULL};
        else if (treatment == COPY && (!set || strcmp(set, value) != 0))
            changes[(*count)++] = (klamm_property){key, value};
    }
    return changes;
}

static klamm_error *describe(struct mirror_flow *flow, enum mirror_side side, const char *name,
                             klamm_setting_list **list) {
    return mirror_flow_blame(
        flow, side,
        klamm_admin_describe_settings(flow->admins[side], KLAMM_RESOURCE_TOPIC, name, NULL, list));
}

static klamm_error *alter(struct mirror_flow *flow, const char *name, const klamm_property *changes,
                          size_t count) {
    return klamm_admin_alter_settings(flow->admins[MIRROR_TARGET], KLAMM_RESOURCE_TOPIC, name,
                                      changes, count, NULL);
}

static klamm_error *alter_singly(struct mirror_flow *flow, const char *name,
                                 const klamm_property *changes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        klamm_error *error = alter(flow, name, &changes[i], 1);
        if (klamm_error_is_retriable(error))
            return error;
        mirror_flow_warn_take(
            flow, klamm_error_within(error,
                                     "%s goes without the source's %s, which the target "
                                     "refuses; config.properties.exclude can leave it out",
                                     name, changes[i].key));
    }
    return NULL;
}

klamm_error *mirror_topic_create(struct mirror_flow *flow, const struct mirror_setting_rules *rules,
                                 const struct mirror_topic *topic) {
    klamm_admin *admin = flow->admins[MIRROR_TARGET];
    klamm_setting_list *source;
    klamm_error *error = describe(flow, MIRROR_SOURCE, topic->name, &source);
    if (error)
        return error;
    size_t count;
    const klamm_property *settings = find_changes(rules, source, NULL, flow->scratch, &count);
    klamm_topic_options options = KLAMM_TOPIC_OPTIONS_INIT;
    options.partition_count = topic->partition_count;
    options.replication_factor = mirror_flow_factor(flow, "replication.factor");
    options.settings = settings;
    options.setting_count = count;
    error = klamm_admin_create_topic(admin, topic->target_name, &options);
    if (klamm_error_code(error) == MIRROR_INVALID_CONFIG) {
        klamm_error_free(error);
        options.setting_count = 0;
        error = klamm_admin_create_topic(admin, topic->target_name, &options);
        if (!error)
            error = alter_singly(flow, topic->target_name, settings, count);
    }
    klamm_setting_list_free(source);
    return mirror_flow_blame(
        flow, MIRROR_TARGET,
        klamm_error_within(error, "creating %s with replication.factor=%s", topic->target_name,
                           klamm_config_text(flow->config, "replication.factor")));
}

klamm_error *mirror_topic_sync_settings(struct mirror_flow *flow,
                                        const struct mirror_setting_rules *rules,
                                        const struct mirror_topic *topic) {
    klamm_setting_list *source = NULL, *target = NULL;
    klamm_error *error = describe(flow, MIRROR_SOURCE, topic->name, &source);
    if (!error)
        error = describe(flow, MIRROR_TARGET, topic->target_name, &target);
    size_t count = 0;
    const klamm_property *changes =
        error ? NULL : find_changes(rules, source, target, flow->scratch, &count);
    if (count > 0) {
        error = alter(flow, topic->target_name, changes, count);
        if (error && !klamm_error_is_retriable(error)) {
            klamm_error_free(error);
            error = alter_singly(flow, topic->target_name, changes, count);
        }
        error = mirror_flow_blame(flow, MIRROR_TARGET, error);
    }
    klamm_setting_list_free(source);
    klamm_setting_list_free(target);
    return error;
}
