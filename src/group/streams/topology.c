#include "group/streams/topology.h"

#include "base/text.h"
#include "metadata/topic_name.h"

#include <inttypes.h>

#define invalid(err, ...) fail(err, STREAMS_INVALID_TOPOLOGY, __VA_ARGS__)

static int64_t count_topic_items(const stored_topic *topics, int32_t count) {
    int64_t total = count;
    for (int32_t i = 0; i < count; i++)
        total += topics[i].topic_config_count;
    return total;
}

static bool check_size(const struct streams_group_topology_value *value, struct err *err) {
    if (value->subtopology_count > MAX_SUBTOPOLOGIES)
        return invalid(err, "the topology has %d subtopologies, but the limit is %d",
                       value->subtopology_count, MAX_SUBTOPOLOGIES);
    int64_t total = 0;
    for (int32_t s = 0; s < value->subtopology_count; s++) {
        const stored_subtopology *part = &value->subtopologies[s];
        if (part->source_topic_regex_count > 0)
            return fail(err, INVALID_REQUEST,
                        "Regular expressions for source topics are not supported yet. Name the "
                        "topics, or use group.protocol=classic.");
        total += part->source_topic_count + part->repartition_sink_topic_count +
                 count_topic_items(part->repartition_source_topics,
                                   part->repartition_source_topic_count) +
                 count_topic_items(part->state_changelog_topics, part->state_changelog_topic_count);
        for (int32_t g = 0; g < part->copartition_group_count; g++)
            total += 1 + part->copartition_groups[g].source_topic_count +
                     part->copartition_groups[g].repartition_source_topic_count;
    }
    return total <= MAX_TOPOLOGY_ITEMS ||
           invalid(err, "the topology names %" PRId64 " topics and settings, but the limit is %d",
                   total, MAX_TOPOLOGY_ITEMS);
}

static int compare_subtopologies(const void *left, const void *right) {
    const stored_subtopology *a = left, *b = right;
    return strcmp(a->subtopology_id, b->subtopology_id);
}

/* The copy is made by decoding, and so is just what a replay will give. */
static bool copy_value(struct topology *topology, const struct streams_group_topology_value *value,
                       struct err *err) {
    struct streams_group_topology_value sorted = *value;
    size_t count = (size_t)value->subtopology_count;
    sorted.subtopologies = NEW_ARRAY(stored_subtopology, count);
    for (size_t i = 0; i < count; i++)
        sorted.subtopologies[i] = value->subtopologies[i];
    array_sort(sorted.subtopologies, count, sizeof(stored_subtopology), compare_subtopologies);
    struct buffer encoded = {0};
    streams_group_topology_value_encode(&sorted, 0, &encoded);
    topology->encoded = arena_bytes(&topology->arena, buffer_bytes(&encoded));
    buffer_free(&encoded);
    free(sorted.subtopologies);
    struct reader reader = reader_of(topology->encoded);
    return streams_group_topology_value_decode(&reader, 0, &topology->arena, &topology->value, err);
}

static bool name_topics(struct topology *topology, struct err *err) {
    ARRAY(const char *) names = {0};
    for (int32_t s = 0; s < topology->value.subtopology_count; s++) {
        const stored_subtopology *part = &topology->value.subtopologies[s];
        for (int32_t i = 0; i < part->source_topic_count; i++)
            ARRAY_PUSH(&names, part->source_topics[i]);
        for (int32_t i = 0; i < part->repartition_sink_topic_count; i++)
            ARRAY_PUSH(&names, part->repartition_sink_topics[i]);
        for (int32_t i = 0; i < part->repartition_source_topic_count; i++)
            ARRAY_PUSH(&names, part->repartition_source_topics[i].name);
        for (int32_t i = 0; i < part->state_changelog_topic_count; i++)
            ARRAY_PUSH(&names, part->state_changelog_topics[i].name);
    }
    topology->names = name_list_new(names.items, (int32_t)names.count);
    arena_hold(&topology->arena, topology->names);
    ARRAY_FREE(&names);
    topology->topics = ARENA_ARRAY(&topology->arena, struct topology_topic, topology->names->count);
    for (int32_t t = 0; t < topology->names->count; t++) {
        const char *name = topology->names->names[t];
        if (topic_name_is_internal(name))
            return invalid(err, "a topology may not use the internal topic %s", name);
        if (!topic_name_check(name, err)) {
            err->code = STREAMS_INVALID_TOPOLOGY;
            return false;
        }
    }
    return true;
}

static struct topology_topic *add_input(struct topology *topology, int32_t subtopology,
                                        const char *name) {
    struct subtopology *part = &topology->subtopologies[subtopology];
    int32_t number = part->inputs[part->input_count++] = topology_find_topic(topology, name);
    struct topology_topic *topic = &topology->topics[number];
    struct topic_reader reader = {subtopology, topic->readers};
    topic->readers = arena_copy(&topology->arena, &reader, sizeof(reader));
    return topic;
}

static bool are_below(const int16_t *indexes, int32_t count, int32_t limit) {
    for (int32_t i = 0; i < count; i++)
        if (indexes[i] < 0 || indexes[i] >= limit)
            return false;
    return true;
}

static bool check_joins(const stored_subtopology *part, struct err *err) {
    for (int32_t g = 0; g < part->copartition_group_count; g++) {
        const struct streams_group_topology_value_copartition_group *group =
            &part->copartition_groups[g];
        if (group->source_topic_regex_count > 0 ||
            !are_below(group->source_topics, group->source_topic_count, part->source_topic_count) ||
            !are_below(group->repartition_source_topics, group->repartition_source_topic_count,
                       part->repartition_source_topic_count))
            return invalid(err, "a copartition group of subtopology %.200s has an unknown topic",
                           part->subtopology_id);
    }
    return true;
}

static bool add_subtopology(struct topology *topology, int32_t number, struct err *err) {
    const stored_subtopology *part = &topology->value.subtopologies[number];
    int32_t input_count = part->source_topic_count + part->repartition_source_topic_count;
    if (number > 0 && compare_subtopologies(part - 1, part) == 0)
        return invalid(err, "two subtopologies have the id %.200s", part->subtopology_id);
    if (input_count == 0)
        return invalid(err, "subtopology %.200s has no source topics", part->subtopology_id);
    topology->subtopologies[number] =
        (struct subtopology){part, ARENA_ARRAY(&topology->arena, int32_t, input_count)};
    for (int32_t i = 0; i < part->source_topic_count; i++)
        add_input(topology, number, part->source_topics[i])->is_source = true;
    for (int32_t i = 0; i < part->repartition_source_topic_count; i++) {
        const stored_topic *topic = &part->repartition_source_topics[i];
        if (topic->partitions < 0)
            return invalid(err, "the repartition topic %s asks for %d partitions", topic->name,
                           topic->partitions);
        add_input(topology, number, topic->name)->repartition = topic;
    }
    for (int32_t i = 0; i < part->state_changelog_topic_count; i++) {
        const stored_topic *topic = &part->state_changelog_topics[i];
        if (topic->partitions != 0)
            return invalid(err, "the changelog topic %s asks for %d partitions; expected 0",
                           topic->name, topic->partitions);
        topology->topics[topology_find_topic(topology, topic->name)].changelog = topic;
    }
    return check_joins(part, err);
}

static bool check_repartitions(const struct topology *topology, struct err *err) {
    int32_t *counts = NEW_ARRAY(int32_t, topology->names->count);
    for (int32_t t = 0; t < topology->names->count; t++)
        counts[t] = topology->topics[t].is_source;
    topology_size_repartitions(topology, counts);
    int32_t t = 0;
    while (t < topology->names->count && (counts[t] > 0 || !topology->topics[t].repartition))
        t++;
    free(counts);
    return t == topology->names->count ||
           invalid(err, "nothing from a source topic reaches the repartition topic %s",
                   topology->names->names[t]);
}

static void destroy(void *value) {
    struct topology *topology = value;
    arena_free(&topology->arena);
    free(topology);
}

const struct topology *topology_new(const struct streams_group_topology_value *value,
                                    struct err *err) {
    struct topology *topology = NEW(struct topology);
    shared_init(&topology->shared, destroy);
    bool ok =
        check_size(value, err) && copy_value(topology, value, err) && name_topics(topology, err);
    topology->subtopology_count = ok ? value->subtopology_count : 0;
    topology->subtopologies =
        ARENA_ARRAY(&topology->arena, struct subtopology, topology->subtopology_count);
    for (int32_t s = 0; ok && s < topology->subtopology_count; s++)
        ok = add_subtopology(topology, s, err);
    if (ok && check_repartitions(topology, err))
        return topology;
    destroy(topology);
    return NULL;
}

static stored_topic *topics_of_request(const struct streams_group_heartbeat_request_topic_info *in,
                                       int32_t count, struct arena *arena) {
    stored_topic *topics = streams_group_topology_value_topic_info_new(arena, count);
    for (int32_t i = 0; i < count; i++) {
        int32_t config_count = in[i].topic_config_count;
        topics[i] = (stored_topic){in[i].name, in[i].partitions, in[i].replication_factor,
                                   streams_group_topology_value_config_new(arena, config_count),
                                   config_count};
        COPY_PAIRS(topics[i].topic_configs, in[i].topic_configs, config_count);
    }
    return topics;
}

static stored_subtopology
subtopology_of_request(const struct streams_group_heartbeat_request_subtopology *in,
                       struct arena *arena) {
    struct streams_group_topology_value_copartition_group *groups =
        streams_group_topology_value_copartition_group_new(arena, in->copartition_group_count);
    for (int32_t i = 0; i < in->copartition_group_count; i++) {
        const struct streams_group_heartbeat_request_copartition_group *group =
            &in->copartition_groups[i];
        groups[i] = (struct streams_group_topology_value_copartition_group){
            group->source_topics,
            group->source_topic_count,
            group->source_topic_regex,
            group->source_topic_regex_count,
            group->repartition_source_topics,
            group->repartition_source_topic_count};
    }
    return (stored_subtopology){
        in->subtopology_id,
        in->source_topics,
        in->source_topic_count,
        in->source_topic_regex,
        in->source_topic_regex_count,
        topics_of_request(in->state_changelog_topics, in->state_changelog_topic_count, arena),
        in->state_changelog_topic_count,
        in->repartition_sink_topics,
        in->repartition_sink_topic_count,
        topics_of_request(in->repartition_source_topics, in->repartition_source_topic_count, arena),
        in->repartition_source_topic_count,
        groups,
        in->copartition_group_count};
}

const struct topology *
topology_of_request(const struct streams_group_heartbeat_request_topology *in, struct err *err) {
    struct arena arena = {0};
    struct streams_group_topology_value value = {
        in->epoch, streams_group_topology_value_subtopology_new(&arena, in->subtopology_count),
        in->subtopology_count};
    for (int32_t s = 0; s < in->subtopology_count; s++)
        value.subtopologies[s] = subtopology_of_request(&in->subtopologies[s], &arena);
    const struct topology *topology = topology_new(&value, err);
    arena_free(&arena);
    return topology;
}

int32_t topology_find_subtopology(const struct topology *topology, const char *id) {
    if (topology->subtopology_count == 0)
        return NOT_FOUND;
    const stored_subtopology *all = topology->value.subtopologies;
    const stored_subtopology *found =
        bsearch(&(stored_subtopology){id}, all, (size_t)topology->subtopology_count, sizeof(*all),
                compare_subtopologies);
    return found ? (int32_t)(found - all) : NOT_FOUND;
}

int32_t topology_find_topic(const struct topology *topology, const char *name) {
    const char *const *names = topology->names->names;
    const char *const *found =
        bsearch(&name, names, (size_t)topology->names->count, sizeof(name), text_compare_indirect);
    return found ? (int32_t)(found - names) : NOT_FOUND;
}

struct sized_topic {
    int32_t count, topic;
};

/* From the largest topics downstream, so that the first size to reach a topic is its greatest. */
void topology_size_repartitions(const struct topology *topology, int32_t *counts) {
    ARRAY(struct sized_topic) stack = {0};
    for (int32_t t = 0; t < topology->names->count; t++) {
        const struct topology_topic *topic = &topology->topics[t];
        if (topic->repartition && !topic->is_source)
            counts[t] = topic->repartition->partitions;
        if (counts[t] > 0)
            ARRAY_PUSH(&stack, (struct sized_topic){counts[t], t});
    }
    ARRAY_SORT(&stack, compare_i32);
    bool *is_reached = NEW_ARRAY(bool, topology->subtopology_count);
    while (stack.count > 0) {
        struct sized_topic from = stack.items[--stack.count];
        for (const struct topic_reader *reader = topology->topics[from.topic].readers; reader;
             reader = reader->next) {
            if (is_reached[reader->subtopology])
                continue;
            is_reached[reader->subtopology] = true;
            const stored_subtopology *part = topology->subtopologies[reader->subtopology].stored;
            for (int32_t i = 0; i < part->repartition_sink_topic_count; i++) {
                int32_t sink = topology_find_topic(topology, part->repartition_sink_topics[i]);
                if (counts[sink] > 0)
                    continue;
                counts[sink] = from.count;
                ARRAY_PUSH(&stack, (struct sized_topic){from.count, sink});
            }
        }
    }
    free(is_reached);
    ARRAY_FREE(&stack);
}
