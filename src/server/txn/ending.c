#include "server/txn/ending.h"

#include "base/logger.h"
#include "base/text.h"
#include "schema/write_txn_markers.h"
#include "server/broker_links.h"
#include "server/txn/marking.h"

enum {
    FIRST_PAUSE_MS = 10,
    LONGEST_PAUSE_MS = 500,
    ROUNDS_PER_WARNING = 60,
    /* A producer keeps to one, so that its markers arrive in order. */
    LANE_COUNT = 4,
    /* Longer than the other broker waits, so that a connection is given up only when it is dead. */
    CALL_TIMEOUT_MS = 3 * MARKING_TIMEOUT_MS,
};

struct ending {
    struct arena arena;
    struct coordinator_seat seat;
    struct txn_ending txn; /* Its partitions are those that still lack the marker. */
    struct marker_write marker;
    struct task start;
    struct operation operation;
    bool is_awaited;

    /* A round tries each of the partitions once. */
    struct arena round_arena;
    struct target *targets;
    int32_t unanswered_count;
    int64_t round_count;
    struct txn_pause pause;
};

struct target {
    int32_t leader;
    struct txn_partition partition;
    enum kafka_code code;
};

/* A round's request to another broker. */
struct marker_call {
    struct ending *ending;
    struct target *targets;
    int32_t count;
    struct write_txn_markers_request in;
    struct write_txn_markers_response out;
    struct exchange exchange;
};

static void confirm(struct ending *ending);

static void ending_free(struct ending *ending) {
    struct shard *shard = ending->seat.shard;
    arena_free(&ending->round_arena);
    arena_free(&ending->arena);
    free(ending);
    shard_release(shard);
}

static void submit(struct ending *ending, struct operation operation) {
    ending->operation = operation;
    ending->operation.partition_index = ending->seat.partition_index;
    txn_submit_to(ending->seat.shard, &ending->operation);
}

static void decide_completion(struct operation *operation, void *txns, const struct image *image,
                              struct decision *decision) {
    txns_complete(txns, image, &CONTAINER_OF(operation, struct ending, operation)->txn, decision);
}

/* Whatever became of it: the record is in the log, or else the machine is loaded again. */
static void completed(struct operation *operation) {
    ending_free(CONTAINER_OF(operation, struct ending, operation));
}

static void resume(struct txn_pause *pause) { confirm(CONTAINER_OF(pause, struct ending, pause)); }

static void try_again(struct ending *ending) {
    ending->round_count++;
    int64_t pause_ms = MIN(FIRST_PAUSE_MS * ending->round_count, LONGEST_PAUSE_MS);
    if (txn_is_stopped(ending->seat.shard))
        ending_free(ending);
    else
        txn_pause(ending->seat.shard, &ending->pause, pause_ms, resume);
}

/* Where the producer has since used a later epoch, this transaction is over already. */
static bool is_settled(enum kafka_code code) {
    return code == NO_ERROR || code == INVALID_PRODUCER_EPOCH;
}

static void count_answer(struct ending *ending) {
    if (--ending->unanswered_count > 0)
        return;
    struct txn_ending *txn = &ending->txn;
    int32_t left = 0;
    for (int32_t i = 0; i < txn->partition_count; i++) {
        const struct target *target = &ending->targets[i];
        if (is_settled(target->code))
            continue;
        if (left == 0 && ending->round_count % ROUNDS_PER_WARNING == ROUNDS_PER_WARNING - 1)
            LOG_WARN("transaction %s cannot end yet, as %s-%d does not take its marker: %s",
                     txn->transactional_id, target->partition.topic, target->partition.index,
                     kafka_code_name(target->code));
        txn->partitions[left++] = target->partition;
    }
    txn->partition_count = left;
    if (left > 0)
        try_again(ending);
    else
        submit(ending, (struct operation){.decide = decide_completion, .done = completed});
}

struct local_marking {
    struct marking marking;
    struct target *target;
};

static void marked_here(struct marking *marking) {
    CONTAINER_OF(marking, struct local_marking, marking)->target->code = marking->code;
    count_answer(marking->context);
}

static void mark_here(struct ending *ending, struct target *targets, int32_t count) {
    struct local_marking *locals = ARENA_ARRAY(&ending->round_arena, struct local_marking, count);
    ending->unanswered_count += count;
    for (int32_t i = 0; i < count; i++) {
        locals[i] = (struct local_marking){
            {targets[i].partition, &ending->marker, marked_here, ending}, &targets[i]};
        marking_start(ending->seat.shard, &locals[i].marking);
    }
}

/* The reply lists them as the request did. */
static void marked_there(struct exchange *exchange) {
    struct marker_call *call = CONTAINER_OF(exchange, struct marker_call, exchange);
    const struct write_txn_markers_response_marker *marker =
        !exchange->has_failed && call->out.marker_count == 1 ? call->out.markers : NULL;
    struct target *next = call->targets, *end = next + call->count;
    for (int32_t t = 0; marker && t < marker->topic_count; t++) {
        const struct write_txn_markers_response_topic *topic = &marker->topics[t];
        for (int32_t p = 0; p < topic->partition_count && next < end; p++, next++)
            if (text_equal(topic->name, next->partition.topic) &&
                topic->partitions[p].partition_index == next->partition.index)
                next->code = (enum kafka_code)topic->partitions[p].error_code;
    }
    count_answer(call->ending);
}

static struct write_txn_markers_request request_for(const struct marker_write *marker,
                                                    const struct target *targets, int32_t count,
                                                    struct arena *arena) {
    struct write_txn_markers_request_marker *wanted =
        write_txn_markers_request_marker_new(arena, 1);
    *wanted = (struct write_txn_markers_request_marker){
        .producer_id = marker->producer_id,
        .producer_epoch = marker->producer_epoch,
        .transaction_result = marker->is_commit,
        .topics = write_txn_markers_request_topic_new(arena, count),
        .coordinator_epoch = marker->coordinator_epoch,
        .transaction_version = marker->transaction_version,
    };
    int32_t *indexes = ARENA_ARRAY(arena, int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        struct txn_partition partition = targets[i].partition;
        indexes[i] = partition.index;
        if (i == 0 || !text_equal(partition.topic, targets[i - 1].partition.topic))
            wanted->topics[wanted->topic_count++] =
                (struct write_txn_markers_request_topic){partition.topic, &indexes[i]};
        wanted->topics[wanted->topic_count - 1].partition_index_count++;
    }
    return (struct write_txn_markers_request){wanted, 1};
}

static void mark_there(struct ending *ending, struct target *targets, int32_t count) {
    struct lane lane = {LANE_MARKERS, (int32_t)(ending->marker.producer_id % LANE_COUNT)};
    struct outbound *outbound =
        broker_links_reach(ending->seat.shard->links, targets->leader, lane);
    if (!outbound)
        return;
    struct arena *arena = &ending->round_arena;
    struct marker_call *call = ARENA_NEW(arena, struct marker_call);
    *call = (struct marker_call){ending, targets, count,
                                 request_for(&ending->marker, targets, count, arena)};
    call->exchange =
        (struct exchange){EXCHANGE(write_txn_markers, 2, 2, &call->in, &call->out), .arena = arena,
                          .timeout_ms = CALL_TIMEOUT_MS, .done = marked_there};
    ending->unanswered_count++;
    outbound_send(outbound, &call->exchange);
}

static int compare_targets(const void *a, const void *b) {
    const struct target *left = a, *right = b;
    int order = COMPARE(left->leader, right->leader);
    return order ? order : txn_partition_compare(&left->partition, &right->partition);
}

static void begin_round(struct ending *ending) {
    const struct shard *shard = ending->seat.shard;
    int32_t count = ending->txn.partition_count;
    arena_free(&ending->round_arena);
    struct target *targets = ending->targets =
        ARENA_ARRAY(&ending->round_arena, struct target, count);
    for (int32_t i = 0; i < count; i++) {
        struct txn_partition partition = ending->txn.partitions[i];
        const struct partition_state *state = txn_partition_find(partition, &shard->view->image);
        /* One that has been deleted needs no marker. */
        targets[i] = state ? (struct target){state->leader, partition, LEADER_NOT_AVAILABLE}
                           : (struct target){NO_BROKER, partition, NO_ERROR};
    }
    array_sort(targets, (size_t)count, sizeof(*targets), compare_targets);
    ending->unanswered_count = 1; /* For this function, since an answer may come at once. */
    for (int32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && targets[end].leader == targets[first].leader)
            end++;
        (targets[first].leader == shard->broker->node_id ? mark_here : mark_there)(
            ending, targets + first, end - first);
    }
    count_answer(ending);
}

static void decide_confirmation(struct operation *operation, void *txns, const struct image *image,
                                struct decision *decision) {
    (void)image;
    (void)decision;
    struct ending *ending = CONTAINER_OF(operation, struct ending, operation);
    ending->is_awaited = txns_await(txns, &ending->txn);
}

static void confirmed(struct operation *operation) {
    struct ending *ending = CONTAINER_OF(operation, struct ending, operation);
    if (!ending->is_awaited)
        ending_free(ending);
    else if (operation->failure != NO_ERROR)
        try_again(ending);
    else
        begin_round(ending);
}

/* Like any answer, this one comes only once all that the machine knows is committed. */
static void confirm(struct ending *ending) {
    ending->is_awaited = false;
    submit(ending, (struct operation){.decide = decide_confirmation, .done = confirmed});
}

static void start(struct task *task) { confirm(CONTAINER_OF(task, struct ending, start)); }

void ending_start(struct txns *txns, const struct coordinator_seat *seat) {
    struct ending *ending = NEW(struct ending);
    ending->seat = *seat;
    struct txn_ending txn = ending->txn = txns_take_ending(txns, &ending->arena);
    ending->marker = (struct marker_write){txn.producer.id, txn.producer.epoch, seat->leader_epoch,
                                           txn.is_commit, (int8_t)txn.protocol};
    shard_hold(seat->shard);
    loop_post(seat->shard->loop, &ending->start, start);
}
