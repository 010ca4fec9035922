#include "server/log_ends.h"

#include "schema/list_offsets.h"

enum { LATEST_TIMESTAMP = -1, CONSUMER_REPLICA_ID = -1 };

struct poll {
    int32_t unanswered_count;
    void (*done)(void *context);
    void *context;
};

/* One leader's questions, in the order in which it answers. */
struct leader_call {
    struct exchange exchange;
    struct list_offsets_request in;
    struct list_offsets_response out;
    struct poll *poll;
    struct log_end_question *questions;
    int32_t count;
};

static void count_answer(struct poll *poll) {
    if (--poll->unanswered_count == 0)
        poll->done(poll->context);
}

static void answered(struct exchange *exchange) {
    struct leader_call *call = CONTAINER_OF(exchange, struct leader_call, exchange);
    for (int32_t i = 0; !exchange->has_failed && i < MIN(call->count, call->out.topic_count); i++) {
        const struct list_offsets_response_topic *topic = &call->out.topics[i];
        if (topic->partition_count == 1 && topic->partitions[0].error_code == NO_ERROR)
            call->questions[i].high_watermark = topic->partitions[0].offset;
    }
    for (int32_t i = 0; i < call->count; i++)
        call->questions[i].is_unanswered = exchange->has_failed;
    count_answer(call->poll);
}

static void ask_leader(struct log_end_asker asker, struct poll *poll,
                       struct log_end_question *questions, int32_t count) {
    struct outbound *outbound =
        broker_links_reach(asker.shard->links, questions->leader, (struct lane){asker.lane});
    if (!outbound)
        return;
    struct leader_call *call = ARENA_NEW(asker.arena, struct leader_call);
    *call = (struct leader_call){
        .in = list_offsets_request_defaults, .poll = poll, .questions = questions, .count = count};
    struct list_offsets_request_partition *partitions =
        list_offsets_request_partition_new(asker.arena, count);
    call->in.replica_id = CONSUMER_REPLICA_ID;
    call->in.topics = list_offsets_request_topic_new(asker.arena, count);
    call->in.topic_count = count;
    for (int32_t i = 0; i < count; i++) {
        partitions[i].partition_index = questions[i].index;
        partitions[i].timestamp = LATEST_TIMESTAMP;
        call->in.topics[i] =
            (struct list_offsets_request_topic){questions[i].topic->name, &partitions[i], 1};
    }
    call->exchange =
        (struct exchange){EXCHANGE(list_offsets, 1, 7, &call->in, &call->out), .arena = asker.arena,
                          .timeout_ms = asker.timeout_ms, .done = answered};
    poll->unanswered_count++;
    outbound_send(outbound, &call->exchange);
}

bool log_end_answer_here(const struct view *view, struct log_end_question *question) {
    question->leader = topic_find_partition(question->topic, question->index)->leader;
    question->high_watermark = -1;
    if (question->leader != view->config->node_id)
        return false;
    struct err err;
    struct partition_status status;
    struct partition *partition = hosted_topic_partition(
        view_find_topic_by_id(view, question->topic->id), question->index, &err);
    if (partition && partition_get_status(partition, NO_EPOCH, &status, &err))
        question->high_watermark = status.high_watermark;
    return true;
}

static int compare_leaders(const void *left, const void *right) {
    const struct log_end_question *a = left, *b = right;
    return COMPARE(a->leader, b->leader);
}

void log_ends_ask(struct log_end_asker asker, struct log_end_question *questions, int32_t count,
                  void (*done)(void *context), void *context) {
    struct poll *poll = ARENA_NEW(asker.arena, struct poll);
    *poll = (struct poll){1, done, context};
    for (int32_t i = 0; i < count; i++)
        log_end_answer_here(asker.shard->view, &questions[i]);
    array_sort(questions, (size_t)count, sizeof(*questions), compare_leaders);
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && questions[end].leader == questions[first].leader)
            end++;
        if (questions[first].leader != asker.shard->broker->node_id)
            ask_leader(asker, poll, &questions[first], end - first);
    }
    count_answer(poll);
}
