#include "fixture.h"

#define COMMIT true
#define ABORT false

TEST(txns, a_transaction_gathers_partitions_and_its_markers_go_to_each_once) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_OLD);
    struct txn_producer producer = new_producer(f);
    EXPECT_CODE(add(f, producer, "u3 t1 u3"), NO_ERROR);
    EXPECT_CODE(add(f, producer, "t0 t1"), NO_ERROR);
    size_t record_count = f->log.count;
    EXPECT_CODE(add(f, producer, "t0"), NO_ERROR);
    EXPECT_INT(f->log.count, record_count);
    EXPECT_TEXT(describe(f), "Ongoing 70/0 t0 t1 u3");
    EXPECT_CODE(end(f, &producer, COMMIT), NO_ERROR);
    EXPECT_TEXT(write_markers(f), "commit 70/0 t0 t1 u3");
    EXPECT_TEXT(describe(f), "CompleteCommit 70/0");
}

TEST(txns, the_next_transaction_waits_for_the_markers_of_the_last_but_not_for_ever) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = new_producer(f);
    add(f, producer, "t0");
    end(f, &producer, COMMIT);
    const struct enlisting *impatient = enlist(f, producer, "t1", false);
    advance_ms(f, PATIENCE_MS - 1);
    const struct enlisting *next = enlist(f, producer, "t2", false);
    EXPECT(!impatient->is_answered);
    advance_ms(f, 1);
    EXPECT_CODE(impatient->what.codes[0], CONCURRENT_TRANSACTIONS);
    EXPECT(impatient->is_answered && !next->is_answered);
    EXPECT_TEXT(write_markers(f), "commit 70/1 t0");
    EXPECT(next->is_answered);
    EXPECT_CODE(next->what.codes[0], NO_ERROR);
    EXPECT_TEXT(describe(f), "Ongoing 70/1 t2");
}

TEST(txns, a_new_coordinator_takes_an_ending_over_and_the_old_one_cannot_complete_it) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = new_producer(f);
    add(f, producer, "t0");
    end(f, &producer, ABORT);
    struct txn_ending old = txns_take_ending(f->txns, t->arena);
    restart(f);
    EXPECT(!txns_await(f->txns, &old));
    txns_complete(f->txns, &f->image, &old, &f->decision);
    EXPECT_TEXT(describe(f), "PrepareAbort 70/1 t0");
    EXPECT_TEXT(write_markers(f), "abort 70/1 t0");
}

TEST(txns, a_timeout_counts_from_the_first_partition_and_across_a_restart) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = new_producer(f);
    advance_ms(f, HOUR_MS);
    add(f, producer, "t0");
    advance_ms(f, TIMEOUT_MS / 2);
    add(f, producer, "t1");
    restart(f);
    advance_ms(f, TIMEOUT_MS / 2);
    EXPECT_TEXT(describe(f), "Ongoing 70/0 t0 t1");
    advance_ms(f, CHECK_INTERVAL_MS);
    EXPECT_TEXT(write_markers(f), "abort 70/1 t0 t1");
    EXPECT_CODE(end(f, &producer, COMMIT), INVALID_TXN_STATE);
    EXPECT_CODE(end(f, &producer, ABORT), NO_ERROR);
    EXPECT_INT(producer.epoch, 1);
}

TEST(txns, a_last_coordinator_whose_clock_was_ahead_cannot_put_a_timeout_off) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = new_producer(f);
    f->decision.wall_ms += DAY_MS;
    add(f, producer, "t0");
    f->decision.wall_ms -= DAY_MS;
    restart(f);
    advance_ms(f, TIMEOUT_MS + CHECK_INTERVAL_MS);
    EXPECT_TEXT(describe(f), "PrepareAbort 70/1 t0");
}

TEST(txns, an_id_expires_only_at_rest) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = new_producer(f);
    add(f, producer, "t0");
    end(f, &producer, COMMIT);
    advance_ms(f, 2 * DAY_MS);
    write_markers(f);
    advance_ms(f, DAY_MS);
    EXPECT_TEXT(describe(f), "CompleteCommit 70/1");
    advance_ms(f, CHECK_INTERVAL_MS);
    restart(f);
    EXPECT_TEXT(describe(f), "unknown");
    EXPECT_CODE(add(f, producer, "t0"), INVALID_PRODUCER_ID_MAPPING);
    EXPECT_CODE(init(f, &producer), NO_ERROR);
    EXPECT_TEXT(describe(f), "Empty 71/0");
}

TEST(txns, a_zombie_can_neither_resume_nor_disturb_its_successor) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer zombie = new_producer(f), successor = NO_TXN_PRODUCER;
    add(f, zombie, "t0");
    EXPECT_CODE(init(f, &successor), CONCURRENT_TRANSACTIONS);
    EXPECT_TEXT(write_markers(f), "abort 70/1 t0");
    EXPECT_CODE(init(f, &zombie), PRODUCER_FENCED);
    EXPECT_CODE(end(f, &zombie, ABORT), PRODUCER_FENCED);
    EXPECT_CODE(init(f, &successor), NO_ERROR);
    add(f, successor, "t1");
    EXPECT_CODE(init(f, &zombie), PRODUCER_FENCED);
    EXPECT_TEXT(describe(f), "Ongoing 70/2 t1");
}

TEST(txns, a_request_for_a_new_epoch_may_be_repeated_at_a_new_coordinator) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_OLD);
    struct txn_producer first = new_producer(f), again = first;
    init(f, &first);
    restart(f);
    EXPECT_CODE(init(f, &again), NO_ERROR);
    EXPECT(first.epoch == 1 && again.epoch == 1);
}

static struct txn_producer last_of_its_id(struct fixture *f) {
    struct txn_producer producer = new_producer(f);
    struct txn_state state = txns_find(f->txns, "x")->state;
    state.producer.epoch = producer.epoch = TXN_LAST_EPOCH;
    txns_store(f->txns, "x", state, &f->decision);
    settle(f);
    return producer;
}

TEST(txns, a_commit_in_the_last_epoch_gives_a_new_id_and_gives_the_same_again) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = last_of_its_id(f), again = producer;
    add(f, producer, "t0");
    EXPECT_CODE(end(f, &producer, COMMIT), NO_ERROR);
    EXPECT(producer.id == 71 && producer.epoch == 0);
    restart(f);
    EXPECT_TEXT(write_markers(f), "commit 70/32767 t0");
    restart(f);
    EXPECT_CODE(end(f, &again, COMMIT), NO_ERROR);
    EXPECT(again.id == 71 && again.epoch == 0);
    EXPECT_CODE(add(f, producer, "t1"), NO_ERROR);
}

TEST(txns, a_successor_in_the_last_epoch_gets_a_new_id_that_the_zombie_cannot_ask_for) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_OLD);
    struct txn_producer zombie = last_of_its_id(f);
    EXPECT_INT(new_producer(f).id, 71);
    EXPECT_CODE(init(f, &zombie), PRODUCER_FENCED);
}

static struct txn_producer timed_out_in_the_last_epoch(struct fixture *f) {
    struct txn_producer producer = last_of_its_id(f), guess = {producer.id, INT16_MAX};
    add(f, producer, "t0");
    advance_ms(f, INT64_C(2) * TIMEOUT_MS);
    EXPECT_TEXT(write_markers(f), "abort 70/32767 t0");
    EXPECT_CODE(end(f, &guess, ABORT), PRODUCER_FENCED);
    EXPECT_CODE(add(f, guess, "t0"), PRODUCER_FENCED);
    return producer;
}

TEST(txns, one_who_times_out_in_the_last_epoch_gets_a_new_id_by_aborting) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = timed_out_in_the_last_epoch(f), again = producer;
    EXPECT_CODE(end(f, &producer, COMMIT), INVALID_TXN_STATE);
    EXPECT_CODE(end(f, &producer, ABORT), NO_ERROR);
    EXPECT_CODE(end(f, &again, ABORT), NO_ERROR);
    EXPECT(producer.id == 71 && producer.epoch == 0 && again.id == 71 && again.epoch == 0);
}

TEST(txns, or_by_asking_for_its_next_epoch) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_OLD);
    struct txn_producer producer = timed_out_in_the_last_epoch(f), again = producer;
    EXPECT_CODE(init(f, &producer), NO_ERROR);
    EXPECT_CODE(init(f, &again), NO_ERROR);
    EXPECT(producer.id == 71 && producer.epoch == 0 && again.id == 71 && again.epoch == 0);
}

TEST(txns, a_transaction_grows_only_while_all_its_records_fit_a_batch) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    struct txn_producer producer = last_of_its_id(f);
    f->decision.max_batch_bytes = 210;
    EXPECT_CODE(add(f, producer, "t0 t1"), NO_ERROR);
    EXPECT_CODE(add(f, producer, "u0"), UNKNOWN_SERVER_ERROR);
    EXPECT_CONTAINS(buffer_text(&f->decision.notes),
                    "max.message.bytes of __transaction_state, 210");
    EXPECT_CODE(end(f, &producer, COMMIT), NO_ERROR);
    EXPECT_TEXT(write_markers(f), "commit 70/32767 t0 t1");
}

TEST(txns, a_record_of_a_later_release_is_skipped_and_a_damaged_one_changes_nothing) {
    struct fixture *f = fixture_new(t, TXN_PROTOCOL_2);
    new_producer(f);
    struct stored_record record = f->log.items[0];
    EXPECT_OK(
        txns_replay(f->txns, (struct bytes){(const uint8_t *)"\0\7?", 3}, record.value, t->err));
    uint8_t *value = arena_copy(t->arena, record.value.data, record.value.size);
    value[16] = 9; /* Its state. */
    EXPECT_ERROR(txns_replay(f->txns, record.key, (struct bytes){value, record.value.size}, t->err),
                 CORRUPT_MESSAGE, "no transaction has state 9");
    EXPECT_TEXT(describe(f), "Empty 70/0");
}
