#include "fixture.h"

#include "metadata/levels.h"
#include "metadata/record.h"
#include "metadata/replay.h"

#include <inttypes.h>

enum { START_WALL_MS = 1000 * 1000, PARTITION_COUNT = 4 };

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    txns_free(f->txns);
    decision_free(&f->decision);
    image_free(&f->image);
    ARRAY_FREE(&f->log);
}

static void create_topic(struct fixture *f, const char *name) {
    struct test *t = f->t;
    struct uuid id = uuid_random(t->rng);
    struct buffer records = {0};
    int32_t broker = 1;
    WRITE_RECORD(&records, topic_record, .name = name, .topic_id = id);
    for (int32_t i = 0; i < PARTITION_COUNT; i++)
        WRITE_RECORD(&records, partition_record, .topic_id = id, .partition_index = i,
                     .leader = NO_BROKER, .last_known_leader = NO_BROKER, .replicas = &broker,
                     .replica_count = 1);
    EXPECT_OK(image_replay(&f->image, buffer_bytes(&records), t->err));
    buffer_free(&records);
}

struct fixture *fixture_new(struct test *t, int16_t protocol) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    *f = (struct fixture){
        .t = t,
        .config = {.transaction_max_timeout_ms = TIMEOUT_MS,
                   .transaction_timeout_check_interval_ms = CHECK_INTERVAL_MS,
                   .transactional_id_expiration_ms = DAY_MS,
                   .transactional_id_expiry_check_interval_ms = CHECK_INTERVAL_MS},
        .image = {.level = TRANSACTIONS_LEVEL,
                  .transaction_version_lag = (int16_t)(LATEST_TRANSACTION_VERSION - protocol)},
        .decision = {.wall_ms = START_WALL_MS, .rng = t->rng, .max_batch_bytes = MIB},
        .next_id = FIRST_PRODUCER_ID,
        .protocol = protocol,
    };
    arena_defer(t->arena, fixture_free, f);
    create_topic(f, "t");
    create_topic(f, "u");
    restart(f);
    return f;
}

void settle(struct fixture *f) {
    struct decision *decision = &f->decision;
    EXPECT_INT(decision->settled_bytes, decision->records.size);
    struct bytes key, value;
    for (size_t position = 0; decision_next_record(decision, &position, &key, &value);) {
        EXPECT(decision_fits_alone(decision, key.size + value.size));
        ARRAY_PUSH(&f->log, (struct stored_record){arena_bytes(f->t->arena, key),
                                                   arena_bytes(f->t->arena, value)});
    }
    decision_clear_records(decision);
    LIST_EACH(&decision->answered, struct enlisting, enlisting, call.link) {
        list_remove(&decision->answered, &enlisting->call.link);
        enlisting->is_answered = true;
    }
}

void advance_ms(struct fixture *f, int64_t duration_ms) {
    f->decision.now_ms += duration_ms;
    f->decision.wall_ms += duration_ms;
    while (deadline_expire_next(txns_deadlines(f->txns), &f->decision))
        settle(f);
}

/* The topic is compacted, and has one key, so its last record must be enough. */
void restart(struct fixture *f) {
    struct test *t = f->t;
    txns_free(f->txns);
    f->txns = txns_new();
    if (f->log.count > 0) {
        struct stored_record last = f->log.items[f->log.count - 1];
        EXPECT_OK(txns_replay(f->txns, last.key, last.value, t->err));
    }
    txns_observe(f->txns, &f->image, &f->config);
    txns_activate(f->txns, &f->decision);
    settle(f);
}

static enum kafka_code take_turn(struct fixture *f, __typeof__(txns_end) *decide,
                                 struct txn_producer *producer, bool is_commit) {
    struct txn_turn turn = {"x", *producer, TIMEOUT_MS, is_commit, f->protocol, .fresh_id = -1};
    decide(f->txns, &turn, &f->decision);
    if (turn.wants_fresh_id) {
        EXPECT_INT(f->decision.records.size, 0);
        turn.fresh_id = f->next_id++;
        decide(f->txns, &turn, &f->decision);
    }
    settle(f);
    if (turn.code == NO_ERROR)
        *producer = turn.next;
    return turn.code;
}

enum kafka_code init(struct fixture *f, struct txn_producer *producer) {
    return take_turn(f, txns_init_producer, producer, false);
}

enum kafka_code end(struct fixture *f, struct txn_producer *producer, bool is_commit) {
    return take_turn(f, txns_end, producer, is_commit);
}

struct txn_producer new_producer(struct fixture *f) {
    struct txn_producer producer = NO_TXN_PRODUCER;
    EXPECT_CODE(init(f, &producer), NO_ERROR);
    return producer;
}

struct enlisting *enlist(struct fixture *f, struct txn_producer producer, const char *names,
                         bool only_verifies) {
    struct arena *arena = f->t->arena;
    int32_t count = (int32_t)(strlen(names) + 1) / 3;
    struct txn_partition *partitions = ARENA_ARRAY(arena, struct txn_partition, count);
    for (int32_t i = 0; i < count; i++, names += 2 + (names[2] == ' '))
        partitions[i] = (struct txn_partition){arena_text_n(arena, names, 1), names[1] - '0'};
    struct enlisting *enlisting = ARENA_NEW(arena, struct enlisting);
    enlisting->what = (struct txn_enlistment){
        "x",           producer,         f->protocol,
        only_verifies, partitions,       count,
        PATIENCE_MS,   &enlisting->call, ARENA_ARRAY(arena, enum kafka_code, count)};
    txns_enlist(f->txns, &f->image, &enlisting->what, &f->decision);
    settle(f);
    return enlisting;
}

enum kafka_code add(struct fixture *f, struct txn_producer producer, const char *partitions) {
    const struct enlisting *enlisting = enlist(f, producer, partitions, false);
    EXPECT(enlisting->is_answered);
    return enlisting->what.codes[0];
}

const char *write_markers(struct fixture *f) {
    struct arena *arena = f->t->arena;
    EXPECT(txns_have_new_ending(f->txns));
    struct txn_ending ending = txns_take_ending(f->txns, arena);
    EXPECT(txns_await(f->txns, &ending) && !txns_have_new_ending(f->txns));
    txns_complete(f->txns, &f->image, &ending, &f->decision);
    settle(f);
    const char *text =
        arena_printf(arena, "%s %" PRId64 "/%d", ending.is_commit ? "commit" : "abort",
                     ending.producer.id, ending.producer.epoch);
    for (int32_t i = 0; i < ending.partition_count; i++)
        text = arena_printf(arena, "%s %s%d", text, ending.partitions[i].topic,
                            ending.partitions[i].index);
    return text;
}

const char *describe(struct fixture *f) {
    struct arena *arena = f->t->arena;
    struct describe_transactions_response_state state = {.transactional_id = "x"};
    txns_describe(f->txns, &state, arena);
    if (state.error_code == TRANSACTIONAL_ID_NOT_FOUND)
        return "unknown";
    const char *text = arena_printf(arena, "%s %" PRId64 "/%d", state.transaction_state,
                                    state.producer_id, state.producer_epoch);
    for (int32_t t = 0; t < state.topic_count; t++)
        for (int32_t p = 0; p < state.topics[t].partition_count; p++)
            text = arena_printf(arena, "%s %s%d", text, state.topics[t].topic,
                                state.topics[t].partitions[p]);
    return text;
}
