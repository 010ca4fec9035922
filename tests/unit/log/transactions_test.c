#include "fixture.h"

#include "log/state.h"

#define TRY_WRITE(f, ...)                                                                          \
    TRY_APPEND(f, __VA_ARGS__, .producer = 1, .attributes = BATCH_TRANSACTIONAL)
#define WRITE(f, ...) EXPECT_OK(TRY_WRITE(f, __VA_ARGS__))

static struct txn_guard begin_guard(struct fixture *f, int16_t epoch, int32_t sequence,
                                    bool expects_open) {
    struct test *t = f->t;
    struct txn_guard guard = {0};
    struct batch batch = {.producer_id = 1, .producer_epoch = epoch, .base_sequence = sequence};
    bool is_open;
    EXPECT_OK(log_begin_guard(f->log, &batch, f->now_ms, &is_open, &guard, t->err));
    EXPECT_INT(is_open, expects_open);
    return guard;
}

static bool try_marker(struct fixture *f, int8_t version, int16_t epoch,
                       int32_t coordinator_epoch) {
    return log_check_marker(
        f->log, &(struct marker_write){1, epoch, coordinator_epoch, true, version}, f->t->err);
}

TEST(transactions, a_write_that_its_marker_overtakes_is_refused_but_a_retry_is_answered) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    struct txn_guard first = begin_guard(f, 0, 0, false);
    WRITE(f, "a", .guard = &first);
    struct txn_guard late = begin_guard(f, 0, 1, true);
    append_marker(f, 1, 0, false);
    EXPECT_ERROR(TRY_WRITE(f, "b", .sequence = 1, .guard = &late), INVALID_TXN_STATE, "ended");
    WRITE(f, "a", .guard = &first);
    EXPECT(f->appended.is_duplicate && f->appended.base_offset == 0);
    struct txn_guard next = begin_guard(f, 0, 1, false);
    WRITE(f, "b", .sequence = 1, .guard = &next);
}

TEST(transactions, in_version_2_only_a_marker_of_a_later_epoch_stops_a_write) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    WRITE(f, "a");
    struct txn_guard old = begin_guard(f, 0, 0, true), next = begin_guard(f, 1, 0, false);
    old.is_version_2 = next.is_version_2 = true;
    append_marker(f, 1, 1, true);
    EXPECT_ERROR(TRY_WRITE(f, "a", .guard = &old), INVALID_PRODUCER_EPOCH, "used epoch 1");
    EXPECT_ERROR(TRY_WRITE(f, "b", .epoch = 1, .sequence = 1, .guard = &next),
                 OUT_OF_ORDER_SEQUENCE_NUMBER, "the next is 0");
    WRITE(f, "b", .epoch = 1, .guard = &next);
    EXPECT(!f->appended.is_duplicate);
}

TEST(transactions, a_new_producer_starts_with_the_lowest_sequence_that_it_has_offered) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    begin_guard(f, 0, 7, false);
    struct txn_guard guard = begin_guard(f, 0, 8, false);
    EXPECT_ERROR(TRY_WRITE(f, "b", .sequence = 8, .guard = &guard), OUT_OF_ORDER_SEQUENCE_NUMBER,
                 "must start at 7");
    guard.is_version_2 = true;
    EXPECT_ERROR(TRY_WRITE(f, "a", .sequence = 7, .guard = &guard), OUT_OF_ORDER_SEQUENCE_NUMBER,
                 "must start at 0");
    guard.is_version_2 = false;
    WRITE(f, "a", .sequence = 7, .guard = &guard);
    WRITE(f, "b", .sequence = 8, .guard = &guard);
}

TEST(transactions, producers_that_never_get_to_write_are_few_and_expire) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    struct txn_guard guard;
    bool is_open;
    for (struct batch batch = {0}; batch.producer_id < 2000; batch.producer_id++)
        EXPECT_OK(log_begin_guard(f->log, &batch, f->now_ms, &is_open, &guard, t->err));
    EXPECT_INT(table_count(&f->log->newcomers), 1024);
    log_tick(f->log, START_MS + DAY_MS);
    EXPECT_INT(table_count(&f->log->newcomers), 0);
}

TEST(transactions, batches_without_a_sequence_are_never_retries) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    struct txn_guard guard = begin_guard(f, 0, 0, false);
    WRITE(f, "a", .sequence = NO_SEQUENCE, .guard = &guard);
    WRITE(f, "a", .sequence = NO_SEQUENCE, .guard = &guard);
    append_marker(f, 1, 0, true);
    EXPECT_ERROR(TRY_WRITE(f, "a", .sequence = NO_SEQUENCE, .guard = &guard), INVALID_TXN_STATE,
                 "ended");
    EXPECT_TEXT(consume(f), "[0:a][1:a][2:COMMIT]");
}

TEST(transactions, a_marker_that_was_cut_stops_no_write) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    WRITE(f, "a");
    append_marker(f, 1, 0, true);
    EXPECT_OK(log_truncate(f->log, 1, f->now_ms, t->err));
    struct txn_guard guard = begin_guard(f, 0, 1, true);
    WRITE(f, "b", .sequence = 1, .guard = &guard);
}

TEST(transactions, a_late_marker_is_refused_and_a_repeated_one_is_not) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    WRITE(f, "a", .epoch = 4);
    EXPECT_ERROR(try_marker(f, 1, 3, 9), INVALID_PRODUCER_EPOCH, "used epoch 4");
    EXPECT_ERROR(try_marker(f, 2, 4, 9), INVALID_PRODUCER_EPOCH, "the marker is late");
    EXPECT_OK(try_marker(f, 1, 4, 9) && try_marker(f, 2, 5, 9));
    append_marker(f, 1, 5, true);
    restart(f);
    EXPECT_OK(try_marker(f, 2, 5, 9));
    EXPECT_ERROR(try_marker(f, 2, 5, 8), TRANSACTION_COORDINATOR_FENCED, "epoch 8");
    WRITE(f, "b", .epoch = INT16_MAX);
    EXPECT_OK(try_marker(f, 2, INT16_MAX, 9));
}
