#include "server/monitor/lag.h"

#include "group/group.h"
#include "os/clock.h"
#include "server/group_service.h"
#include "server/log_ends.h"

enum {
    NOT_WANTED = -2,
    MAX_OFFSETS = 2000000,
    MAX_SERIES = 5000,
    MAX_GROUP_ID_BYTES = 255,
    QUESTIONS_PER_ROUND = 1000,
    ROUND_TIMEOUT_MS = 2000,
    ASKING_TIMEOUT_MS = 4000, /* With a last round, well within Prometheus's usual 10 seconds. */
};

/* Where a topic's partitions end, as far as some group reads them. Unknown is -1. */
struct topic_ends {
    struct table_entry entry;
    int64_t *ends;
};

/* One group in one topic. */
struct series {
    const char *group_id;
    const struct topic_state *topic;
    const int64_t *ends;
    struct position {
        int32_t index;
        int64_t offset;
    } *positions;
    size_t count;
    int64_t lag, max_lag, offset_sum, has_members;
};

struct survey {
    const struct broker *broker;
    struct loop_door *door;
    const struct view *view;
    struct arena arena;
    ARRAY(struct series) series;
    size_t offset_count;
    int64_t over_limit_count, unknown_count;
    struct table topics;
    ARRAY(struct log_end_question) questions;
    ARRAY(int32_t) silent_leaders;

    /* What a loop is to do next. */
    struct shard *shard;
    int32_t partition_index;
    struct log_end_question round[QUESTIONS_PER_ROUND];
    int32_t round_count;
    struct task *round_finished;
};

static void copy_offsets(struct survey *survey, const struct group *group,
                         const struct topic_offsets *offsets) {
    const struct topic_state *topic = image_find_topic(&survey->view->image, offsets->topic->name);
    size_t count = table_count(&offsets->partitions);
    if (!topic)
        return;
    if (strlen(group->id) > MAX_GROUP_ID_BYTES || survey->offset_count + count > MAX_OFFSETS) {
        survey->over_limit_count++;
        return;
    }
    survey->offset_count += count;
    struct series series = {arena_text(&survey->arena, group->id), topic,
                            .positions = ARENA_ARRAY(&survey->arena, struct position, count),
                            .has_members = !group_is_empty(group)};
    TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry) {
        if (offset->offset >= 0 && committed_offset_is_for(offset, topic->id) &&
            offset->partition >= 0 && offset->partition < topic_partition_count(topic))
            series.positions[series.count++] = (struct position){offset->partition, offset->offset};
    }
    if (series.count > 0)
        ARRAY_PUSH(&survey->series, series);
}

/* On the loop that has that partition of the offsets topic. */
static void copy_groups(void *context) {
    struct survey *survey = context;
    const struct groups *groups = group_service_peek(survey->shard, survey->partition_index);
    if (!groups)
        return;
    TABLE_EACH(&groups->by_id, struct group, group, entry) {
        TABLE_EACH(&group->offsets.topics, struct topic_offsets, offsets, entry)
            copy_offsets(survey, group, offsets);
    }
}

static bool gather_offsets(struct survey *survey) {
    const struct broker *broker = survey->broker;
    const struct topic_state *topic = image_find_topic(&survey->view->image, OFFSETS_TOPIC);
    for (int32_t i = 0; topic && i < topic_partition_count(topic); i++) {
        survey->partition_index = i;
        survey->shard = broker->shards[i % broker->shard_count];
        if (topic_find_partition(topic, i)->leader == broker->node_id &&
            !loop_door_call(survey->door, survey->shard->loop, copy_groups, survey))
            return false;
    }
    return true;
}

/* What is led here is answered at once. */
static void list_questions(struct survey *survey, struct series *series) {
    const struct topic_state *topic = series->topic;
    struct topic_ends *known =
        TABLE_FIND_TEXT(&survey->topics, topic->name, struct topic_ends, entry);
    if (!known) {
        known = ARENA_NEW(&survey->arena, struct topic_ends);
        known->ends = ARENA_ARRAY(&survey->arena, int64_t, topic_partition_count(topic));
        for (int32_t i = 0; i < topic_partition_count(topic); i++)
            known->ends[i] = NOT_WANTED;
        table_add(&survey->topics, &known->entry, topic->name, strlen(topic->name));
    }
    series->ends = known->ends;
    for (size_t i = 0; i < series->count; i++) {
        int32_t index = series->positions[i].index;
        if (known->ends[index] != NOT_WANTED)
            continue;
        struct log_end_question question = {topic, index, &known->ends[index]};
        if (!log_end_answer_here(survey->view, &question))
            ARRAY_PUSH(&survey->questions, question);
        known->ends[index] = question.high_watermark;
    }
}

static void end_round(void *context) {
    struct survey *survey = context;
    struct shard *shard = survey->shard;
    survey->round_finished->run(survey->round_finished);
    shard_release(shard);
}

static void begin_round(void *context, struct task *finished) {
    struct survey *survey = context;
    survey->round_finished = finished;
    shard_hold(survey->shard);
    log_ends_ask((struct log_end_asker){survey->shard, &survey->arena, LANE_LAG, ROUND_TIMEOUT_MS},
                 survey->round, survey->round_count, end_round, survey);
}

static bool is_silent(const struct survey *survey, int32_t leader) {
    return brokers_include(survey->silent_leaders.items, (int32_t)survey->silent_leaders.count,
                           leader);
}

/* A leader that does not answer is not asked again, so that it costs the others' answers nothing.
 */
static void find_ends(struct survey *survey) {
    int64_t deadline_ms = clock_now_ms() + ASKING_TIMEOUT_MS;
    survey->shard = survey->broker->shards[0];
    for (size_t next = 0; next < survey->questions.count && clock_now_ms() < deadline_ms;) {
        survey->round_count = 0;
        for (; next < survey->questions.count && survey->round_count < QUESTIONS_PER_ROUND; next++)
            if (!is_silent(survey, survey->questions.items[next].leader))
                survey->round[survey->round_count++] = survey->questions.items[next];
        if (!loop_door_await(survey->door, survey->shard->loop, begin_round, survey))
            return;
        for (int32_t i = 0; i < survey->round_count; i++) {
            const struct log_end_question *question = &survey->round[i];
            *(int64_t *)question->context = question->high_watermark;
            if (question->is_unanswered && !is_silent(survey, question->leader))
                ARRAY_PUSH(&survey->silent_leaders, question->leader);
        }
    }
}

/* False if any end is unknown, since a part of the sum would look like good news. */
static bool add_up(struct series *series) {
    for (size_t i = 0; i < series->count; i++) {
        int64_t offset = series->positions[i].offset,
                end = series->ends[series->positions[i].index];
        if (end < 0)
            return false;
        series->lag = add_saturating(series->lag, MAX(end - offset, 0));
        series->max_lag = MAX(series->max_lag, end - offset);
        series->offset_sum = add_saturating(series->offset_sum, offset);
    }
    return true;
}

static int compare_series(const void *left, const void *right) {
    const struct series *a = left, *b = right;
    int order = a->lag != b->lag ? COMPARE(b->lag, a->lag) : strcmp(a->group_id, b->group_id);
    return order != 0 ? order : strcmp(a->topic->name, b->topic->name);
}

static void keep_furthest_behind(struct survey *survey) {
    size_t count = 0;
    for (size_t i = 0; i < survey->series.count; i++)
        if (add_up(&survey->series.items[i]))
            survey->series.items[count++] = survey->series.items[i];
    survey->unknown_count = (int64_t)(survey->series.count - count);
    array_sort(survey->series.items, count, sizeof(struct series), compare_series);
    survey->series.count = MIN(count, MAX_SERIES);
    survey->over_limit_count += (int64_t)(count - survey->series.count);
}

static void write_families(const struct survey *survey, struct buffer *out) {
    static const struct {
        const char *name, *help;
        size_t offset;
    } families[] = {
        {"klamm_group_lag_records", "Records after the group's committed offsets.",
         offsetof(struct series, lag)},
        {"klamm_group_max_lag_records", "The same, in the partition that has the most.",
         offsetof(struct series, max_lag)},
        {"klamm_group_committed_records", "The sum of the group's committed offsets.",
         offsetof(struct series, offset_sum)},
        {"klamm_group_has_members", "Whether the group has any member.",
         offsetof(struct series, has_members)},
    };
    for (size_t f = 0; f < COUNT_OF(families); f++) {
        metrics_describe(out, families[f].name, "gauge", families[f].help);
        for (size_t i = 0; i < survey->series.count; i++) {
            const struct series *series = &survey->series.items[i];
            struct metrics_label labels[] = {{"group", series->group_id},
                                             {"topic", series->topic->name}};
            const void *value = (const char *)series + families[f].offset;
            metrics_sample_with(out, families[f].name, labels, COUNT_OF(labels),
                                *(const int64_t *)value);
        }
    }
    metrics_describe(out, "klamm_group_lags_omitted", "gauge",
                     "Pairs of group and topic whose lag is not shown.");
    metrics_sample(out, "klamm_group_lags_omitted", "reason", "limit", survey->over_limit_count);
    metrics_sample(out, "klamm_group_lags_omitted", "reason", "no_leader", survey->unknown_count);
}

void lag_write_metrics(const struct broker *broker, struct loop_door *door, const struct view *view,
                       struct buffer *out) {
    struct survey *survey = NEW(struct survey);
    survey->broker = broker;
    survey->door = door;
    survey->view = view;
    if (gather_offsets(survey)) {
        for (size_t i = 0; i < survey->series.count; i++)
            list_questions(survey, &survey->series.items[i]);
        find_ends(survey);
        keep_furthest_behind(survey);
        write_families(survey, out);
    }
    table_clear(&survey->topics);
    ARRAY_FREE(&survey->series);
    ARRAY_FREE(&survey->questions);
    ARRAY_FREE(&survey->silent_leaders);
    arena_free(&survey->arena);
    free(survey);
}
