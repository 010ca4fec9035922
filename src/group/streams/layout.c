#include "group/streams/layout.h"

#include <inttypes.h>

struct survey {
    struct task_layout *layout;
    const struct topology *topology;
    int32_t *actual; /* By topic: its partitions, or 0 if it does not exist. */
};

#define hold_up(survey, why, ...)                                                                  \
    ((survey)->layout->status = (why),                                                             \
     (survey)->layout->detail = arena_printf(&(survey)->layout->arena, __VA_ARGS__), false)

static const char *summarize_names(const char *const *names, size_t count, struct arena *arena) {
    enum { MAX_SHOWN = 3 };
    const char *text = "";
    for (size_t i = 0; i < MIN(count, MAX_SHOWN); i++)
        text = arena_printf(arena, "%s%s%s", text, i > 0 ? ", " : "", names[i]);
    return count > MAX_SHOWN ? arena_printf(arena, "%s and %zu more", text, count - MAX_SHOWN)
                             : text;
}

static const char *name_of(const struct survey *survey, int32_t topic) {
    return survey->topology->names->names[topic];
}

static int32_t count_of(const struct survey *survey, int32_t topic) {
    return survey->actual[topic] > 0 ? survey->actual[topic]
                                     : survey->layout->partition_counts[topic];
}

static bool size_sources(struct survey *survey) {
    struct arena *arena = &survey->layout->arena;
    ARRAY(const char *) missing = {0};
    for (int32_t t = 0; t < survey->topology->names->count; t++) {
        if (!survey->topology->topics[t].is_source)
            continue;
        survey->layout->partition_counts[t] = survey->actual[t];
        if (survey->actual[t] == 0)
            ARRAY_PUSH(&missing, name_of(survey, t));
    }
    bool ok = missing.count == 0 ||
              hold_up(survey, MISSING_SOURCE_TOPICS, "Source topics %s are missing.",
                      summarize_names(missing.items, missing.count, arena));
    ARRAY_FREE(&missing);
    return ok;
}

static bool is_flexible(const struct survey *survey, int32_t number) {
    const struct topology_topic *topic = &survey->topology->topics[number];
    return !topic->is_source && topic->repartition->partitions == 0;
}

/* Topics that are joined need equal counts. Those that may have any follow the others, or if there
 * are none, their largest. */
static bool copartition(struct survey *survey, const int32_t *topics, int32_t count) {
    int32_t leader = NOT_FOUND, largest = 0;
    for (int32_t i = 0; i < count; i++) {
        largest = MAX(largest, count_of(survey, topics[i]));
        if (is_flexible(survey, topics[i]))
            continue;
        if (leader == NOT_FOUND)
            leader = topics[i];
        if (count_of(survey, topics[i]) != count_of(survey, leader))
            return hold_up(survey, INCORRECTLY_PARTITIONED_TOPICS,
                           "Topics that are joined need the same number of partitions, but %s has "
                           "%d and %s has %d.",
                           name_of(survey, leader), count_of(survey, leader),
                           name_of(survey, topics[i]), count_of(survey, topics[i]));
    }
    for (int32_t i = 0; i < count; i++)
        if (is_flexible(survey, topics[i]))
            survey->layout->partition_counts[topics[i]] =
                leader == NOT_FOUND ? largest : count_of(survey, leader);
    return true;
}

static bool size_joins(struct survey *survey, const struct subtopology *part) {
    bool ok = true;
    for (int32_t g = 0; ok && g < part->stored->copartition_group_count; g++) {
        const struct streams_group_topology_value_copartition_group *group =
            &part->stored->copartition_groups[g];
        ARRAY(int32_t) topics = {0};
        for (int32_t i = 0; i < group->source_topic_count; i++)
            ARRAY_PUSH(&topics, part->inputs[group->source_topics[i]]);
        for (int32_t i = 0; i < group->repartition_source_topic_count; i++)
            ARRAY_PUSH(&topics, part->inputs[part->stored->source_topic_count +
                                             group->repartition_source_topics[i]]);
        ok = copartition(survey, topics.items, (int32_t)topics.count);
        ARRAY_FREE(&topics);
    }
    return ok;
}

/* A table's source topic may serve as its changelog, and keeps its size. */
static bool size_tasks(struct survey *survey) {
    const struct topology *topology = survey->topology;
    struct task_layout *layout = survey->layout;
    int64_t total = 0;
    for (int32_t s = 0; s < topology->subtopology_count; s++) {
        const struct subtopology *part = &topology->subtopologies[s];
        for (int32_t i = 0; i < part->input_count; i++)
            layout->task_counts[s] = MAX(layout->task_counts[s], count_of(survey, part->inputs[i]));
        total += layout->task_counts[s];
        for (int32_t i = 0; i < part->stored->state_changelog_topic_count; i++) {
            int32_t t = topology_find_topic(topology, part->stored->state_changelog_topics[i].name);
            if (!topology->topics[t].readers)
                layout->partition_counts[t] =
                    MAX(layout->partition_counts[t], layout->task_counts[s]);
        }
    }
    layout->task_count = (int32_t)MIN(total, MAX_TASKS);
    return total <= MAX_TASKS ||
           hold_up(survey, INCORRECTLY_PARTITIONED_TOPICS,
                   "The topology has %" PRId64 " tasks, but the limit is %d.", total, MAX_TASKS);
}

static const stored_topic *as_internal(const struct topology_topic *topic) {
    return topic->is_source ? NULL : topic->repartition ? topic->repartition : topic->changelog;
}

static void add_missing(struct task_layout *layout, const stored_topic *topic, int32_t count) {
    struct create_topics_request_config *configs =
        create_topics_request_config_new(&layout->arena, topic->topic_config_count);
    for (int32_t i = 0; i < topic->topic_config_count; i++)
        configs[i] = (struct create_topics_request_config){topic->topic_configs[i].key,
                                                           topic->topic_configs[i].value};
    layout->missing_topics[layout->missing_topic_count++] = (struct create_topics_request_topic){
        .name = topic->name,
        .num_partitions = count,
        .replication_factor = (int16_t)(topic->replication_factor ? topic->replication_factor : -1),
        .configs = configs,
        .config_count = topic->topic_config_count,
    };
}

static bool check_internal_topics(struct survey *survey) {
    const struct topology *topology = survey->topology;
    struct task_layout *layout = survey->layout;
    int32_t missing_count = 0;
    for (int32_t t = 0; t < topology->names->count; t++) {
        if (!as_internal(&topology->topics[t]))
            continue;
        missing_count += survey->actual[t] == 0;
        if (count_of(survey, t) != layout->partition_counts[t])
            return hold_up(survey, INCORRECTLY_PARTITIONED_TOPICS,
                           "The internal topic %s has %d partitions, but the topology needs %d. "
                           "Reset the application.",
                           name_of(survey, t), survey->actual[t], layout->partition_counts[t]);
    }
    const char **names = ARENA_ARRAY(&layout->arena, const char *, missing_count);
    layout->missing_topics = create_topics_request_topic_new(&layout->arena, missing_count);
    for (int32_t t = 0; t < topology->names->count; t++) {
        const stored_topic *topic = as_internal(&topology->topics[t]);
        if (topic && survey->actual[t] == 0) {
            names[layout->missing_topic_count] = topic->name;
            add_missing(layout, topic, layout->partition_counts[t]);
        }
    }
    return missing_count == 0 ||
           hold_up(survey, MISSING_INTERNAL_TOPICS, "Internal topics are missing: %s",
                   summarize_names(names, (size_t)missing_count, &layout->arena));
}

static bool survey_topics(struct survey *survey) {
    if (!size_sources(survey))
        return false;
    topology_size_repartitions(survey->topology, survey->layout->partition_counts);
    for (int32_t s = 0; s < survey->topology->subtopology_count; s++)
        if (!size_joins(survey, &survey->topology->subtopologies[s]))
            return false;
    return size_tasks(survey) && check_internal_topics(survey);
}

static void destroy(void *value) {
    struct task_layout *layout = value;
    arena_free(&layout->arena);
    free(layout);
}

const struct task_layout *task_layout_new(const struct topology *topology,
                                          const struct image *image) {
    struct task_layout *layout = NEW(struct task_layout);
    shared_init(&layout->shared, destroy);
    layout->topology = topology;
    arena_hold(&layout->arena, shared_ref(topology));
    layout->partition_counts = ARENA_ARRAY(&layout->arena, int32_t, topology->names->count);
    layout->task_counts = ARENA_ARRAY(&layout->arena, int32_t, topology->subtopology_count);
    struct survey survey = {layout, topology, NEW_ARRAY(int32_t, topology->names->count)};
    for (int32_t t = 0; t < topology->names->count; t++) {
        const struct topic_state *topic = image_find_topic(image, name_of(&survey, t));
        survey.actual[t] = topic ? topic_partition_count(topic) : 0;
    }
    if (survey_topics(&survey))
        layout->status = STREAMS_READY;
    free(survey.actual);
    return layout;
}
