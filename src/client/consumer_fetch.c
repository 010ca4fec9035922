/* Fetches from the leaders, one request at a time for each, and unpacks the replies. */
#include "base/logger.h"
#include "client/abort_filter.h"
#include "client/consumer_state.h"
#include "schema/fetch.h"

#include <inttypes.h>

/* A poll stops taking batches once it has this much, so a reply is decompressed a part at a time.
 */
enum { POLL_BYTES = 1024 * 1024 };

struct fetch_call {
    struct link link;
    struct client *client;
    int32_t broker_id;
    bool is_done, is_stalled;
    int64_t check_ms; /* When to see whether it has stalled. */
    struct exchange exchange;
    struct fetch_request request;
    struct fetch_response response;
    struct arena arena;
    /* How far the reply has been read. */
    int32_t next_topic, next_partition;
    size_t read_bytes;
    struct abort_filter aborts;
};

static void fetch_free(struct consumer *consumer, struct fetch_call *fetch) {
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        if (consumer->cursors.items[i].fetch == fetch)
            consumer->cursors.items[i].fetch = NULL;
    }
    list_remove(&consumer->fetches, &fetch->link);
    abort_filter_free(&fetch->aborts);
    arena_free(&fetch->arena);
    free(fetch);
}

void consumer_free_fetches(struct consumer *consumer) {
    LIST_EACH(&consumer->fetches, struct fetch_call, fetch, link)
        fetch_free(consumer, fetch);
}

static void fetch_done(struct exchange *exchange) {
    struct fetch_call *fetch = CONTAINER_OF(exchange, struct fetch_call, exchange);
    fetch->is_done = true;
    client_wake(fetch->client);
}

static int64_t limit_of(const struct consumer *consumer, const struct cursor *cursor) {
    return consumer->options.stops_at_end ? cursor->end : INT64_MAX;
}

static bool is_wanted(const struct consumer *consumer, const struct cursor *cursor) {
    return !cursor->fetch && cursor->position != UNKNOWN_OFFSET &&
           cursor->position < limit_of(consumer, cursor);
}

static bool has_fetch_from(const struct consumer *consumer, int32_t broker_id) {
    LIST_EACH(&consumer->fetches, struct fetch_call, fetch, link) {
        if (fetch->broker_id == broker_id)
            return true;
    }
    return false;
}

static void start_fetch(struct consumer *consumer, int32_t broker_id, int64_t now_ms) {
    const struct client_config *config = consumer->config;
    struct fetch_call *fetch = NEW(struct fetch_call);
    fetch->client = consumer->client;
    fetch->broker_id = broker_id;
    fetch->check_ms = now_ms + config->fetch_max_wait_ms + consumer->options.stall_ms;
    struct fetch_request *request = &fetch->request;
    *request = fetch_request_defaults;
    request->max_wait_ms = config->fetch_max_wait_ms;
    request->min_bytes = config->fetch_min_bytes;
    request->max_bytes = config->fetch_max_bytes;
    request->isolation_level = (int8_t)config->isolation_level;
    size_t count = consumer->cursors.count;
    /* The topic of the first partition may come again at the end. */
    request->topics = fetch_request_topic_new(&fetch->arena, (int32_t)consumer->topics.count + 1);
    struct fetch_request_partition *next =
        fetch_request_partition_new(&fetch->arena, (int32_t)count);
    struct fetch_request_topic *topic = NULL;
    const char *name = NULL;
    /* By its name, a topic that has been made again would be read on from the old one's offset. */
    bool goes_by_id = config->is_patient;
    /* Partitions take turns to come first, since only the first is sure to get a batch. */
    size_t first = consumer->fetch_turn++;
    for (size_t i = 0; i < count; i++) {
        struct cursor *cursor = &consumer->cursors.items[(first + i) % count];
        if (cursor->leader != broker_id || !is_wanted(consumer, cursor) ||
            cursor->resume_ms > now_ms)
            continue;
        if (!topic || name != cursor->topic) {
            name = cursor->topic;
            topic = &request->topics[request->topic_count++];
            topic->topic = arena_text(&fetch->arena, name); /* It may outlast a rebalance. */
            topic->topic_id = cursor->topic_id;
            goes_by_id = goes_by_id && !uuid_is_zero(cursor->topic_id);
            topic->partitions = next;
        }
        topic->partition_count++;
        struct fetch_request_partition *partition = next++;
        partition->partition = cursor->index;
        partition->current_leader_epoch = cursor->leader_epoch;
        partition->fetch_offset = cursor->position;
        if (cursor->read_until == cursor->position)
            partition->last_fetched_epoch = cursor->read_epoch;
        partition->partition_max_bytes = config->max_partition_fetch_bytes;
        cursor->fetch = fetch;
    }
    fetch->exchange = (struct exchange){
        EXCHANGE(fetch, 4, goes_by_id ? 13 : 12, request, &fetch->response),
        .arena = &fetch->arena,
        .timeout_ms = (int64_t)config->request_timeout_ms + config->fetch_max_wait_ms,
        .done = fetch_done,
    };
    list_append(&consumer->fetches, &fetch->link);
    client_send(consumer->client, broker_id, &fetch->exchange);
}

bool consumer_is_stalled_by(const struct consumer *consumer, int32_t broker_id) {
    LIST_EACH(&consumer->fetches, struct fetch_call, fetch, link) {
        if (fetch->broker_id == broker_id)
            return fetch->is_stalled && !fetch->is_done;
    }
    return false;
}

/* While a fetch is overdue, asks others who leads its partitions, and frees those that have moved.
 */
static void watch_fetch(struct consumer *consumer, struct fetch_call *fetch, int64_t now_ms) {
    if (now_ms >= fetch->check_ms) {
        fetch->is_stalled = true;
        fetch->check_ms = now_ms + consumer->options.stall_ms;
        client_turn_away(consumer->client, fetch->broker_id);
        consumer->metadata_due_ms = MIN(consumer->metadata_due_ms, now_ms);
    }
    for (size_t i = 0; fetch->is_stalled && i < consumer->cursors.count; i++) {
        struct cursor *cursor = &consumer->cursors.items[i];
        if (cursor->fetch == fetch && cursor->leader != fetch->broker_id)
            cursor->fetch = NULL;
    }
}

int64_t consumer_start_fetches(struct consumer *consumer) {
    int64_t now_ms = clock_now_ms(), wake_ms = INT64_MAX;
    bool watches = consumer->options.stall_ms > 0;
    LIST_EACH(&consumer->fetches, struct fetch_call, fetch, link) {
        if (watches && !fetch->is_done)
            watch_fetch(consumer, fetch, now_ms);
    }
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        const struct cursor *cursor = &consumer->cursors.items[i];
        if (cursor_lacks_offset(cursor))
            wake_ms = MIN(wake_ms, cursor->resume_ms);
        if (!is_wanted(consumer, cursor))
            continue;
        if (cursor->resume_ms > now_ms)
            wake_ms = MIN(wake_ms, cursor->resume_ms);
        else if (cursor->leader >= 0 && !has_fetch_from(consumer, cursor->leader))
            start_fetch(consumer, cursor->leader, now_ms);
    }
    LIST_EACH(&consumer->fetches, struct fetch_call, fetch, link) {
        if (watches && !fetch->is_done)
            wake_ms = MIN(wake_ms, fetch->check_ms);
    }
    return wake_ms;
}

static bool take_records(struct consumer *consumer, const struct cursor *cursor,
                         const struct batch *batch, size_t *taken_bytes, struct err *err) {
    struct record_reader reader;
    if (!record_reader_open(&reader, batch, consumer->workspace, err))
        return false;
    *taken_bytes += reader_left(&reader.bytes);
    if (batch_codec(batch) != CODEC_NONE) { /* The next batch will reuse the workspace. */
        struct bytes plain = {reader.bytes.next, reader_left(&reader.bytes)};
        reader.bytes = reader_of(arena_bytes(&consumer->records_arena, plain));
    }
    size_t count_before = consumer->records.count;
    int64_t limit = limit_of(consumer, cursor);
    for (struct record record; record_reader_next(&reader, &record);) {
        if (record.offset >= cursor->position && record.offset < limit)
            ARRAY_PUSH(&consumer->records, record);
    }
    if (record_reader_finish(&reader, err))
        return true;
    consumer->records.count = count_before;
    return false;
}

static struct bytes unread(const struct fetch_call *fetch,
                           const struct fetch_response_partition *result) {
    if (!result->records.data)
        return EMPTY_BYTES;
    return (struct bytes){result->records.data + fetch->read_bytes,
                          result->records.size - fetch->read_bytes};
}

static bool read_batches(struct consumer *consumer, struct cursor *cursor, struct fetch_call *fetch,
                         struct fetch_response_partition *result, struct err *err) {
    size_t taken_bytes = 0;
    while (batch_is_whole(unread(fetch, result)) &&
           (taken_bytes < POLL_BYTES || consumer->records.count == 0)) {
        struct batch batch;
        if (!batch_parse(unread(fetch, result), &batch, err) ||
            (consumer->config->check_crcs && !batch_check_crc(&batch, err)))
            return false;
        bool is_skipped =
            abort_filter_covers(&fetch->aborts, result, &batch) || batch_has(&batch, BATCH_CONTROL);
        if (!is_skipped && !take_records(consumer, cursor, &batch, &taken_bytes, err))
            return false;
        fetch->read_bytes += (size_t)batch.size_bytes;
        int64_t next_offset = add_saturating(batch_last_offset(&batch), 1);
        cursor->position = MAX(cursor->position, MIN(next_offset, limit_of(consumer, cursor)));
        cursor->read_epoch = batch.leader_epoch;
        cursor->read_until = cursor->position;
    }
    return true;
}

/* After an unclean election the leader has other records than those that were read (KIP-320). */
static bool follow_truncation(struct consumer *consumer, struct cursor *cursor, int64_t offset,
                              struct err *err) {
    if (consumer->config->auto_offset_reset == RESET_NEVER)
        return fail(err, OFFSET_OUT_OF_RANGE,
                    "%s-%d has lost records that were read, from offset %" PRId64 " on",
                    cursor->topic, cursor->index, offset);
    cursor->position = MIN(cursor->position, offset);
    cursor->read_until = UNKNOWN_OFFSET;
    if (consumer->seeks_ends)
        cursor->end = UNKNOWN_OFFSET;
    consumer->may_lack_offsets = true;
    return true;
}

static bool read_partition(struct consumer *consumer, struct cursor *cursor,
                           struct fetch_call *fetch, struct fetch_response_partition *result,
                           struct err *err) {
    if (result->error_code == OFFSET_OUT_OF_RANGE) {
        cursor->reset = consumer->config->auto_offset_reset;
        if (cursor->reset == RESET_NEVER) {
            err_set(err, OFFSET_OUT_OF_RANGE, "that offset is outside the partition's log");
            return consumer_tolerate(consumer, cursor, err);
        }
        if (consumer->config->is_patient)
            LOG_WARN("%s: offset %" PRId64 " is outside the log of %s-%d; going on from where "
                     "auto.offset.reset says",
                     consumer->config->client_id, cursor->position, cursor->topic, cursor->index);
        cursor->position = cursor->read_until = UNKNOWN_OFFSET;
        consumer->may_lack_offsets = true;
        return true;
    }
    if (!client_check_code(result->error_code, NULL, err))
        return consumer_tolerate(consumer, cursor, err);
    cursor->failures = 0;
    if (result->diverging_epoch.end_offset >= 0)
        return follow_truncation(consumer, cursor, result->diverging_epoch.end_offset, err);
    /* The good records before a bad batch are handed out first; the next poll meets it again. */
    if (!read_batches(consumer, cursor, fetch, result, err) && consumer->records.count == 0)
        return consumer_tolerate(consumer, cursor, err);
    consumer->records_cursor = cursor;
    if (consumer->records.count > 0 && cursor->first_unconfirmed == UNKNOWN_OFFSET)
        cursor->first_unconfirmed = consumer->records.items[0].offset;
    return true;
}

/* A reply that goes by id has no names. Its topics are mostly in the order asked. */
static const char *name_of_next_topic(const struct fetch_call *fetch) {
    const struct fetch_response_topic *topic = &fetch->response.responses[fetch->next_topic];
    int32_t count = uuid_is_zero(topic->topic_id) ? 0 : fetch->request.topic_count;
    for (int32_t i = 0; i < count; i++) {
        const struct fetch_request_topic *asked =
            &fetch->request.topics[(fetch->next_topic + i) % count];
        if (uuid_equal(asked->topic_id, topic->topic_id))
            return asked->topic;
    }
    return topic->topic;
}

static bool read_fetch(struct consumer *consumer, struct fetch_call *fetch, struct err *err) {
    struct err failure = fetch->exchange.err;
    if (fetch->exchange.has_failed ||
        !client_check_code(fetch->response.error_code, NULL, &failure)) {
        for (size_t i = 0; i < consumer->cursors.count; i++) {
            struct cursor *cursor = &consumer->cursors.items[i];
            *err = failure;
            if (cursor->fetch == fetch && !consumer_tolerate(consumer, cursor, err))
                return false;
        }
        return true;
    }
    while (fetch->next_topic < fetch->response.response_count) {
        struct fetch_response_topic *topic = &fetch->response.responses[fetch->next_topic];
        if (fetch->next_partition >= topic->partition_count) {
            fetch->next_topic++;
            fetch->next_partition = 0;
            continue;
        }
        struct fetch_response_partition *result = &topic->partitions[fetch->next_partition];
        struct cursor *cursor =
            consumer_find_cursor(consumer, name_of_next_topic(fetch), result->partition_index);
        /* After a rebalance, what was asked for earlier is dropped. */
        if (cursor && cursor->fetch == fetch &&
            !read_partition(consumer, cursor, fetch, result, err))
            return false;
        if (consumer->records.count > 0)
            return true;
        fetch->next_partition++;
        fetch->read_bytes = 0;
        abort_filter_free(&fetch->aborts);
    }
    return true;
}

bool consumer_read_fetches(struct consumer *consumer, struct err *err) {
    LIST_EACH(&consumer->fetches, struct fetch_call, fetch, link) {
        if (!fetch->is_done)
            continue;
        consumer->has_news = true;
        if (!read_fetch(consumer, fetch, err))
            return false;
        if (consumer->records.count > 0)
            return true;
        fetch_free(consumer, fetch);
    }
    for (size_t i = 0; i < consumer->cursors.count; i++) {
        struct cursor *cursor = &consumer->cursors.items[i];
        if (cursor->leader >= 0 || !is_wanted(consumer, cursor) ||
            cursor->resume_ms > clock_now_ms())
            continue;
        err_set(err, LEADER_NOT_AVAILABLE, "it has no leader");
        if (!consumer_tolerate(consumer, cursor, err))
            return false;
    }
    return true;
}
