/* A partition's leader as transactions see it, driven as api/produce.c and server/txn/ drive it. */
#include "log/state.h"
#include "protocol/batch_builder.h"
#include "world.h"

/* A log with no files, of which the checks read only the producers and the end offset. */
struct bare_log {
    struct log log;
    struct segment segment;
};

struct payload payload_of(const struct world *world, int32_t value) {
    const struct txn_world *txn = world->txn;
    return (size_t)value < txn->payloads.count ? txn->payloads.items[value] : (struct payload){0};
}

static void apply(struct log *log, struct payload payload) {
    payload.batch.base_offset = log_active_segment(log)->summary.end_offset++;
    if (payload.kind != PLAIN_PAYLOAD)
        producers_apply(&log->producers, &payload.batch, 0);
}

static void catch_up(const struct world *world, const struct hosted *hosted) {
    struct log *log = hosted->txn_leader->log;
    while (log && log_end_offset(log) < disk_log_end(&hosted->log))
        apply(log, payload_of(world, disk_log_at(&hosted->log, log_end_offset(log)).value));
}

void txn_leader_append(struct world *world, struct broker *broker, int32_t index,
                       struct payload payload) {
    struct hosted *hosted = &broker->partitions[index];
    while (world->txn->payloads.count < (size_t)world->next_value)
        ARRAY_PUSH(&world->txn->payloads, (struct payload){0});
    ARRAY_PUSH(&world->txn->payloads, payload);
    hosted_append(world, hosted);
}

static void begin(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    struct txn_leader *leader = hosted->txn_leader = NEW(struct txn_leader);
    leader->epoch = hosted->replica.leader_epoch;
    if (index == STATE_PARTITION) {
        leader->coordinator = sim_coordinator_load(world, broker);
        return;
    }
    struct bare_log *bare = NEW(struct bare_log);
    ARRAY_PUSH(&bare->log.segments, &bare->segment);
    leader->log = &bare->log;
}

void txn_leader_free(struct txn_leader *leader) {
    if (!leader)
        return;
    sim_coordinator_free(leader->coordinator);
    if (leader->log) {
        producers_free(&leader->log->producers);
        log_expire_newcomers(leader->log, INT64_MAX);
        ARRAY_FREE(&leader->log->segments);
        free(leader->log);
    }
    ARRAY_FREE(&leader->answers);
    free(leader);
}

void txn_leader_answer(struct broker *broker, int32_t index, const struct message *request,
                       struct message answer) {
    struct hosted *hosted = &broker->partitions[index];
    answer.to = request->from;
    answer.to_run = request->from_run;
    ARRAY_PUSH(&hosted->txn_leader->answers,
               (struct held_answer){disk_log_end(&hosted->log), answer});
}

void txn_leader_tend(struct world *world, struct broker *broker, int32_t index) {
    struct hosted *hosted = &broker->partitions[index];
    bool leads = hosted->replica.role == REPLICA_LEADER && !hosted->has_failed;
    if (hosted->txn_leader &&
        !(leads && hosted->txn_leader->epoch == hosted->replica.leader_epoch)) {
        txn_leader_free(hosted->txn_leader);
        hosted->txn_leader = NULL;
    }
    if (!leads)
        return;
    if (!hosted->txn_leader)
        begin(world, broker, index);
    struct txn_leader *leader = hosted->txn_leader;
    if (leader->coordinator)
        sim_coordinator_tend(leader->coordinator);
    while (leader->answers.count > 0 &&
           leader->answers.items->sequence <= hosted->replica.high_watermark) {
        struct message answer = leader->answers.items->message;
        ARRAY_REMOVE(&leader->answers, 0, 1);
        send_message(world, &broker->node, answer.to, answer);
    }
}

void send_to_leader(struct world *world, struct broker *broker, int32_t index,
                    struct message message) {
    const struct partition_state *state = partition_in(world, &broker->image, index);
    if (state && state->leader != NO_BROKER)
        send_message(world, &broker->node, state->leader, message);
}

static struct batch batch_of(const struct txn_call *call) {
    return (struct batch){.attributes = BATCH_TRANSACTIONAL,
                          .producer_id = call->producer.id,
                          .producer_epoch = call->producer.epoch,
                          .base_sequence = call->sequence,
                          .record_count = 1};
}

static void answer_writer(struct world *world, struct broker *broker, const struct message *message,
                          enum kafka_code code) {
    struct message answer = {TXN_ANSWERED, .code = code, .txn = message->txn};
    if (code == NO_ERROR)
        txn_leader_answer(broker, message->partition, &(struct message){.from = CLIENTS_NODE},
                          answer);
    else
        send_message(world, &broker->node, CLIENTS_NODE, answer);
}

static enum kafka_code append_guarded(struct world *world, struct broker *broker,
                                      const struct message *message) {
    struct hosted *hosted = &broker->partitions[message->partition];
    struct log *log = hosted->txn_leader->log;
    struct batch batch = batch_of(&message->txn);
    const struct producer_batch *original;
    struct err err;
    if (message->txn.guard.leader_epoch != hosted->replica.leader_epoch)
        return NOT_LEADER_OR_FOLLOWER;
    if (!leader_check_write(&hosted->replica, NO_EPOCH, true, &err) ||
        !log_check_guarded(log, &message->txn.guard, &batch, &err) ||
        !producers_check(&log->producers, &batch, &original, &err))
        return err.code;
    if (!original)
        txn_leader_append(world, broker, message->partition,
                          (struct payload){DATA_PAYLOAD, message->txn.number, .batch = batch});
    return NO_ERROR;
}

static void take_write(struct world *world, struct broker *broker, struct message message) {
    const struct txn_leader *leader = broker->partitions[message.partition].txn_leader;
    struct batch batch = batch_of(&message.txn);
    message.txn.guard = (struct txn_guard){.leader_epoch = leader->epoch,
                                           .is_version_2 = world->txn->protocol == TXN_PROTOCOL_2};
    bool is_open;
    struct err err;
    if (!log_begin_guard(leader->log, &batch, world->now_ms, &is_open, &message.txn.guard, &err)) {
        answer_writer(world, broker, &message, err.code);
    } else if (is_open) {
        answer_writer(world, broker, &message, append_guarded(world, broker, &message));
    } else {
        message.kind = TXN_ENLIST;
        send_to_leader(world, broker, STATE_PARTITION, message);
    }
}

static void take_marker(struct world *world, struct broker *broker, const struct message *message) {
    struct hosted *hosted = &broker->partitions[message->partition];
    const struct marker_write *marker = &message->txn.marker;
    struct err err = {NO_ERROR};
    if (leader_check_write(&hosted->replica, NO_EPOCH, true, &err) &&
        world->machines.check_marker(hosted->txn_leader->log, marker, &err)) {
        struct buffer bytes = {0};
        struct batch batch = batch_build_marker(
            &bytes, marker->producer_id, marker->producer_epoch,
            (struct transaction_marker){marker->is_commit, marker->coordinator_epoch}, 0);
        batch.data = arena_bytes(&world->txn->arena, batch_bytes(&batch)).data;
        buffer_free(&bytes);
        txn_leader_append(
            world, broker, message->partition,
            (struct payload){MARKER_PAYLOAD, .batch = batch, .is_commit = marker->is_commit});
    }
    world->counters->late_markers_refused += err.code == INVALID_PRODUCER_EPOCH;
    txn_leader_answer(broker, message->partition, message,
                      (struct message){TXN_MARKED, .code = err.code,
                                       .partition = message->partition, .txn = message->txn});
}

/* The old protocol is safe only while nothing that ends a transaction arrives after its sender has
 * given it up, so its runs have a network that is that kind. */
static bool is_spared(const struct world *world, const struct message *message) {
    if (world->txn->protocol == TXN_PROTOCOL_2)
        return false;
    if (message->kind == TXN_END || message->kind == TXN_ADD)
        return !client_awaits(world, &message->txn);
    if (message->kind != TXN_MARK)
        return false;
    const struct txn_leader *sender =
        world->brokers[message->from].partitions[STATE_PARTITION].txn_leader;
    const struct partition_state *state =
        partition_in(world, &world->journal.image, STATE_PARTITION);
    return !sender || sender->epoch != state->leader_epoch ||
           !sim_coordinator_awaits(sender->coordinator, message);
}

void txn_leader_receive(struct world *world, struct broker *broker, const struct message *message) {
    bool is_for_coordinator =
        message->kind != TXN_WRITE && message->kind != TXN_ENLISTED && message->kind != TXN_MARK;
    int32_t index = is_for_coordinator ? STATE_PARTITION : message->partition;
    const struct hosted *hosted = &broker->partitions[index];
    if (!hosted->txn_leader || hosted->has_failed || is_spared(world, message))
        return;
    catch_up(world, hosted);
    if (is_for_coordinator)
        sim_coordinator_receive(hosted->txn_leader->coordinator, message);
    else if (message->kind == TXN_WRITE)
        take_write(world, broker, *message);
    else if (message->kind == TXN_MARK)
        take_marker(world, broker, message);
    else
        answer_writer(world, broker, message,
                      message->code == NO_ERROR ? append_guarded(world, broker, message)
                                                : message->code);
    txn_leader_tend(world, broker, index);
}
