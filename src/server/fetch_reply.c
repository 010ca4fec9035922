#include "server/fetch_reply.h"

#include "base/logger.h"
#include "net/outbox.h"

enum {
    /* A smaller range is copied into the reply, which costs less than a system call of its own. */
    MIN_SENDFILE_BYTES = 16 * 1024,
    /* Whatever fetch.max.bytes says, so that a reply's size always fits its 32-bit field. */
    MAX_RECORD_BYTES = 1024 * 1024 * 1024,
};

int32_t fetch_limit_bytes(const struct view *view, int32_t wanted_bytes) {
    int32_t limit_bytes = MIN(view->config->fetch_max_bytes, MAX_RECORD_BYTES);
    return MAX(MIN(wanted_bytes, limit_bytes), 0);
}

struct fetch_reply fetch_reply_begin(struct request *req, int32_t session_id,
                                     int32_t max_partition_count) {
    size_t count = (size_t)max_partition_count;
    struct fetch_reply reply = {req, fetch_response_new(req->arena)};
    reply.next = arena_alloc(req->arena, count * sizeof(*reply.next));
    reply.out->session_id = session_id;
    reply.out->responses = arena_alloc(req->arena, count * sizeof(*reply.out->responses));
    return reply;
}

bool fetch_attach_records(struct arena *arena, struct log_range range, struct records *records,
                          struct err *err) {
    records->size = (size_t)range.size_bytes;
    if (range.size_bytes >= MIN_SENDFILE_BYTES) {
        struct file_range *source = ARENA_NEW(arena, struct file_range);
        *source = (struct file_range){range.descriptor->fd, range.position, records->size,
                                      range.descriptor, range.descriptor->memory};
        records->source = source;
        arena_hold(arena, range.descriptor);
        return true;
    }
    if (range.size_bytes == 0)
        return true;
    uint8_t *data = arena_alloc(arena, records->size);
    records->data = data;
    bool ok = descriptor_read(range.descriptor, range.position, data, records->size, err);
    shared_unref(range.descriptor);
    return ok;
}

static void attach_aborts(struct arena *arena, const abort_array *aborts,
                          struct fetch_response_partition *result) {
    result->aborted_transaction_count = (int32_t)aborts->count;
    result->aborted_transactions =
        fetch_response_aborted_transaction_new(arena, result->aborted_transaction_count);
    for (size_t i = 0; i < aborts->count; i++)
        result->aborted_transactions[i] = (struct fetch_response_aborted_transaction){
            aborts->items[i].producer_id, aborts->items[i].first_offset};
}

struct fetch_response_partition fetch_reply_result(const struct fetch_reply *reply, int32_t index,
                                                   const struct poll_part *part) {
    struct fetch_response_partition result = fetch_response_partition_defaults;
    result.partition_index = index;
    result.error_code = (int16_t)part->code;
    result.high_watermark = -1;
    result.records.data = EMPTY_BYTES.data;
    struct err err;
    if (!fetch_attach_records(reply->req->arena, part->reading.range, &result.records, &err)) {
        LOG_ERROR("%s: %s", partition_name(part->partition), err.message);
        result.error_code = (int16_t)err.code;
        result.records.size = 0;
    }
    if (result.error_code == KAFKA_STORAGE_ERROR && reply->req->version <= 5)
        result.error_code = NOT_LEADER_OR_FOLLOWER; /* Which such a client knows to retry. */
    if (!part->query.is_read_committed || result.error_code != NO_ERROR)
        result.aborted_transaction_count = -1;
    else if (part->reading.range.aborts.count > 0)
        attach_aborts(reply->req->arena, &part->reading.range.aborts, &result);
    free(part->reading.range.aborts.items);
    if (result.error_code == NO_ERROR) {
        result.high_watermark = part->reading.status.high_watermark;
        result.last_stable_offset = part->reading.status.last_stable_offset;
        result.log_start_offset = part->reading.status.log_start_offset;
        result.diverging_epoch.epoch = part->reading.diverging.epoch;
        result.diverging_epoch.end_offset = part->reading.diverging.end_offset;
        result.preferred_read_replica = part->reading.read_replica;
    }
    return result;
}

static bool is_topic(const struct fetch_response_topic *topic, const char *name, struct uuid id) {
    return uuid_equal(topic->topic_id, id) &&
           (topic->topic == name || strcmp(topic->topic, name) == 0);
}

void fetch_reply_add(struct fetch_reply *reply, const char *topic_name, struct uuid topic_id,
                     const struct fetch_response_partition *result) {
    struct fetch_response *out = reply->out;
    if (out->response_count == 0 ||
        !is_topic(&out->responses[out->response_count - 1], topic_name, topic_id))
        out->responses[out->response_count++] =
            (struct fetch_response_topic){topic_name, topic_id, reply->next, 0};
    out->responses[out->response_count - 1].partition_count++;
    *reply->next++ = *result;
}
