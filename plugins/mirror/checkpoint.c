/* MirrorCheckpointConnector: finds the groups that read mirrored topics, and divides them among
 * tasks. */
#include "classes.h"
#include "flow.h"
#include "survey.h"

/* A survey's details are the groups' weights: how many mirrored partitions each has an offset in.
 */
struct connector {
    struct mirror_flow flow;
    struct mirror_filter groups;
    struct mirror_surveyor surveyor;
};

static klamm_error *survey_group(struct mirror_flow *flow, const char *id,
                                 struct mirror_survey *survey) {
    klamm_outcome_list *offsets;
    klamm_error *error =
        klamm_admin_list_group_offsets(flow->admins[MIRROR_SOURCE], id, NULL, &offsets);
    if (klamm_error_is_retriable(error) || (error && klamm_context_is_stopping(flow->context)))
        return error;
    if (error) {
        mirror_flow_warn_take(flow, klamm_error_within(error, "a group gets no checkpoints"));
        return NULL;
    }
    uint64_t weight = 0;
    for (size_t i = 0; i < klamm_outcome_list_count(offsets); i++) {
        const char *topic = klamm_outcome_name(klamm_outcome_list_get(offsets, i));
        weight += mirror_filter_passes(&flow->topics, topic) && mirror_flow_allows(flow, topic);
    }
    klamm_outcome_list_free(offsets);
    if (weight == 0)
        return NULL;
    if (survey->count == MIRROR_MAX_ITEMS)
        return klamm_fail("more than %d groups read mirrored topics; divide them among connectors "
                          "with the setting groups",
                          MIRROR_MAX_ITEMS);
    survey->names[survey->count] = mirror_escape_group(id, survey->arena);
    ((uint64_t *)survey->details)[survey->count++] = weight;
    return NULL;
}

static klamm_error *take_survey(void *state, struct mirror_survey *survey) {
    struct connector *connector = state;
    struct mirror_flow *flow = &connector->flow;
    klamm_group_list *groups = NULL;
    klamm_error *error = klamm_admin_list_groups(flow->admins[MIRROR_SOURCE], NULL, &groups);
    size_t count = klamm_group_list_count(groups);
    survey->names = klamm_allocate(survey->arena, count, sizeof(*survey->names));
    survey->details = klamm_allocate(survey->arena, count, sizeof(uint64_t));
    for (size_t i = 0; !error && i < count; i++) {
        const klamm_group *group = klamm_group_list_get(groups, i);
        const char *id = klamm_group_id(group);
        if (*id && klamm_group_type_of(group) != KLAMM_GROUP_SHARE &&
            mirror_filter_passes(&connector->groups, id))
            error = survey_group(flow, id, survey);
    }
    klamm_group_list_free(groups);
    survey->summary =
        klamm_printf(survey->arena, "translating the offsets of %zu groups", survey->count);
    return mirror_flow_blame(flow, MIRROR_SOURCE, error);
}

static klamm_error *tend(void *state) {
    struct mirror_surveyor *surveyor = &((struct connector *)state)->surveyor;
    bool is_due = !surveyor->has_started || mirror_timer_is_due(&surveyor->timer);
    klamm_error *error = is_due ? mirror_surveyor_refresh(surveyor) : NULL;
    if (!error)
        mirror_timer_rest(surveyor->context, &surveyor->timer, NULL);
    return error;
}

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    klamm_error *error = mirror_flow_open(context, config, sizeof(struct connector), state);
    if (error || !klamm_config_boolean(config, "enabled"))
        return error;
    struct connector *connector = *state;
    struct mirror_flow *flow = &connector->flow;
    connector->surveyor = (struct mirror_surveyor){context, take_survey, connector,
                                                   mirror_timer_new(config, "refresh.groups")};
    error = mirror_filter_open(flow, "groups", "groups.exclude", &connector->groups);
    if (!error)
        error = mirror_flow_lend_admin(flow, MIRROR_SOURCE);
    if (!error)
        error = mirror_flow_lend_admin(flow, MIRROR_TARGET);
    if (!error)
        error = mirror_flow_create_own_topic(flow, MIRROR_TARGET,
                                             mirror_checkpoints_topic(&flow->naming, flow->scratch),
                                             "checkpoints.topic.replication.factor");
    return error ? error : tend(connector);
}

static klamm_error *plan(void *state, int32_t max_tasks) {
    (void)max_tasks;
    const struct connector *connector = state;
    const struct mirror_survey *survey = &connector->surveyor.last;
    return klamm_plan_grouped(connector->flow.context, MIRROR_ASSIGNED_GROUPS, survey->names,
                              survey->details, survey->count);
}

static void stop(void *state) {
    struct connector *connector = state;
    mirror_surveyor_close(&connector->surveyor);
    mirror_filter_close(&connector->groups);
    mirror_flow_close(&connector->flow);
}

static void check(klamm_config *config) {
    mirror_check_names(config);
    if (!klamm_config_boolean(config, "enabled"))
        return;
    mirror_check_factor(config, "checkpoints.topic.replication.factor");
    mirror_check_clients(config, MIRROR_SOURCE);
    mirror_check_clients(config, MIRROR_TARGET);
    struct mirror_timer emit = mirror_timer_new(config, "emit.checkpoints");
    struct mirror_timer sync = mirror_timer_new(config, "sync.group.offsets");
    if (mirror_timer_is_off(&emit) && mirror_timer_is_off(&sync))
        klamm_config_reject(config, "emit.checkpoints.enabled",
                            "MirrorCheckpointConnector has nothing to do with both "
                            "emit.checkpoints.enabled and sync.group.offsets.enabled off");
    if (!klamm_config_boolean(config, "emit.offset-syncs.enabled"))
        klamm_config_reject(config, "emit.offset-syncs.enabled",
                            "MirrorCheckpointConnector can't run without offset syncs");
}

static klamm_error *check_offset(const klamm_config *config, const klamm_value *partition,
                                 const klamm_value *offset) {
    (void)config;
    return mirror_check_offset((struct mirror_offset_form){{"group", "topic"}, true, true},
                               partition, offset);
}

static const klamm_key keys[] = {
    MIRROR_FLOW_KEYS,
    MIRROR_TOPIC_KEYS,
    KLAMM_TASK_GROUPING_KEY("contiguous"),
    {"groups", KLAMM_KEY_LIST, ".*", "Patterns of the groups whose offsets are translated.",
     KLAMM_KEY_PATTERN},
    {"groups.exclude", KLAMM_KEY_LIST, "console-consumer-.*,connect-.*,__.*",
     "Patterns of groups to leave out all the same.", KLAMM_KEY_PATTERN},
    MIRROR_OLD_KEY("groups"),
    {"group.filter.class", KLAMM_KEY_CLASS, MIRROR_CLASS("DefaultGroupFilter"), MIRROR_NO_JAVA,
     KLAMM_KEY_REFUSED},
    MIRROR_TIMER_KEYS("refresh.groups", "true", "600", "look for new groups"),
    MIRROR_TIMER_KEYS("emit.checkpoints", "true", "60", "write checkpoints"),
    MIRROR_TIMER_KEYS("sync.group.offsets", "false", "60",
                      "commit translated offsets for the target's idle groups"),
    MIRROR_FACTOR_KEY("checkpoints.topic.replication.factor", KLAMM_KEY_SHORT, "3",
                      "the topic of checkpoints"),
};

const klamm_source_class mirror_checkpoint_class = {
    .base = {sizeof(klamm_source_class), KLAMM_KIND_SOURCE,
             MIRROR_CLASS("MirrorCheckpointConnector"), .keys = keys, .key_count = COUNT_OF(keys),
             .check = check},
    .planner = {start, plan, tend, stop},
    .start = mirror_checkpoint_task_start,
    .poll = mirror_checkpoint_task_poll,
    .stop = mirror_checkpoint_task_stop,
    .check_offset = check_offset,
};
