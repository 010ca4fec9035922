#include "survey/survey.h"

#include "admin/operation.h"
#include "base/array.h"
#include "base/text.h"
#include "os/clock.h"

const klamm_call_options *survey_options(struct survey *survey, int32_t patience_ms) {
    int64_t timeout_ms = patience_ms > 0 ? patience_ms : INT32_MAX;
    if (survey->call_timeout_ms > 0)
        timeout_ms = MIN(timeout_ms, survey->call_timeout_ms);
    int64_t left_ms = clock_until_ms(survey->deadline_ms, 1);
    if (survey->deadline_ms > 0)
        timeout_ms = MIN(timeout_ms, left_ms);
    klamm_call_options options = KLAMM_CALL_OPTIONS_INIT;
    options.timeout_ms = timeout_ms == INT32_MAX ? 0 : (int32_t)timeout_ms;
    return arena_copy(survey->arena, &options, sizeof(options));
}

bool survey_check_item(struct survey *survey, const klamm_error *error) {
    return !error || fail(survey->err, klamm_error_code(error), "%s", klamm_error_message(error));
}

bool survey_check(struct survey *survey, klamm_error *error) {
    bool ok = survey_check_item(survey, error);
    klamm_error_free(error);
    return ok;
}

bool survey_tolerate(struct survey *survey, const char *what) {
    bool is_new = survey->tolerates_gaps && survey->gap_count < SURVEY_MAX_GAPS;
    for (int i = 0; is_new && i < survey->gap_count; i++)
        is_new = !text_starts_with(survey->gaps[i], what);
    if (is_new)
        survey->gaps[survey->gap_count++] =
            arena_printf(survey->arena, "%s: %s", what, survey->err->message);
    return survey->tolerates_gaps;
}

static void free_cluster(void *cluster) { klamm_cluster_free(cluster); }

static void free_groups(void *list) { klamm_group_list_free(list); }

static void free_outcomes(void *list) { klamm_outcome_list_free(list); }

static void free_topics(void *list) { klamm_topic_list_free(list); }

static void *keep(struct survey *survey, klamm_error *error, void (*release)(void *),
                  void *result) {
    if (!survey_check(survey, error))
        return NULL;
    arena_defer(survey->arena, release, result);
    return result;
}

const klamm_cluster *survey_brokers(struct survey *survey) {
    klamm_cluster *cluster;
    klamm_error *error =
        admin_describe_cluster(survey->admin, false, survey_options(survey, 0), &cluster);
    return keep(survey, error, free_cluster, cluster);
}

const klamm_topic_list *survey_topics(struct survey *survey, const char *const *names,
                                      size_t count) {
    const klamm_call_options *options = survey_options(survey, 0);
    klamm_topic_list *list;
    klamm_error *error =
        names ? klamm_admin_describe_topics(survey->admin, names, count, options, &list)
              : klamm_admin_list_topics(survey->admin, options, &list);
    return keep(survey, error, free_topics, list);
}

const klamm_topic *survey_topic(struct survey *survey, const char *name) {
    const klamm_topic_list *list = survey_topics(survey, &name, 1);
    const klamm_topic *topic = list ? topic_list_find(list, name) : NULL;
    if (list && !topic)
        err_set(survey->err, UNKNOWN_TOPIC_OR_PARTITION, "topic '%s' does not exist", name);
    return topic && survey_check_item(survey, klamm_topic_error(topic)) ? topic : NULL;
}

const char **survey_topics_setting(struct survey *survey, const char *const *names, size_t count,
                                   const char *key) {
    const char **values = ARENA_ARRAY(survey->arena, const char *, count);
    for (size_t first = 0; first < count; first += SURVEY_TOPICS_PER_CALL) {
        size_t some = MIN(count - first, SURVEY_TOPICS_PER_CALL);
        klamm_setting_list *list;
        if (!survey_check(
                survey, klamm_admin_describe_topics_setting(survey->admin, names + first, some, key,
                                                            survey_options(survey, 0), &list)))
            return NULL;
        for (size_t i = 0; i < some; i++)
            values[first + i] =
                arena_text(survey->arena, klamm_setting_value(klamm_setting_list_get(list, i)));
        klamm_setting_list_free(list);
    }
    return values;
}

const klamm_group_list *survey_groups(struct survey *survey) {
    klamm_group_list *list;
    klamm_error *error = klamm_admin_list_groups(survey->admin, survey_options(survey, 0), &list);
    return keep(survey, error, free_groups, list);
}

const klamm_group *survey_group(struct survey *survey, const char *id) {
    klamm_group_list *list;
    klamm_error *error =
        klamm_admin_describe_groups(survey->admin, &id, 1, survey_options(survey, 0), &list);
    if (!keep(survey, error, free_groups, list))
        return NULL;
    const klamm_group *group = klamm_group_list_get(list, 0);
    return survey_check_item(survey, klamm_group_error(group)) ? group : NULL;
}

const klamm_outcome_list *survey_group_offsets(struct survey *survey, const char *id,
                                               klamm_group_type type) {
    const klamm_call_options *options = survey_options(survey, 0);
    klamm_outcome_list *list;
    klamm_error *error = type == KLAMM_GROUP_SHARE
                             ? klamm_admin_list_share_offsets(survey->admin, id, options, &list)
                             : klamm_admin_list_group_offsets(survey->admin, id, options, &list);
    return keep(survey, error, free_outcomes, list);
}

const klamm_outcome_list *survey_log_offsets(struct survey *survey, const klamm_offset *queries,
                                             size_t count, int32_t patience_ms) {
    klamm_outcome_list *list;
    klamm_error *error = klamm_admin_list_offsets(survey->admin, queries, count,
                                                  survey_options(survey, patience_ms), &list);
    return keep(survey, error, free_outcomes, list);
}

const klamm_topic *topic_list_find(const klamm_topic_list *topics, const char *name) {
    size_t low = 0, high = klamm_topic_list_count(topics);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const klamm_topic *topic = klamm_topic_list_get(topics, middle);
        int order = strcmp(klamm_topic_name(topic), name);
        if (order == 0)
            return topic;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

int cluster_find_broker(const klamm_cluster *cluster, int32_t id) {
    size_t low = 0, high = klamm_cluster_broker_count(cluster);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int32_t found = klamm_broker_id(klamm_cluster_broker_at(cluster, middle));
        if (found == id)
            return (int)middle;
        if (found < id)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

const char *cluster_rack_of(const klamm_cluster *cluster, int32_t broker_id) {
    int place = cluster_find_broker(cluster, broker_id);
    return place < 0 ? NULL : klamm_broker_rack(klamm_cluster_broker_at(cluster, (size_t)place));
}

int partition_id_compare(const void *a, const void *b) {
    const klamm_topic_partition *left = a, *right = b;
    int order = strcmp(left->topic, right->topic);
    return order ? order : COMPARE(left->partition, right->partition);
}

size_t partition_ids_sort(klamm_topic_partition *partitions, size_t count) {
    array_sort(partitions, count, sizeof(*partitions), partition_id_compare);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || partition_id_compare(&partitions[kept - 1], &partitions[i]) != 0)
            partitions[kept++] = partitions[i];
    }
    return kept;
}
