#include "survey/records.h"

#include "admin/operation.h"
#include "client/abort_filter.h"
#include "os/clock.h"

#include <inttypes.h>

enum { FETCH_BYTES = 1024 * 1024, MAX_WAIT_MS = 500 };

struct reading {
    struct operation operation;
    const struct extent *extent;
    int64_t position, end;
    bool is_past_stable;
    record_visitor *visit;
    void *context;
    struct workspace *workspace;
};

static bool check_fetched(const void *reply, struct err *err) {
    const struct fetch_response *response = reply;
    return client_check_code(response->error_code, NULL, err) &&
           operation_check_result_count(response->response_count, err) &&
           operation_check_result_count(response->responses->partition_count, err) &&
           client_check_code(response->responses->partitions->error_code, NULL, err);
}

/* Only a read_committed reply says what was aborted, and only the other kind goes on past an open
 * transaction. */
static struct fetch_response_partition *fetch(struct reading *reading) {
    struct arena *arena = &reading->operation.arena;
    struct fetch_request request = fetch_request_defaults;
    request.max_wait_ms = MAX_WAIT_MS; /* For a read from the tier. */
    request.max_bytes = FETCH_BYTES;
    request.isolation_level =
        reading->is_past_stable ? CLIENT_READ_UNCOMMITTED : CLIENT_READ_COMMITTED;
    request.topics = fetch_request_topic_new(arena, request.topic_count = 1);
    request.topics->topic = reading->extent->id.topic;
    request.topics->partitions =
        fetch_request_partition_new(arena, request.topics->partition_count = 1);
    request.topics->partitions->partition = reading->extent->id.partition;
    request.topics->partitions->fetch_offset = reading->position;
    request.topics->partitions->partition_max_bytes = FETCH_BYTES;
    struct fetch_response response;
    struct operation_request sent = {{EXCHANGE(fetch, 4, 12, &request, &response)},
                                     reading->extent->leader,
                                     .is_repeatable = true,
                                     .check = check_fetched};
    return operation_run(&reading->operation, &sent) ? response.responses->partitions : NULL;
}

static enum standing standing_of(const struct reading *reading, const struct batch *batch,
                                 bool is_aborted) {
    struct transaction_marker marker;
    if (batch_has(batch, BATCH_CONTROL))
        return record_read_marker(batch, &marker) && marker.is_commit ? RECORD_COMMIT_MARK
                                                                      : RECORD_ABORT_MARK;
    if (reading->is_past_stable)
        return batch_has(batch, BATCH_TRANSACTIONAL) ? RECORD_UNSETTLED : RECORD_HELD_BACK;
    return is_aborted ? RECORD_ABORTED : RECORD_SETTLED;
}

static bool visit_batch(struct reading *reading, const struct batch *batch, bool is_aborted) {
    struct err *err = &reading->operation.err;
    struct bytes plain = batch_payload(batch);
    if (!batch_check_crc(batch, err) ||
        (plain.size > 0 && batch_codec(batch) != CODEC_NONE &&
         !compression_unpack(reading->workspace, batch_codec(batch), plain,
                             SURVEY_MAX_PLAIN_BATCH_BYTES, &plain, err)))
        return false;
    struct record_reader reader = {reader_of(plain), *batch};
    enum standing standing = standing_of(reading, batch, is_aborted);
    for (struct record record; record_reader_next(&reader, &record);) {
        if (clock_now_ms() >= reading->operation.retry.deadline_ms)
            return fail(err, REQUEST_TIMED_OUT, "the time for reading ran out");
        if (record.offset >= reading->position && record.offset < reading->end &&
            !reading->visit(reading->context, &record, standing))
            reading->end = reading->position;
    }
    reading->position = MAX(reading->position, add_saturating(batch_last_offset(batch), 1));
    return record_reader_finish(&reader, err);
}

static bool visit_reply(struct reading *reading, struct fetch_response_partition *result) {
    struct abort_filter aborts = {0};
    struct batch batch;
    bool ok = true;
    for (struct bytes rest = {result->records.data, result->records.size};
         ok && reading->position < reading->end && rest.data && batch_is_whole(rest);) {
        ok = batch_parse(rest, &batch, &reading->operation.err) &&
             visit_batch(reading, &batch, abort_filter_covers(&aborts, result, &batch));
        if (ok)
            rest =
                (struct bytes){rest.data + batch.size_bytes, rest.size - (size_t)batch.size_bytes};
    }
    abort_filter_free(&aborts);
    return ok;
}

static bool read_some(struct reading *reading) {
    struct operation *operation = &reading->operation;
    int64_t before = reading->position;
    struct fetch_response_partition *result = fetch(reading);
    if (!result || !visit_reply(reading, result))
        return false;
    reading->end = MIN(reading->end, result->high_watermark);
    bool was_past_stable = reading->is_past_stable;
    reading->is_past_stable = reading->position >= result->last_stable_offset;
    arena_free(&operation->arena);
    if (reading->position >= reading->end)
        return true;
    err_set(&operation->err, REQUEST_TIMED_OUT, "the records did not come in time");
    if (reading->position == before && reading->is_past_stable == was_past_stable)
        return client_retry(operation->client, &operation->retry, &operation->err);
    return clock_now_ms() < operation->retry.deadline_ms;
}

bool records_visit(struct survey *survey, const struct extent *extent, int64_t first, int64_t end,
                   record_visitor *visit, void *context) {
    struct reading reading = {.extent = extent,
                              .position = first,
                              .end = end,
                              .visit = visit,
                              .context = context,
                              .workspace = workspace_new()};
    bool ok = operation_begin_call(&reading.operation, survey->admin, survey_options(survey, 0));
    while (ok && reading.position < reading.end)
        ok = read_some(&reading);
    workspace_free(reading.workspace);
    return survey_check(survey, operation_end(&reading.operation, ok)) ||
           err_prefix(survey->err, "reading %s-%d at offset %" PRId64, extent->id.topic,
                      extent->id.partition, reading.position);
}
