#include "fixture.h"

static void expect_retry(struct fixture *f, int32_t sequence, int64_t offset) {
    struct test *t = f->t;
    APPEND(f, "a b", .producer = 1, .sequence = sequence);
    EXPECT(f->appended.is_duplicate);
    EXPECT_INT(f->appended.base_offset, offset);
}

static int32_t count_producers(struct fixture *f) {
    int32_t count;
    log_list_producers(f->log, f->t->arena, &count);
    return count;
}

static void lose_the_snapshot(struct fixture *f) {
    restart(f);
    flip_byte(f, path_of(f, log_end_offset(f->log), ".snapshot"), 20);
    reopen(f);
    EXPECT_CONTAINS(test_logged(f->t), "snapshot is damaged");
}

static void delete_all_records(struct fixture *f) {
    log_advance_start_offset(f->log, log_end_offset(f->log));
    enforce_retention(f);
    reopen(f);
    EXPECT_TEXT(list_files(f, ".log"), "12.log");
}

TEST(producers, the_last_five_batches_are_remembered_whatever_happens) {
    void (*const events[])(struct fixture *) = {reopen, restart, lose_the_snapshot,
                                                delete_all_records};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        struct fixture *f = fixture_new(t);
        reopen(f);
        for (int32_t sequence = 0; sequence < 12; sequence += 2) {
            APPEND(f, "a b", .producer = 1, .sequence = sequence);
            if (sequence == 4)
                restart(f);
        }
        events[i](f);
        for (int32_t sequence = 2; sequence < 12; sequence += 2)
            expect_retry(f, sequence, sequence);
        EXPECT_ERROR(TRY_APPEND(f, "a b", .producer = 1), OUT_OF_ORDER_SEQUENCE_NUMBER,
                     "sent sequence 0 in epoch 0, but the next is 12");
        EXPECT_INT(log_end_offset(f->log), 12);
    }
}

TEST(producers, a_retry_gets_the_original_append_time) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a", .producer = 1, .attributes = BATCH_LOG_APPEND_TIME);
    APPEND(f, "a@50", .producer = 1, .attributes = BATCH_LOG_APPEND_TIME);
    EXPECT(f->appended.is_duplicate && f->appended.log_append_time == START_MS);
}

TEST(producers, epochs_only_rise_and_start_at_sequence_0) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a", .producer = 1, .epoch = 3, .sequence = 40);
    EXPECT_ERROR(TRY_APPEND(f, "b", .producer = 1, .epoch = 4, .sequence = 41),
                 OUT_OF_ORDER_SEQUENCE_NUMBER, "the next is 0");
    APPEND(f, "b", .producer = 1, .epoch = 4);
    EXPECT_ERROR(TRY_APPEND(f, "a", .producer = 1, .epoch = 3, .sequence = 40),
                 INVALID_PRODUCER_EPOCH, "has already used epoch 4");
}

TEST(producers, sequences_wrap_around) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a b", .producer = 1, .sequence = INT32_MAX);
    APPEND(f, "c", .producer = 1, .sequence = 1);
    APPEND(f, "a", .producer = 2, .sequence = INT32_MAX);
    APPEND(f, "b", .producer = 2, .sequence = 0);
    expect_retry(f, INT32_MAX, 0);
    EXPECT_INT(log_end_offset(f->log), 5);
}

TEST(producers, expire_by_when_they_wrote_unless_a_transaction_is_open) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "old@-999999999", .producer = 1);
    APPEND(f, "a", .producer = 2, .attributes = BATCH_TRANSACTIONAL);
    log_tick(f->log, START_MS + DAY_MS - MINUTE_MS);
    EXPECT_INT(count_producers(f), 2);
    log_tick(f->log, START_MS + DAY_MS);
    EXPECT_INT(count_producers(f), 1);
    APPEND(f, "b", .producer = 1, .sequence = 77);
}

TEST(producers, the_oldest_open_transaction_holds_the_last_stable_offset) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a", .producer = 1);
    APPEND(f, "b", .producer = 2, .attributes = BATCH_TRANSACTIONAL);
    APPEND(f, "c", .producer = 1, .sequence = 1, .attributes = BATCH_TRANSACTIONAL);
    restart(f);
    EXPECT_INT(log_last_stable_offset(f->log, 3), 1);
    EXPECT_INT(log_last_stable_offset(f->log, 0), 0);
    EXPECT_ERROR(TRY_APPEND(f, "d", .producer = 2, .sequence = 1), INVALID_TXN_STATE, "open");
    append_marker(f, 2, 0, false);
    reopen(f);
    EXPECT_INT(log_last_stable_offset(f->log, 4), 2);

    int32_t count;
    struct producer_summary *listed = log_list_producers(f->log, t->arena, &count);
    EXPECT(count == 2 && listed[0].last_sequence == 1 && listed[0].transaction_start_offset == 2);
    EXPECT(listed[1].coordinator_epoch == 9 && listed[1].transaction_start_offset == -1);
    append_marker(f, 1, 1, true);
    EXPECT_INT(log_last_stable_offset(f->log, 5), 5);
}

TEST(producers, a_restart_does_not_put_off_their_expiry) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a", .producer = 1);
    f->now_ms += DAY_MS / 2;
    APPEND(f, "b", .producer = 2);
    restart(f);
    log_tick(f->log, START_MS + DAY_MS - MINUTE_MS);
    EXPECT_INT(count_producers(f), 2);
    log_tick(f->log, START_MS + DAY_MS);
    EXPECT_INT(count_producers(f), 1);
}
