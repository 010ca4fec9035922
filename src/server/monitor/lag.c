#include "server/monitor/lag.h"

#include "group/group.h"
#include "os/clock.h"
#include "server/group_service.h"
#include "server/log_ends.h"
#include "server/share/service.h"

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
    bool is_shared;
    const int64_t *ends;
    struct position {
        int32_t index;
        int64_t offset;
    } *positions;
    size_t count;
    int64_t lag, max_lag, offset_sum, has_members;
};

struct reckoning {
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

/* With room for that many positions. NULL if it is to be left out. */
static struct series *begin_series(struct reckoning *reckoning, const char *group_id,
                                   const struct topic_state *topic, size_t count) {
    if (!topic)
        return NULL;
    if (strlen(group_id) > MAX_GROUP_ID_BYTES || reckoning->offset_count + count > MAX_OFFSETS) {
        reckoning->over_limit_count++;
        return NULL;
    }
    reckoning->offset_count += count;
    ARRAY_PUSH(&reckoning->series, (struct series){arena_text(&reckoning->arena, group_id), topic,
                                                   .positions = ARENA_ARRAY(
                                                       &reckoning->arena, struct position, count)});
    return &reckoning->series.items[reckoning->series.count - 1];
}

static void add_position(struct series *series, int32_t index, int64_t offset) {
    if (offset >= 0 && index >= 0 && index < topic_partition_count(series->topic))
        series->positions[series->count++] = (struct position){index, offset};
}

static void copy_offsets(struct reckoning *reckoning, const struct group *group,
                         const struct topic_offsets *offsets) {
    const struct topic_state *topic =
        image_find_topic(&reckoning->view->image, offsets->topic->name);
    struct series *series =
        begin_series(reckoning, group->id, topic, table_count(&offsets->partitions));
    if (!series)
        return;
    series->has_members = !group_is_empty(group);
    TABLE_EACH(&offsets->partitions, struct committed_offset, offset, entry) {
        if (committed_offset_is_for(offset, topic->id))
            add_position(series, offset->partition, offset->offset);
    }
}

static void copy_groups(void *context) {
    struct reckoning *reckoning = context;
    const struct groups *groups = group_service_peek(reckoning->shard, reckoning->partition_index);
    if (!groups)
        return;
    TABLE_EACH(&groups->by_id, struct group, group, entry) {
        TABLE_EACH(&group->offsets.topics, struct topic_offsets, offsets, entry)
            copy_offsets(reckoning, group, offsets);
    }
}

static void copy_share_positions(void *context, const char *group_id, struct uuid topic_id,
                                 const struct share_position *positions, size_t count) {
    struct reckoning *reckoning = context;
    struct series *series = begin_series(
        reckoning, group_id, image_find_topic_by_id(&reckoning->view->image, topic_id), count);
    if (!series)
        return;
    series->is_shared = true;
    for (size_t i = 0; i < count; i++)
        add_position(series, positions[i].partition_index, positions[i].offset);
}

static void copy_share_groups(void *context) {
    struct reckoning *reckoning = context;
    const struct share_states *states =
        share_service_peek(reckoning->shard, reckoning->partition_index);
    if (states)
        share_states_visit(states, copy_share_positions, reckoning);
}

/* Runs `copy` for each partition of that internal topic that is led here, on its loop. */
static bool gather(struct reckoning *reckoning, const char *topic_name,
                   void (*copy)(void *reckoning)) {
    const struct broker *broker = reckoning->broker;
    const struct topic_state *topic = image_find_topic(&reckoning->view->image, topic_name);
    for (int32_t i = 0; topic && i < topic_partition_count(topic); i++) {
        reckoning->partition_index = i;
        reckoning->shard = broker->shards[i % broker->shard_count];
        if (topic_find_partition(topic, i)->leader == broker->node_id &&
            !loop_door_call(reckoning->door, reckoning->shard->loop, copy, reckoning))
            return false;
    }
    return true;
}

/* What is led here is answered at once. */
static void list_questions(struct reckoning *reckoning, struct series *series) {
    const struct topic_state *topic = series->topic;
    struct topic_ends *known =
        TABLE_FIND_TEXT(&reckoning->topics, topic->name, struct topic_ends, entry);
    if (!known) {
        known = ARENA_NEW(&reckoning->arena, struct topic_ends);
        known->ends = ARENA_ARRAY(&reckoning->arena, int64_t, topic_partition_count(topic));
        for (int32_t i = 0; i < topic_partition_count(topic); i++)
            known->ends[i] = NOT_WANTED;
        table_add(&reckoning->topics, &known->entry, topic->name, strlen(topic->name));
    }
    series->ends = known->ends;
    for (size_t i = 0; i < series->count; i++) {
        int32_t index = series->positions[i].index;
        if (known->ends[index] != NOT_WANTED)
            continue;
        struct log_end_question question = {topic, index, &known->ends[index]};
        if (!log_end_answer_here(reckoning->view, &question))
            ARRAY_PUSH(&reckoning->questions, question);
        known->ends[index] = question.high_watermark;
    }
}

static void end_round(void *context) {
    struct reckoning *reckoning = context;
    struct shard *shard = reckoning->shard;
    reckoning->round_finished->run(reckoning->round_finished);
    shard_release(shard);
}

static void begin_round(void *context, struct task *finished) {
    struct reckoning *reckoning = context;
    reckoning->round_finished = finished;
    shard_hold(reckoning->shard);
    log_ends_ask(
        (struct log_end_asker){reckoning->shard, &reckoning->arena, LANE_LAG, ROUND_TIMEOUT_MS},
        reckoning->round, reckoning->round_count, end_round, reckoning);
}

static bool is_silent(const struct reckoning *reckoning, int32_t leader) {
    return brokers_include(reckoning->silent_leaders.items,
                           (int32_t)reckoning->silent_leaders.count, leader);
}

/* A leader that does not answer is not asked again, so that it costs the others' answers nothing.
 */
static void find_ends(struct reckoning *reckoning) {
    int64_t deadline_ms = clock_now_ms() + ASKING_TIMEOUT_MS;
    reckoning->shard = reckoning->broker->shards[0];
    for (size_t next = 0; next < reckoning->questions.count && clock_now_ms() < deadline_ms;) {
        reckoning->round_count = 0;
        for (; next < reckoning->questions.count && reckoning->round_count < QUESTIONS_PER_ROUND;
             next++)
            if (!is_silent(reckoning, reckoning->questions.items[next].leader))
                reckoning->round[reckoning->round_count++] = reckoning->questions.items[next];
        if (!loop_door_await(reckoning->door, reckoning->shard->loop, begin_round, reckoning))
            return;
        for (int32_t i = 0; i < reckoning->round_count; i++) {
            const struct log_end_question *question = &reckoning->round[i];
            *(int64_t *)question->context = question->high_watermark;
            if (question->is_unanswered && !is_silent(reckoning, question->leader))
                ARRAY_PUSH(&reckoning->silent_leaders, question->leader);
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

static void keep_furthest_behind(struct reckoning *reckoning) {
    size_t count = 0;
    for (size_t i = 0; i < reckoning->series.count; i++) {
        struct series *series = &reckoning->series.items[i];
        if (!add_up(series))
            reckoning->unknown_count++;
        else if (series->count > 0)
            reckoning->series.items[count++] = *series;
    }
    array_sort(reckoning->series.items, count, sizeof(struct series), compare_series);
    reckoning->series.count = MIN(count, MAX_SERIES);
    reckoning->over_limit_count += (int64_t)(count - reckoning->series.count);
}

static void write_families(const struct reckoning *reckoning, struct buffer *out) {
    static const struct {
        const char *name, *help;
        size_t offset;
        bool is_shared;
    } families[] = {
        {"klamm_group_lag_records", "Records after the group's committed offsets.",
         offsetof(struct series, lag)},
        {"klamm_group_max_lag_records", "The same, in the partition that has the most.",
         offsetof(struct series, max_lag)},
        {"klamm_group_committed_records", "The sum of the group's committed offsets.",
         offsetof(struct series, offset_sum)},
        {"klamm_group_has_members", "Whether the group has any member.",
         offsetof(struct series, has_members)},
        /* Share state can outlast its group, whose name another kind may then take. */
        {"klamm_share_group_lag_records", "Records that the share group has yet to finish.",
         offsetof(struct series, lag), true},
    };
    for (size_t f = 0; f < COUNT_OF(families); f++) {
        metrics_describe(out, families[f].name, "gauge", families[f].help);
        for (size_t i = 0; i < reckoning->series.count; i++) {
            const struct series *series = &reckoning->series.items[i];
            if (series->is_shared != families[f].is_shared)
                continue;
            struct metrics_label labels[] = {{"group", series->group_id},
                                             {"topic", series->topic->name}};
            const void *value = (const char *)series + families[f].offset;
            metrics_sample_with(out, families[f].name, labels, COUNT_OF(labels),
                                *(const int64_t *)value);
        }
    }
    metrics_describe(out, "klamm_group_lags_omitted", "gauge",
                     "Pairs of group and topic whose lag is not shown.");
    metrics_sample(out, "klamm_group_lags_omitted", "reason", "limit", reckoning->over_limit_count);
    metrics_sample(out, "klamm_group_lags_omitted", "reason", "no_leader",
                   reckoning->unknown_count);
}

void lag_write_metrics(const struct broker *broker, struct loop_door *door, const struct view *view,
                       struct buffer *out) {
    struct reckoning *reckoning = NEW(struct reckoning);
    reckoning->broker = broker;
    reckoning->door = door;
    reckoning->view = view;
    if (gather(reckoning, OFFSETS_TOPIC, copy_groups) &&
        gather(reckoning, SHARE_STATE_TOPIC, copy_share_groups)) {
        for (size_t i = 0; i < reckoning->series.count; i++)
            list_questions(reckoning, &reckoning->series.items[i]);
        find_ends(reckoning);
        keep_furthest_behind(reckoning);
        write_families(reckoning, out);
    }
    table_clear(&reckoning->topics);
    ARRAY_FREE(&reckoning->series);
    ARRAY_FREE(&reckoning->questions);
    ARRAY_FREE(&reckoning->silent_leaders);
    arena_free(&reckoning->arena);
    free(reckoning);
}
