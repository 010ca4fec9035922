/* MirrorSourceConnector: finds the topics to mirror, makes their copies on the target, and divides
 * their partitions among tasks. */
#include "classes.h"
#include "survey.h"
#include "table.h"
#include "target_topic.h"

/* A survey's details: the topics whose copies are ready for records, sorted by name. */
struct ready_topics {
    struct mirror_topic *topics;
    size_t count;
};

struct connector {
    struct mirror_flow flow;
    struct mirror_setting_rules rules;
    struct mirror_surveyor surveyor; /* Of partitions. */
    struct mirror_timer settings_sync;
};

/* Finding topics */

/* Clusters that were set up from one template share a cluster id, but never a topic's id. */
static bool is_same_topic(const klamm_topic *topic, const klamm_topic *other) {
    return other && klamm_topic_id(topic) && klamm_topic_id(other) &&
           strcmp(klamm_topic_id(topic), klamm_topic_id(other)) == 0;
}

static bool is_wanted(const struct mirror_flow *flow, const klamm_topic *topic,
                      const klamm_topic_list *targets) {
    const char *name = klamm_topic_name(topic);
    bool is_chosen = mirror_filter_passes(&flow->topics, name) ||
                     (mirror_is_heartbeats(&flow->naming, name) &&
                      klamm_config_boolean(flow->config, "heartbeats.replication.enabled"));
    /* A cluster that is mirrored into itself would otherwise copy each copy. */
    bool is_own_copy = is_same_topic(topic, mirror_find_topic(targets, name)) &&
                       mirror_has_been_on(&flow->naming, name, flow->naming.source_alias);
    return is_chosen && !is_own_copy && mirror_flow_allows(flow, name) &&
           !(klamm_topic_flags(topic) & KLAMM_TOPIC_INTERNAL);
}

/* Gives the copy as many partitions as the original. */
static klamm_error *prepare_copy(struct connector *connector, const struct mirror_topic *topic,
                                 int32_t present_count) {
    struct mirror_flow *flow = &connector->flow;
    if (present_count >= topic->partition_count)
        return NULL;
    klamm_error *error;
    if (present_count == 0) {
        error = mirror_topic_create(flow, &connector->rules, topic);
    } else {
        error = klamm_admin_add_partitions(flow->admins[MIRROR_TARGET], topic->target_name,
                                           topic->partition_count, NULL);
        error = mirror_flow_blame(
            flow, MIRROR_TARGET,
            klamm_error_within(error, "adding partitions to %s", topic->target_name));
    }
    if (!error)
        klamm_log(flow->context, KLAMM_INFO, "%s now has %d partitions, as %s has on the source",
                  topic->target_name, topic->partition_count, topic->name);
    /* Another has been first, or the list came from a broker that had yet to hear of our change. */
    int32_t code = klamm_error_code(error);
    if (code == (present_count == 0 ? MIRROR_TOPIC_ALREADY_EXISTS : MIRROR_INVALID_PARTITIONS)) {
        klamm_error *again = klamm_fail_for_now("%s", klamm_error_message(error));
        klamm_error_free(error);
        return again;
    }
    return error;
}

/* One topic's trouble does not hold up the others. A cluster's does, and so does a replication
 * factor that cannot be had from the start, since that is a mistake in the settings. */
static bool is_trouble_of_one_topic(const struct connector *connector, const klamm_error *error) {
    int32_t code = klamm_error_code(error);
    if (code == MIRROR_INVALID_REPLICATION_FACTOR)
        return connector->surveyor.has_started;
    return code == MIRROR_UNKNOWN_TOPIC || (!klamm_error_is_retriable(error) &&
                                            !klamm_context_is_stopping(connector->flow.context));
}

static klamm_error *survey_topic(struct connector *connector, const klamm_topic *original,
                                 const klamm_topic_list *targets, struct mirror_survey *survey) {
    struct mirror_flow *flow = &connector->flow;
    struct mirror_topic topic = {klamm_printf(survey->arena, "%s", klamm_topic_name(original))};
    topic.target_name = mirror_target_topic(&flow->naming, topic.name, survey->arena);
    topic.partition_count = (int32_t)klamm_topic_partition_count(original);
    const klamm_topic *copy = mirror_find_topic(targets, topic.target_name);
    size_t transform_count;
    klamm_config_list(flow->config, "transforms", flow->scratch, &transform_count);
    if (is_same_topic(original, copy) && transform_count == 0)
        return klamm_fail("%s would be copied into itself without end: the source and the target "
                          "are one cluster, and the topic keeps its name",
                          topic.name);
    if (survey->count + (size_t)topic.partition_count > MIRROR_MAX_ITEMS)
        return klamm_fail("the topics to mirror have more than %d partitions; divide them among "
                          "connectors with the setting topics",
                          MIRROR_MAX_ITEMS);
    if (klamm_topic_error(original)) {
        klamm_log(flow->context, KLAMM_WARN, "%s is not mirrored for now: %s", topic.name,
                  klamm_error_message(klamm_topic_error(original)));
        survey->is_partial = true;
        return NULL;
    }
    int32_t present_count = copy ? (int32_t)klamm_topic_partition_count(copy) : 0;
    klamm_error *error = prepare_copy(connector, &topic, present_count);
    if (error && !is_trouble_of_one_topic(connector, error))
        return error;
    if (error) {
        mirror_flow_warn_take(flow, klamm_error_within(error, "%s is not %smirrored", topic.name,
                                                       present_count > 0 ? "wholly " : ""));
        topic.partition_count = present_count;
        survey->is_partial = true;
    }
    struct ready_topics *ready = survey->details;
    if (topic.partition_count > 0)
        ready->topics[ready->count++] = topic;
    survey->count += (size_t)topic.partition_count;
    return NULL;
}

static klamm_error *list_topics(struct mirror_flow *flow, enum mirror_side side,
                                klamm_topic_list **list) {
    return mirror_flow_blame(flow, side, klamm_admin_list_topics(flow->admins[side], NULL, list));
}

static void name_partitions(struct mirror_survey *survey) {
    const struct ready_topics *ready = survey->details;
    const char **next = survey->names = klamm_allocate(survey->arena, survey->count, sizeof(*next));
    for (size_t i = 0; i < ready->count; i++) {
        for (int32_t partition = 0; partition < ready->topics[i].partition_count; partition++)
            *next++ = klamm_printf(survey->arena, "%s-%d", ready->topics[i].name, partition);
    }
    survey->summary = klamm_printf(survey->arena, "mirroring %zu partitions of %zu topics",
                                   survey->count, ready->count);
}

static klamm_error *take_survey(void *state, struct mirror_survey *survey) {
    struct connector *connector = state;
    struct mirror_flow *flow = &connector->flow;
    klamm_topic_list *sources = NULL, *targets = NULL;
    klamm_error *error = list_topics(flow, MIRROR_SOURCE, &sources);
    if (!error)
        error = list_topics(flow, MIRROR_TARGET, &targets);
    size_t count = klamm_topic_list_count(sources);
    struct ready_topics *ready = survey->details = klamm_allocate(survey->arena, 1, sizeof(*ready));
    ready->topics = klamm_allocate(survey->arena, count, sizeof(*ready->topics));
    for (size_t i = 0; !error && i < count; i++) {
        klamm_arena_clear(flow->scratch);
        const klamm_topic *topic = klamm_topic_list_get(sources, i);
        if (is_wanted(flow, topic, targets))
            error = survey_topic(connector, topic, targets, survey);
    }
    klamm_topic_list_free(sources);
    klamm_topic_list_free(targets);
    name_partitions(survey);
    return error;
}

static klamm_error *sync_settings(struct connector *connector) {
    struct mirror_flow *flow = &connector->flow;
    const struct ready_topics *ready = connector->surveyor.last.details;
    for (size_t i = 0; i < ready->count; i++) {
        klamm_arena_clear(flow->scratch);
        const struct mirror_topic *topic = &ready->topics[i];
        klamm_error *error = mirror_topic_sync_settings(flow, &connector->rules, topic);
        if (error && !is_trouble_of_one_topic(connector, error))
            return error;
        if (klamm_error_code(error) == MIRROR_UNKNOWN_TOPIC)
            klamm_error_free(error); /* It is just made or just deleted. */
        else
            mirror_flow_warn_take(
                flow, klamm_error_within(error, "copying the settings of %s", topic->name));
    }
    mirror_timer_restart(&connector->settings_sync);
    return NULL;
}

/* Planning */

static void note_sizes(const klamm_folder *folder, const struct mirror_table *weights,
                       klamm_arena *arena) {
    for (size_t i = 0; i < klamm_folder_replica_count(folder); i++) {
        const klamm_stored_replica *replica = klamm_folder_replica_at(folder, i);
        const char *name = klamm_printf(arena, "%s-%d", klamm_stored_replica_topic(replica),
                                        klamm_stored_replica_partition(replica));
        uint64_t **weight = mirror_table_find(weights, mirror_table_key(name));
        int64_t size_bytes = klamm_stored_replica_size_bytes(replica);
        if (weight && size_bytes > 0 && (uint64_t)size_bytes > **weight)
            **weight = (uint64_t)size_bytes;
    }
}

/* A partition weighs as much as its largest replica on the source. */
static klamm_error *weigh(struct mirror_flow *flow, const char *const *names, size_t count,
                          uint64_t *weights) {
    klamm_admin *admin = flow->admins[MIRROR_SOURCE];
    struct mirror_table by_name = {0};
    for (size_t i = 0; i < count; i++) {
        weights[i] = 1;
        uint64_t **weight =
            mirror_table_add(&by_name, mirror_table_key(names[i]), sizeof(*weight), flow->scratch);
        *weight = &weights[i];
    }
    klamm_cluster *cluster = NULL;
    klamm_error *error = klamm_admin_describe_cluster(admin, NULL, &cluster);
    for (size_t i = 0; !error && i < klamm_cluster_broker_count(cluster); i++) {
        const klamm_broker *broker = klamm_cluster_broker_at(cluster, i);
        klamm_folder_list *folders = NULL;
        if (!(klamm_broker_flags(broker) & KLAMM_BROKER_FENCED))
            error = klamm_admin_describe_folders(admin, klamm_broker_id(broker), NULL, &folders);
        for (size_t j = 0; j < klamm_folder_list_count(folders); j++)
            note_sizes(klamm_folder_list_get(folders, j), &by_name, flow->scratch);
        klamm_folder_list_free(folders);
    }
    klamm_cluster_free(cluster);
    mirror_table_clear(&by_name);
    return mirror_flow_blame(
        flow, MIRROR_SOURCE,
        klamm_error_within(error, "getting partitions' sizes for task.grouping=weighted"));
}

static klamm_error *plan(void *state, int32_t max_tasks) {
    struct connector *connector = state;
    struct mirror_flow *flow = &connector->flow;
    const char *const *names = connector->surveyor.last.names;
    size_t count = connector->surveyor.last.count;
    klamm_arena_clear(flow->scratch);
    uint64_t *weights = NULL;
    if (count > 1 && max_tasks > 1 &&
        strcmp(klamm_config_text(flow->config, "task.grouping"), "weighted") == 0) {
        weights = klamm_allocate(flow->scratch, count, sizeof(*weights));
        klamm_error *error = weigh(flow, names, count, weights);
        if (error)
            return error;
    }
    return klamm_plan_grouped(flow->context, MIRROR_ASSIGNED_PARTITIONS, names, weights, count);
}

/* The connector */

static klamm_error *start(klamm_context *context, const klamm_config *config, void **state) {
    klamm_error *error = mirror_flow_open(context, config, sizeof(struct connector), state);
    if (error || !klamm_config_boolean(config, "enabled"))
        return error;
    struct connector *connector = *state;
    struct mirror_flow *flow = &connector->flow;
    connector->surveyor = (struct mirror_surveyor){context, take_survey, connector,
                                                   mirror_timer_new(config, "refresh.topics")};
    connector->settings_sync = mirror_timer_new(config, "sync.topic.configs");
    connector->rules.copies_defaults =
        strcmp(klamm_config_text(config, "use.defaults.from"), "source") == 0;
    error = mirror_filter_open(flow, NULL, "config.properties.exclude", &connector->rules.keys);
    if (!error)
        error = mirror_flow_lend_admin(flow, MIRROR_SOURCE);
    if (!error)
        error = mirror_flow_lend_admin(flow, MIRROR_TARGET);
    if (!error && klamm_config_boolean(config, "emit.offset-syncs.enabled"))
        error = mirror_flow_create_own_topic(flow, flow->syncs_side, flow->syncs_topic,
                                             "offset-syncs.topic.replication.factor");
    if (!error)
        error = mirror_surveyor_refresh(&connector->surveyor);
    if (error)
        return error;
    if (!klamm_config_has(config, "sync.topic.acls.enabled"))
        klamm_log(context, KLAMM_WARN,
                  "ACLs are not copied, though Kafka's connector copies them by default; set "
                  "sync.topic.acls.enabled=false to say that you know");
    mirror_timer_rest(context, &connector->surveyor.timer, &connector->settings_sync);
    return NULL;
}

static klamm_error *tend(void *state) {
    struct connector *connector = state;
    klamm_error *error = NULL;
    if (!connector->surveyor.has_started)
        return NULL;
    if (mirror_timer_is_due(&connector->surveyor.timer))
        error = mirror_surveyor_refresh(&connector->surveyor);
    else if (mirror_timer_is_due(&connector->settings_sync))
        error = sync_settings(connector);
    if (!error)
        mirror_timer_rest(connector->flow.context, &connector->surveyor.timer,
                          &connector->settings_sync);
    return error;
}

static void stop(void *state) {
    struct connector *connector = state;
    mirror_surveyor_close(&connector->surveyor);
    mirror_filter_close(&connector->rules.keys);
    mirror_flow_close(&connector->flow);
}

static void check(klamm_config *config) {
    mirror_check_names(config);
    if (!klamm_config_boolean(config, "enabled"))
        return;
    mirror_check_factor(config, "replication.factor");
    mirror_check_factor(config, "offset-syncs.topic.replication.factor");
    mirror_check_clients(config, MIRROR_SOURCE);
    mirror_check_clients(config, MIRROR_TARGET);
}

static klamm_error *check_offset(const klamm_config *config, const klamm_value *partition,
                                 const klamm_value *offset) {
    (void)config;
    return mirror_check_offset((struct mirror_offset_form){{"cluster", "topic"}, true}, partition,
                               offset);
}

static klamm_error *check_exactly_once(const klamm_config *config) {
    return mirror_reads_committed(config)
               ? NULL
               : klamm_fail("Records that the source has aborted would be committed on the target; "
                            "set source.consumer.isolation.level=read_committed.");
}

static const klamm_key keys[] = {
    MIRROR_FLOW_KEYS,
    MIRROR_TOPIC_KEYS,
    KLAMM_TASK_GROUPING_KEY("round-robin"),
    MIRROR_TIMER_KEYS("refresh.topics", "true", "600", "look for new topics and partitions"),
    MIRROR_TIMER_KEYS("sync.topic.configs", "true", "600", "copy changes to topics' settings"),
    MIRROR_FACTOR_KEY("replication.factor", KLAMM_KEY_INT, "2", "each new copy of a topic"),
    MIRROR_FACTOR_KEY("offset-syncs.topic.replication.factor", KLAMM_KEY_SHORT, "3",
                      "the topic of offset syncs"),
    {"config.properties.exclude", KLAMM_KEY_LIST,
     "follower.replication.throttled.replicas,leader.replication.throttled.replicas,"
     "message.timestamp.difference.max.ms,log.message.timestamp.before.max.ms,"
     "log.message.timestamp.after.max.ms,message.timestamp.type,unclean.leader.election.enable,"
     "min.insync.replicas",
     "Patterns of the topic settings that are not copied.", KLAMM_KEY_PATTERN},
    MIRROR_OLD_KEY("config.properties"),
    {"config.property.filter.class", KLAMM_KEY_CLASS, MIRROR_CLASS("DefaultConfigPropertyFilter"),
     MIRROR_NO_JAVA, KLAMM_KEY_REFUSED},
    {"use.defaults.from", KLAMM_KEY_STRING, "target",
     "Whose value a copy gets where the original has no setting of its own.",
     .choices = "source,target"},
    {"sync.topic.acls.enabled", KLAMM_KEY_BOOLEAN, "false", "This connector does not copy ACLs.",
     KLAMM_KEY_REFUSED},
    {"offset.lag.max", KLAMM_KEY_LONG, "100", "The most records between two offset syncs.",
     .min = 0, .max = INT64_MAX},
    {"heartbeats.replication.enabled", KLAMM_KEY_BOOLEAN, "true",
     "Whether heartbeats are mirrored even if the setting topics leaves them out."},
};

const klamm_source_class mirror_source_class = {
    .base = {sizeof(klamm_source_class), KLAMM_KIND_SOURCE, MIRROR_CLASS("MirrorSourceConnector"),
             .keys = keys, .key_count = COUNT_OF(keys), .check = check},
    .planner = {start, plan, tend, stop},
    .start = mirror_source_task_start,
    .poll = mirror_source_task_poll,
    .delivered = mirror_source_task_delivered,
    .committed = mirror_source_task_committed,
    .stop = mirror_source_task_stop,
    .check_offset = check_offset,
    .check_exactly_once = check_exactly_once,
};
