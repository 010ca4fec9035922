#include "controller/settings.h"

#include "base/logger.h"
#include "base/repeats.h"
#include "base/text.h"
#include "controller/cordons.h"
#include "controller/leader_racks.h"
#include "controller/partition_change.h"
#include "controller/tiering.h"
#include "metadata/record.h"
#include "metadata/topic_name.h"

#define MIN_ISR_KEY "min.insync.replicas"

enum { MAX_GROUPS_WITH_SETTINGS = 1000 * 1000 };

struct target {
    enum settings_scope scope;
    struct uuid topic_id;
    int32_t broker_id;
    const struct properties *settings; /* May be null. */
    const char *group_id;
};

static bool find_group(const struct image *image, const char *id, struct target *target,
                       struct err *err) {
    *target = (struct target){SCOPE_GROUP, .settings = image_find_group_settings(image, id),
                              .group_id = id};
    if (id[0] == '\0')
        return fail(err, INVALID_REQUEST, "the group's name is empty");
    return target->settings || image->group_overrides.count < MAX_GROUPS_WITH_SETTINGS ||
           fail(err, POLICY_VIOLATION, "%d groups have settings, which is the limit; delete some",
                MAX_GROUPS_WITH_SETTINGS);
}

static bool find_target(const struct image *image, const struct settings_request *request,
                        struct target *target, struct err *err) {
    const char *name = request->resource_name;
    if (request->resource_type == CONFIG_RESOURCE_TOPIC) {
        const struct topic_state *topic = image_find_topic(image, name);
        if (!topic && name[0] == '\0')
            return fail(err, INVALID_REQUEST, "the topic's name is empty");
        if (!topic)
            return topic_name_check(name, err) &&
                   fail(err, UNKNOWN_TOPIC_OR_PARTITION, "there is no topic '%s'", name);
        *target = (struct target){SCOPE_TOPIC, topic->id, NO_BROKER, &topic->settings};
        return true;
    }
    if (request->resource_type == CONFIG_RESOURCE_GROUP)
        return find_group(image, name, target, err);
    if (request->resource_type != CONFIG_RESOURCE_BROKER)
        return fail(err, INVALID_REQUEST,
                    "the resource type is %d, but only topics (2), brokers (4) and groups (32) "
                    "have settings",
                    request->resource_type);
    *target = (struct target){name[0] ? SCOPE_BROKER : SCOPE_CLUSTER, .broker_id = NO_BROKER};
    if (name[0] &&
        !(text_to_i32(name, &target->broker_id) && image_find_broker(image, target->broker_id)))
        return fail(err, INVALID_REQUEST,
                    "the cluster has no broker '%s'; give a broker's id, or nothing for all", name);
    target->settings = image_find_broker_settings(image, target->broker_id);
    return true;
}

static void emit_setting(const struct target *target, const char *key, const char *value,
                         struct controller_step *step) {
    if (target->scope == SCOPE_TOPIC)
        WRITE_RECORD(step->records, topic_setting_record, target->topic_id, key, value);
    else if (target->scope == SCOPE_GROUP)
        WRITE_RECORD(step->records, group_setting_record, target->group_id, key, value);
    else
        WRITE_RECORD(step->records, broker_setting_record, target->broker_id, key, value);
}

static void emit_difference(const struct target *target, const struct properties *wanted,
                            struct controller_step *step) {
    for (size_t i = 0; target->settings && i < target->settings->entries.count; i++) {
        const char *key = target->settings->entries.items[i].key;
        if (!properties_find(wanted, key))
            emit_setting(target, key, NULL, step);
    }
    for (size_t i = 0; i < wanted->entries.count; i++) {
        const struct property *setting = &wanted->entries.items[i];
        if (!text_equal(setting->value, properties_get(target->settings, setting->key)))
            emit_setting(target, setting->key, setting->value, step);
    }
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const struct setting_change *)a)->key, ((const struct setting_change *)b)->key);
}

static bool check_keys_are_distinct(const struct settings_request *request, struct arena *arena,
                                    struct err *err) {
    const enum repeat *repeats =
        FIND_REPEATS(arena, request->changes, request->change_count, compare_keys);
    for (int32_t i = 0; i < request->change_count; i++)
        if (repeats[i] != NOT_REPEATED)
            return fail(err, INVALID_REQUEST, "the request changes '%s' more than once",
                        request->changes[i].key);
    return true;
}

/* Else each node would fall back on its own file, and a leader might not freeze its high watermark
 * when the controller counts on it. */
static bool check_min_isr_stays(const struct target *target, const struct properties *wanted,
                                struct err *err) {
    return target->scope != SCOPE_CLUSTER || properties_find(wanted, MIN_ISR_KEY) ||
           !properties_find(target->settings, MIN_ISR_KEY) ||
           fail(err, INVALID_CONFIG,
                "the cluster's " MIN_ISR_KEY " can be changed but not removed, since leaders and "
                "the controller must agree on it");
}

/* A value that is already set may name a folder that has gone since. */
static bool check_cordons(const struct image *image, const struct target *target,
                          const struct properties *wanted, struct err *err) {
    const char *value = properties_get(wanted, CORDONS_KEY);
    return target->scope != SCOPE_BROKER ||
           text_equal(value, properties_get(target->settings, CORDONS_KEY)) ||
           broker_check_cordons(image_find_broker(image, target->broker_id), value, err);
}

static void revisit_topic(const struct controller *before, const struct controller *after,
                          struct uuid id, struct controller_step *step) {
    const struct topic_state *topic = image_find_topic_by_id(&after->image, id);
    struct topic_config config = topic_config_resolve(after->config, &topic->settings);
    const struct properties *old_settings = &image_find_topic_by_id(&before->image, id)->settings;
    struct topic_config old = topic_config_resolve(before->config, old_settings);
    bool is_new_minimum = config.min_insync_replicas != old.min_insync_replicas;
    if (!is_new_minimum &&
        config.unclean_leader_election_enable == old.unclean_leader_election_enable &&
        text_equal(properties_get(&topic->settings, LEADER_RACKS_KEY),
                   properties_get(old_settings, LEADER_RACKS_KEY)))
        return;
    TREE_EACH(&topic->partitions, struct partition_state, partition) {
        struct partition_change change;
        partition_change_begin(&change, after, topic, partition);
        /* Without a leader no watermark can move, so the eligible replicas remain so. */
        if (is_new_minimum && partition->leader != NO_BROKER)
            change.elr.count = 0;
        partition_change_end(&change, step);
    }
}

/* For the settings that elections depend on. */
static void revisit_partitions(const struct controller *before, const struct target *target,
                               size_t mark, struct controller_step *step) {
    const struct controller *after = controller_foresee(before, step, mark);
    const struct topic_config *old = &before->config->topic_defaults,
                              *defaults = &after->config->topic_defaults;
    if (target->scope == SCOPE_TOPIC) {
        revisit_topic(before, after, target->topic_id, step);
    } else if (defaults->min_insync_replicas != old->min_insync_replicas ||
               defaults->unclean_leader_election_enable != old->unclean_leader_election_enable) {
        TREE_EACH(&after->image.topics, struct topic_state, topic) {
            revisit_topic(before, after, topic->id, step);
        }
    }
}

bool controller_alter_settings(const struct controller *controller,
                               const struct settings_request *request, struct controller_step *step,
                               struct err *err) {
    struct target target;
    if (!check_keys_are_distinct(request, step->arena, err) ||
        !find_target(&controller->image, request, &target, err))
        return false;
    struct properties wanted = {0};
    if (target.settings && !request->starts_afresh)
        wanted = properties_copy(target.settings);
    bool ok = true;
    for (int32_t i = 0; ok && i < request->change_count; i++) {
        const struct setting_change *change = &request->changes[i];
        ok = settings_apply(&wanted, target.scope, change->operation, change->key, change->value,
                            err);
    }
    ok =
        ok && settings_check(&wanted, target.scope, controller->config, err) &&
        check_min_isr_stays(&target, &wanted, err) &&
        (target.scope != SCOPE_TOPIC || controller_check_tiering(controller, request->resource_name,
                                                                 target.settings, &wanted, err)) &&
        check_cordons(&controller->image, &target, &wanted, err);
    if (ok && !request->validates_only) {
        size_t mark = step->records->size;
        emit_difference(&target, &wanted, step);
        revisit_partitions(controller, &target, mark, step);
    }
    properties_free(&wanted);
    return ok;
}

void controller_record_min_isr(const struct controller *controller, struct controller_step *step) {
    const struct broker_config *config = controller->config;
    int32_t in_force = config->topic_defaults.min_insync_replicas, own;
    const char *own_text = properties_get(&config->static_settings, MIN_ISR_KEY);
    if (!properties_find(&config->cluster_settings, MIN_ISR_KEY))
        WRITE_RECORD(step->records, broker_setting_record, NO_BROKER, MIN_ISR_KEY,
                     arena_printf(step->arena, "%d", in_force));
    else if (own_text && text_to_i32(own_text, &own) && own != in_force)
        LOG_WARN("this node's " MIN_ISR_KEY " of %d has no effect, since the cluster's is %d; "
                 "change that one, as a dynamic default for all brokers",
                 own, in_force);
}
