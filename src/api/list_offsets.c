#include "schema/list_offsets.h"

#include "api/handlers.h"
#include "api/topic_lookup.h"
#include "base/repeats.h"
#include "os/clock.h"

enum special_timestamp {
    LATEST = -1,
    EARLIEST = -2,
    MAX_TIMESTAMP = PARTITION_MAX_TIMESTAMP,
    EARLIEST_LOCAL = -4,
    LATEST_TIERED = -5,
    EARLIEST_PENDING_UPLOAD = -6,
};

enum { READ_COMMITTED = 1, FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE = 5 };

/* One partition of the request. Its `partition` is set if it needs a search of the log. */
struct question {
    const char *topic_name;
    const struct list_offsets_request_partition *in;
    struct list_offsets_response_partition *out;
    struct partition *partition;
    int64_t upper_offset;
    /* If it is set, the answer for an offset at the upper one, which a client may know to be past.
     */
    enum kafka_code lag_code;
};

struct questions {
    struct question *items;
    int32_t count;
    struct request *req;
    int64_t deadline_ms;
    bool needs_store;
};

static bool check_timestamp(int64_t timestamp, int version, struct err *err) {
    static const int first_versions[] = {[-MAX_TIMESTAMP] = 7,
                                         [-EARLIEST_LOCAL] = 8,
                                         [-LATEST_TIERED] = 9,
                                         [-EARLIEST_PENDING_UPLOAD] = 11};
    if (timestamp >= 0 ||
        (timestamp >= EARLIEST_PENDING_UPLOAD && version >= first_versions[-timestamp]))
        return true;
    return fail(err, UNSUPPORTED_VERSION, "that timestamp means nothing in version %d", version);
}

static void answer(const struct question *question, struct partition *partition, int64_t offset) {
    question->out->offset = offset;
    question->out->leader_epoch = partition_epoch_of_offset(partition, offset);
}

static bool answer_or_defer(struct request *req, bool is_read_committed, struct question *question,
                            struct err *err) {
    int64_t timestamp = question->in->timestamp;
    struct partition *partition;
    struct partition_status status;
    if (!check_timestamp(timestamp, req->version, err) ||
        !(partition = request_find_partition(req, ACL_DESCRIBE, question->topic_name,
                                             question->in->partition_index, err)) ||
        !partition_get_status(partition, question->in->current_leader_epoch, &status, err))
        return false;
    question->upper_offset = is_read_committed ? status.last_stable_offset : status.high_watermark;
    if (status.may_lag)
        question->lag_code = req->version >= FIRST_VERSION_WITH_OFFSET_NOT_AVAILABLE
                                 ? OFFSET_NOT_AVAILABLE
                                 : LEADER_NOT_AVAILABLE;
    switch (timestamp) {
    case LATEST:
        if (status.may_lag)
            return fail(err, question->lag_code, "the new leader's high watermark lags");
        question->out->offset = question->upper_offset;
        question->out->leader_epoch = status.leader_epoch;
        break;
    case EARLIEST: answer(question, partition, status.log_start_offset); break;
    case EARLIEST_LOCAL: answer(question, partition, status.local_start_offset); break;
    case LATEST_TIERED: /* This and the next are -1 if there is none. */
        if (status.tiered_end_offset > status.log_start_offset)
            answer(question, partition, status.tiered_end_offset - 1);
        break;
    case EARLIEST_PENDING_UPLOAD:
        if (status.tiered_end_offset >= 0 && status.log_end_offset > 0)
            answer(question, partition, status.tiered_end_offset);
        break;
    default: question->partition = partition;
    }
    return true;
}

/* The first round, in the read pool, leaves what needs the tier's store for a second, in the search
 * pool. */
static void search_logs(void *context) {
    struct questions *questions = context;
    int64_t store_deadline_ms = questions->needs_store ? questions->deadline_ms : 0;
    questions->needs_store = false;
    for (struct question *question = questions->items;
         question < questions->items + questions->count; question++) {
        struct partition_search search = {question->in->timestamp, question->upper_offset,
                                          store_deadline_ms};
        struct log_match match;
        struct err err;
        if (!question->partition)
            continue;
        if (partition_find_timestamp(question->partition, &search, &match, &err)) {
            question->out->offset = match.offset;
            question->out->timestamp = match.timestamp;
            question->out->leader_epoch = match.leader_epoch;
            if (match.offset < 0)
                question->out->error_code = (int16_t)question->lag_code;
        } else if (err.code == OFFSET_MOVED_TO_TIERED_STORAGE) {
            questions->needs_store = true;
            continue;
        } else {
            question->out->error_code = (int16_t)err.code;
        }
        question->partition = NULL;
    }
}

static void round_ended(void *context) {
    struct questions *questions = context;
    struct request *req = questions->req;
    if (questions->needs_store)
        request_add_pooled_part(req, req->shard->broker->search_pool, search_logs, NULL, questions);
}

static void start_search(struct request *req, struct questions *questions, int32_t timeout_ms) {
    const struct broker_config *config = request_view(req)->config;
    questions->req = req;
    questions->deadline_ms = add_saturating(
        clock_now_ms(), timeout_ms > 0 ? timeout_ms : config->remote_list_offsets_timeout_ms);
    request_add_pooled_part(req, req->shard->broker->read_pool, search_logs, round_ended,
                            questions);
}

static int compare_questions(const void *left, const void *right) {
    const struct question *a = left, *b = right;
    int order = COMPARE(a->in->partition_index, b->in->partition_index);
    return order != 0 || a->topic_name == b->topic_name ? order
                                                        : strcmp(a->topic_name, b->topic_name);
}

static struct questions *lay_out(const struct list_offsets_request *in,
                                 struct list_offsets_response *out, struct arena *arena) {
    size_t count = 0;
    for (int32_t i = 0; i < in->topic_count; i++)
        count += (size_t)in->topics[i].partition_count;
    struct questions *questions = ARENA_NEW(arena, struct questions);
    questions->items = ARENA_ARRAY(arena, struct question, count);
    out->topics = list_offsets_response_topic_new(arena, in->topic_count);
    out->topic_count = in->topic_count;
    for (int32_t i = 0; i < in->topic_count; i++) {
        const struct list_offsets_request_topic *topic = &in->topics[i];
        struct list_offsets_response_partition *results =
            list_offsets_response_partition_new(arena, topic->partition_count);
        out->topics[i] =
            (struct list_offsets_response_topic){topic->name, results, topic->partition_count};
        for (int32_t j = 0; j < topic->partition_count; j++) {
            results[j].partition_index = topic->partitions[j].partition_index;
            questions->items[questions->count++] =
                (struct question){topic->name, &topic->partitions[j], &results[j]};
        }
    }
    return questions;
}

void handle_list_offsets(struct request *req, const struct list_offsets_request *in) {
    struct list_offsets_response *out = list_offsets_response_new(req->arena);
    struct questions *questions = lay_out(in, out, req->arena);
    const enum repeat *repeats =
        FIND_REPEATS(req->arena, questions->items, questions->count, compare_questions);
    bool needs_search = false;
    for (int32_t i = 0; i < questions->count; i++) {
        struct question *question = &questions->items[i];
        struct err err;
        if (repeats[i] != NOT_REPEATED)
            question->out->error_code = INVALID_REQUEST;
        else if (!answer_or_defer(req, in->isolation_level == READ_COMMITTED, question, &err))
            question->out->error_code = (int16_t)err.code;
        needs_search |= question->partition != NULL;
    }
    if (needs_search)
        start_search(req, questions, in->timeout_ms);
    request_reply_when_done(req, out);
}
