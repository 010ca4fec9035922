#include "survey/extents.h"

#include "admin/outcomes.h"
#include "base/text.h"
#include "schema/describe_log_dirs.h"

enum { UNKNOWN = -1, LEADER_PATIENCE_MS = 5000 };

struct extent extent_of(const char *topic, int32_t partition, const klamm_partition *state) {
    struct extent extent = {
        {topic, partition}, state ? klamm_partition_leader(state) : -1, .size_bytes = UNKNOWN};
    for (enum mark mark = 0; mark < MARK_COUNT; mark++)
        extent.marks[mark] = UNKNOWN;
    if (extent.leader < 0)
        extent.error = state ? "the partition has no leader" : "the partition is not known";
    return extent;
}

int64_t extent_backlog(const struct extent *extent) {
    int64_t first = extent->marks[MARK_PENDING];
    if (first == UNKNOWN)
        first = MAX(extent->marks[MARK_LAST_TIERED] + 1, extent_local_range(extent).first);
    return MAX(extent->marks[MARK_END] - first, 0);
}

static void take_outcome(struct extent *extent, enum mark mark, const klamm_outcome *outcome,
                         struct arena *arena) {
    const klamm_error *error = klamm_outcome_error(outcome);
    bool is_older_kafka = mark == MARK_PENDING && klamm_error_code(error) == UNSUPPORTED_VERSION;
    if (!error)
        extent->marks[mark] = klamm_outcome_offset(outcome);
    else if (!is_older_kafka)
        extent->error = arena_text(arena, klamm_error_message(error));
}

bool extents_read_mark(struct survey *survey, struct extent *extents, size_t count,
                       enum mark mark) {
    static const int64_t mark_queries[MARK_COUNT] = {
        [MARK_START] = KLAMM_OFFSET_EARLIEST,
        [MARK_LOCAL_START] = KLAMM_OFFSET_EARLIEST_LOCAL,
        [MARK_LAST_TIERED] = KLAMM_OFFSET_LATEST_TIERED,
        [MARK_PENDING] = KLAMM_OFFSET_EARLIEST_PENDING_UPLOAD,
        [MARK_STABLE] = KLAMM_OFFSET_LATEST,
        [MARK_END] = KLAMM_OFFSET_LATEST,
    };
    klamm_offset *queries = NEW_ARRAY(klamm_offset, count);
    size_t query_count = 0;
    for (const struct extent *extent = extents; count > 0 && extent < extents + count; extent++)
        if (!extent->error)
            queries[query_count++] =
                (klamm_offset){extent->id.topic, extent->id.partition, mark_queries[mark]};
    klamm_outcome_list *outcomes = NULL;
    bool ok = survey_check(
        survey, admin_list_offsets(survey->admin, queries, query_count, mark == MARK_STABLE,
                                   survey_options(survey, LEADER_PATIENCE_MS), &outcomes));
    for (size_t i = 0; ok && i < count; i++) {
        klamm_topic_partition id = extents[i].id;
        if (!extents[i].error)
            take_outcome(&extents[i], mark,
                         klamm_outcome_list_find(outcomes, id.topic, id.partition), survey->arena);
    }
    klamm_outcome_list_free(outcomes);
    free(queries);
    return ok;
}

static bool check_described(const void *reply, struct err *err) {
    const struct describe_log_dirs_response *response = reply;
    return client_check_code(response->error_code, NULL, err);
}

static void take_sizes(const struct describe_log_dirs_response_topic *topic, struct extent *extents,
                       size_t count) {
    for (int32_t i = 0; i < topic->partition_count; i++) {
        klamm_topic_partition id = {topic->name, topic->partitions[i].partition_index};
        struct extent *extent = bsearch(&id, extents, count, sizeof(*extent), partition_id_compare);
        if (extent && !topic->partitions[i].is_future_key)
            extent->size_bytes = topic->partitions[i].partition_size;
    }
}

/* Unlike libklamm's call, it names the partitions, so it costs no more on a large broker. */
static bool ask_for_sizes(struct operation *operation, int32_t leader, struct extent *extents,
                          size_t count, bool *is_asked) {
    struct describe_log_dirs_request request = {
        describe_log_dirs_request_topic_new(&operation->arena, (int32_t)count)};
    int32_t *next = ARENA_ARRAY(&operation->arena, int32_t, count);
    struct describe_log_dirs_request_topic *topic = NULL;
    for (size_t i = 0; i < count; i++) {
        if (extents[i].leader != leader || extents[i].error)
            continue;
        if (!topic || !text_equal(topic->topic, extents[i].id.topic)) {
            topic = &request.topics[request.topic_count++];
            *topic = (struct describe_log_dirs_request_topic){extents[i].id.topic, next};
        }
        topic->partition_count++;
        *next++ = extents[i].id.partition;
        is_asked[i] = true;
    }
    struct describe_log_dirs_response response;
    struct operation_request sent = {{EXCHANGE(describe_log_dirs, 1, 5, &request, &response)},
                                     leader,
                                     .is_repeatable = true,
                                     .check = check_described};
    if (!operation_run(operation, &sent))
        return false;
    for (int32_t i = 0; i < response.result_count; i++)
        for (int32_t j = 0; j < response.results[i].topic_count; j++)
            take_sizes(&response.results[i].topics[j], extents, count);
    arena_free(&operation->arena);
    return true;
}

bool extents_read_sizes(struct survey *survey, struct extent *extents, size_t count) {
    struct operation operation = {0};
    bool *is_asked = ARENA_ARRAY(survey->arena, bool, count);
    bool ok = operation_begin_call(&operation, survey->admin, survey_options(survey, 0));
    for (size_t i = 0; ok && i < count; i++)
        if (!is_asked[i] && !extents[i].error)
            ok = ask_for_sizes(&operation, extents[i].leader, extents, count, is_asked);
    return survey_check(survey, operation_end(&operation, ok));
}
