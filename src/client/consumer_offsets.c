/* Asks the leaders where partitions start and end. */
#include "client/consumer_state.h"
#include "schema/list_offsets.h"

/* The offset that a cursor lacks, or NULL; and how to ask for it. A start is found before an end,
 * so that a start at the latest offset is not past it. */
static int64_t *missing_offset(struct cursor *cursor, int64_t *timestamp) {
    *timestamp = cursor->position == UNKNOWN_OFFSET ? cursor->reset : RESET_LATEST;
    return cursor->position == UNKNOWN_OFFSET ? &cursor->position
           : cursor->end == UNKNOWN_OFFSET    ? &cursor->end
                                              : NULL;
}

static bool store_offsets(struct consumer *consumer, const struct list_offsets_response *response,
                          struct err *err) {
    int32_t stored_count = 0;
    for (int32_t i = 0; i < response->topic_count; i++) {
        for (int32_t j = 0; j < response->topics[i].partition_count; j++) {
            const struct list_offsets_response_partition *result =
                &response->topics[i].partitions[j];
            struct cursor *cursor = consumer_find_cursor(consumer, result->partition_index);
            int64_t timestamp, *offset = cursor ? missing_offset(cursor, &timestamp) : NULL;
            if (!client_check_code(result->error_code, NULL, err))
                return false;
            if (offset && result->offset >= 0) {
                *offset = result->offset;
                stored_count++;
            }
        }
    }
    return stored_count > 0 || client_check_code(OFFSET_NOT_AVAILABLE, NULL, err);
}

static bool ask_leader(struct consumer *consumer, int32_t leader, int64_t deadline_ms,
                       struct err *err) {
    if (leader < 0)
        return fail(err, LEADER_NOT_AVAILABLE, "it has no leader");
    struct arena arena = {0};
    struct list_offsets_request_topic topic = {
        .name = consumer->options.topic,
        .partitions = list_offsets_request_partition_new(&arena, (int32_t)consumer->cursors.count),
    };
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        struct cursor *cursor = &consumer->cursors.items[i];
        int64_t timestamp;
        if (cursor->leader == leader && missing_offset(cursor, &timestamp))
            topic.partitions[topic.partition_count++] = (struct list_offsets_request_partition){
                cursor->index, cursor->leader_epoch, timestamp};
    }
    struct list_offsets_request request = {
        .replica_id = -1,
        .isolation_level = (int8_t)consumer->config->isolation_level,
        .topics = &topic,
        .topic_count = 1,
    };
    struct list_offsets_response response;
    struct exchange exchange = {EXCHANGE(list_offsets, 2, 7, &request, &response), .arena = &arena};
    bool ok = client_call(consumer->client, leader, &exchange, deadline_ms, err) &&
              store_offsets(consumer, &response, err);
    arena_free(&arena);
    return ok;
}

/* The cursor is named by its place, since new metadata may move the array. */
static bool resolve_cursor(struct consumer *consumer, size_t place, struct err *err) {
    int64_t timestamp;
    struct retry retry = {0};
    while (missing_offset(&consumer->cursors.items[place], &timestamp)) {
        if (retry.deadline_ms == 0)
            retry.deadline_ms = deadline_in(consumer->config->default_api_timeout_ms);
        if ((retry.attempts == 0 || consumer_refresh_metadata(consumer, retry.deadline_ms, err)) &&
            ask_leader(consumer, consumer->cursors.items[place].leader, retry.deadline_ms, err))
            continue;
        if (!client_retry(consumer->client, &retry, err))
            return err_prefix(err, "finding the offsets of %s-%d", consumer->options.topic,
                              consumer->cursors.items[place].index);
    }
    return true;
}

bool consumer_resolve_offsets(struct consumer *consumer, struct err *err) {
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        if (cursor->position == UNKNOWN_OFFSET && cursor->reset == RESET_NEVER)
            return fail(err, OFFSET_OUT_OF_RANGE,
                        "%s-%d has no committed offset, and auto.offset.reset is none",
                        consumer->options.topic, cursor->index);
    }
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        if (!resolve_cursor(consumer, i, err))
            return false;
    }
    return true;
}
