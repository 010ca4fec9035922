/* Asks the leaders where partitions start and end. */
#include "client/consumer_state.h"
#include "schema/list_offsets.h"

/* A start is found before an end, so that a start at the latest offset is not past it. */
static int64_t *missing_offset(struct cursor *cursor) {
    return cursor->position == UNKNOWN_OFFSET ? &cursor->position : &cursor->end;
}

static bool is_due(const struct cursor *cursor, int64_t now_ms) {
    return cursor_lacks_offset(cursor) && cursor->resume_ms <= now_ms;
}

static struct list_offsets_request make_request(struct consumer *consumer, int32_t leader,
                                                int64_t now_ms, struct arena *arena) {
    int32_t count = (int32_t)consumer->cursors.count;
    enum client_isolation isolation = consumer->options.awaits_transactions
                                          ? CLIENT_READ_UNCOMMITTED
                                          : consumer->config->isolation_level;
    struct list_offsets_request request = {
        .replica_id = -1,
        .isolation_level = (int8_t)isolation,
        .topics = list_offsets_request_topic_new(arena, (int32_t)consumer->topics.count),
    };
    struct list_offsets_request_partition *next = list_offsets_request_partition_new(arena, count);
    struct list_offsets_request_topic *topic = NULL;
    for (int32_t i = 0; i < count; i++) {
        struct cursor *cursor = &consumer->cursors.items[i];
        cursor->is_asked_about = cursor->leader == leader && is_due(cursor, now_ms);
        if (!cursor->is_asked_about)
            continue;
        if (!topic || topic->name != cursor->topic) {
            topic = &request.topics[request.topic_count++];
            *topic = (struct list_offsets_request_topic){.name = cursor->topic, .partitions = next};
        }
        topic->partition_count++;
        *next++ = (struct list_offsets_request_partition){
            cursor->index, cursor->leader_epoch,
            cursor->position == UNKNOWN_OFFSET ? cursor->reset : RESET_LATEST};
    }
    return request;
}

static bool store_offsets(struct consumer *consumer, const struct list_offsets_response *response,
                          struct err *err) {
    for (int32_t i = 0; i < response->topic_count; i++) {
        const struct list_offsets_response_topic *topic = &response->topics[i];
        for (int32_t j = 0; j < topic->partition_count; j++) {
            const struct list_offsets_response_partition *result = &topic->partitions[j];
            struct cursor *cursor =
                consumer_find_cursor(consumer, topic->name, result->partition_index);
            if (!cursor || !cursor->is_asked_about ||
                (result->error_code == NO_ERROR && result->offset < 0))
                continue;
            cursor->is_asked_about = false;
            if (client_check_code(result->error_code, NULL, err)) {
                *missing_offset(cursor) = result->offset;
                cursor->failures = 0;
            } else if (!consumer_tolerate(consumer, cursor, err)) {
                return false;
            }
        }
    }
    return true;
}

static bool ask_leader(struct consumer *consumer, int32_t leader, int64_t now_ms, struct err *err) {
    struct arena arena = {0};
    struct list_offsets_request request = make_request(consumer, leader, now_ms, &arena);
    struct list_offsets_response response;
    struct exchange exchange = {EXCHANGE(list_offsets, 2, 7, &request, &response), .arena = &arena};
    struct err unanswered = {OFFSET_NOT_AVAILABLE, "its leader gave none"};
    int64_t deadline_ms = consumer_call_deadline_ms(consumer, consumer->offset_timeouts);
    bool ok = true;
    consumer->has_news = true;
    if (leader < 0)
        err_set(&unanswered, LEADER_NOT_AVAILABLE, "it has no leader");
    else if (consumer_is_stalled_by(consumer, leader))
        err_set(&unanswered, REQUEST_TIMED_OUT, "its leader, broker %d, is silent", leader);
    else if (client_call(consumer->client, leader, &exchange, deadline_ms, &unanswered))
        ok = store_offsets(consumer, &response, err);
    else if (clock_now_ms() >= deadline_ms)
        consumer->offset_timeouts++;
    arena_free(&arena);
    for (size_t i = 0; ok && i < consumer->cursors.count; i++) {
        if (consumer->cursors.items[i].is_asked_about) {
            *err = unanswered;
            ok = consumer_tolerate(consumer, &consumer->cursors.items[i], err);
        }
    }
    return ok;
}

bool consumer_resolve_offsets(struct consumer *consumer, struct err *err) {
    if (!consumer->may_lack_offsets)
        return true;
    /* A cursor that fails now rests until after this moment, even with no back-off. */
    int64_t start_ms = clock_now_ms() - 1;
    bool lacks_any = false;
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        if (cursor->position == UNKNOWN_OFFSET && cursor->reset == RESET_NEVER)
            return fail(err, OFFSET_OUT_OF_RANGE,
                        "%s-%d has no committed offset, and auto.offset.reset is none",
                        cursor->topic, cursor->index);
    }
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        while (is_due(cursor, start_ms)) {
            if (!ask_leader(consumer, cursor->leader, start_ms, err))
                return false;
        }
        lacks_any |= cursor_lacks_offset(cursor);
    }
    consumer->may_lack_offsets = lacks_any;
    if (!lacks_any)
        consumer->offset_timeouts = 0;
    return true;
}
