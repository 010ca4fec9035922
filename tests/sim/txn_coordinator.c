/* The transaction coordinator, driven as server/coordinator_tenure.c and server/txn/ending.c drive
 * it: records are appended at once, and answers and markers wait for their commit. */
#include "metadata/levels.h"
#include "world.h"

enum { PATIENCE_MS = 100 };

static const char *const transactional_ids[TXN_ID_COUNT] = {"a", "b", "c"};

struct ending {
    struct txn_ending txn;
    int64_t end_offset, next_round_ms;
    unsigned unmarked; /* A bit for each partition. */
};

struct enlisting {
    struct call call;
    struct message request;
    struct txn_enlistment what;
    struct txn_partition partition;
    enum kafka_code code;
};

struct coordinator {
    struct world *world;
    struct broker *broker;
    struct txns *txns;
    struct decision decision;
    struct arena arena; /* For endings and enlistings. */
    ARRAY(struct ending) endings;
};

static struct hosted *hosted_of(const struct coordinator *coordinator) {
    return &coordinator->broker->partitions[STATE_PARTITION];
}

static struct decision *begin_decision(struct coordinator *coordinator) {
    coordinator->decision.now_ms = coordinator->decision.wall_ms = coordinator->world->now_ms;
    return &coordinator->decision;
}

static void take_endings(struct coordinator *coordinator) {
    while (txns_have_new_ending(coordinator->txns)) {
        struct ending ending = {
            coordinator->world->machines.take_ending(coordinator->txns, &coordinator->arena),
            disk_log_end(&hosted_of(coordinator)->log)};
        for (int32_t i = 0; i < ending.txn.partition_count; i++)
            ending.unmarked |= 1U << ending.txn.partitions[i].index;
        ARRAY_PUSH(&coordinator->endings, ending);
    }
}

/* `end` is the EndTxn that it is about, or NULL. */
static void end_decision(struct coordinator *coordinator, const struct txn_call *end) {
    struct decision *decision = &coordinator->decision;
    struct arena *arena = &coordinator->world->txn->arena;
    struct bytes key, value;
    for (size_t position = 0; decision_next_record(decision, &position, &key, &value);)
        txn_leader_append(coordinator->world, coordinator->broker, STATE_PARTITION,
                          (struct payload){STATE_PAYLOAD, end ? end->number : NO_TRANSACTION,
                                           end ? end->id : 0, arena_bytes(arena, key),
                                           arena_bytes(arena, value)});
    decision_clear_records(decision);
    decision->notes.size = 0;
    take_endings(coordinator);
    LIST_EACH(&decision->answered, struct enlisting, enlisting, call.link) {
        list_remove(&decision->answered, &enlisting->call.link);
        struct message answer = enlisting->request;
        answer.kind = answer.kind == TXN_ENLIST ? TXN_ENLISTED : TXN_ANSWERED;
        answer.code = enlisting->code;
        txn_leader_answer(coordinator->broker, STATE_PARTITION, &enlisting->request, answer);
    }
}

struct coordinator *sim_coordinator_load(struct world *world, struct broker *broker) {
    struct coordinator *coordinator = NEW(struct coordinator);
    *coordinator = (struct coordinator){
        world, broker, txns_new(), {.rng = &world->rng, .max_batch_bytes = MIB}};
    const struct disk_log *log = &hosted_of(coordinator)->log;
    for (int64_t offset = 0; offset < disk_log_end(log); offset++) {
        struct payload payload = payload_of(world, disk_log_at(log, offset).value);
        struct err err;
        if (payload.kind == STATE_PAYLOAD &&
            !txns_replay(coordinator->txns, payload.key, payload.value, &err))
            violation(world, "the coordinator cannot load: %.200s", err.message);
    }
    struct image features = {.level = TRANSACTIONS_LEVEL,
                             .transaction_version_lag =
                                 (int16_t)(LATEST_TRANSACTION_VERSION - world->txn->protocol)};
    txns_observe(coordinator->txns, &features, broker->config);
    txns_activate(coordinator->txns, begin_decision(coordinator));
    end_decision(coordinator, NULL);
    world->counters->endings_taken_over += (int64_t)coordinator->endings.count;
    return coordinator;
}

void sim_coordinator_free(struct coordinator *coordinator) {
    if (!coordinator)
        return;
    txns_free(coordinator->txns);
    decision_free(&coordinator->decision);
    arena_free(&coordinator->arena);
    ARRAY_FREE(&coordinator->endings);
    free(coordinator);
}

static void send_markers(const struct coordinator *coordinator, struct ending *ending) {
    const struct txn_ending *txn = &ending->txn;
    struct txn_call call = {.marker = {txn->producer.id, txn->producer.epoch,
                                       hosted_of(coordinator)->replica.leader_epoch, txn->is_commit,
                                       (int8_t)txn->protocol},
                            .token = txn->token};
    for (int32_t index = 0; index < MAX_SIM_PARTITIONS; index++)
        if (ending->unmarked >> index & 1)
            send_to_leader(coordinator->world, coordinator->broker, index,
                           (struct message){TXN_MARK, .partition = index, .txn = call});
    ending->next_round_ms = coordinator->world->now_ms + TXN_RETRY_MS;
}

void sim_coordinator_tend(struct coordinator *coordinator) {
    while (deadline_expire_next(txns_deadlines(coordinator->txns), begin_decision(coordinator))) {
        coordinator->world->counters->transaction_timeouts +=
            coordinator->decision.records.size > 0;
        end_decision(coordinator, NULL);
    }
    for (size_t i = 0; i < coordinator->endings.count;) {
        struct ending *ending = &coordinator->endings.items[i];
        bool is_committed = ending->end_offset <= hosted_of(coordinator)->replica.high_watermark;
        if (is_committed && !ending->unmarked) {
            txns_complete(coordinator->txns, &coordinator->broker->image, &ending->txn,
                          begin_decision(coordinator));
            ARRAY_REMOVE(&coordinator->endings, i, 1);
            end_decision(coordinator, NULL);
            continue;
        }
        if (is_committed && coordinator->world->now_ms >= ending->next_round_ms)
            send_markers(coordinator, ending);
        i++;
    }
}

static struct ending *find_ending(const struct coordinator *coordinator, uint64_t token) {
    for (size_t i = 0; i < coordinator->endings.count; i++)
        if (coordinator->endings.items[i].txn.token == token)
            return &coordinator->endings.items[i];
    return NULL;
}

bool sim_coordinator_awaits(const struct coordinator *coordinator, const struct message *message) {
    const struct ending *ending = find_ending(coordinator, message->txn.token);
    return ending && (ending->unmarked >> message->partition & 1);
}

static void note_marked(const struct coordinator *coordinator, const struct message *message) {
    struct ending *ending = find_ending(coordinator, message->txn.token);
    if (ending && (message->code == NO_ERROR || message->code == INVALID_PRODUCER_EPOCH))
        ending->unmarked &= ~(1U << message->partition);
}

static void enlist(struct coordinator *coordinator, const struct message *request) {
    int16_t protocol = coordinator->world->txn->protocol;
    struct enlisting *enlisting = ARENA_NEW(&coordinator->arena, struct enlisting);
    enlisting->request = *request;
    enlisting->partition = (struct txn_partition){TOPIC, request->partition};
    enlisting->what = (struct txn_enlistment){
        .transactional_id = transactional_ids[request->txn.id],
        .producer = request->txn.producer,
        .protocol = protocol,
        .only_verifies = request->kind == TXN_ENLIST && protocol != TXN_PROTOCOL_2,
        .partitions = &enlisting->partition,
        .partition_count = 1,
        .patience_ms = PATIENCE_MS,
        .call = &enlisting->call,
        .codes = &enlisting->code,
    };
    coordinator->world->machines.enlist(coordinator->txns, &coordinator->broker->image,
                                        &enlisting->what, begin_decision(coordinator));
    end_decision(coordinator, NULL);
}

static void take_turn(struct coordinator *coordinator, const struct message *request) {
    struct world *world = coordinator->world;
    struct txn_turn turn = {
        .transactional_id = transactional_ids[request->txn.id],
        .producer = request->txn.producer,
        .timeout_ms = TXN_TIMEOUT_MS,
        .is_commit = request->txn.is_commit,
        .protocol = world->txn->protocol,
        .fresh_id = world->txn->next_producer_id++,
    };
    bool is_end = request->kind == TXN_END;
    (is_end ? world->machines.end : txns_init_producer)(coordinator->txns, &turn,
                                                        begin_decision(coordinator));
    end_decision(coordinator, is_end ? &request->txn : NULL);
    world->counters->late_ends_refused +=
        is_end && turn.code == PRODUCER_FENCED && !client_awaits(world, &request->txn);
    struct message answer = {TXN_ANSWERED, .code = turn.code, .txn = request->txn};
    answer.txn.producer = turn.next;
    txn_leader_answer(coordinator->broker, STATE_PARTITION, request, answer);
}

void sim_coordinator_receive(struct coordinator *coordinator, const struct message *message) {
    if (message->kind == TXN_MARKED)
        note_marked(coordinator, message);
    else if (message->kind == TXN_ADD || message->kind == TXN_ENLIST)
        enlist(coordinator, message);
    else
        take_turn(coordinator, message);
}
