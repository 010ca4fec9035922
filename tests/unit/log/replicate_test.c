#include "fixture.h"

#include "log/segment.h"
#include "power.h"

#include <unistd.h>

#define COPY(f, ...) APPEND(f, __VA_ARGS__, .is_copied = true)

static struct fixture *open_log(struct test *t) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    return f;
}

static void truncate_to(struct fixture *f, int64_t offset) {
    struct test *t = f->t;
    EXPECT_OK(log_truncate(f->log, offset, f->now_ms, t->err));
}

static struct bytes fetch_bytes(struct fixture *f, int64_t offset) {
    struct test *t = f->t;
    struct log_range range;
    EXPECT_OK(try_fetch(f, (struct log_query){offset, INT64_MAX, MIB, true}, &range));
    return take_range(f, &range);
}

static bool try_copy(struct fixture *f, struct bytes batches) {
    return log_append_copied(f->log, batches, f->now_ms, &f->appended, f->t->err);
}

static void expect_retry_gets(struct fixture *f, int64_t producer, int32_t sequence,
                              int64_t offset) {
    struct test *t = f->t;
    APPEND(f, "retry", .producer = producer, .sequence = sequence);
    EXPECT(f->appended.is_duplicate);
    EXPECT_INT(f->appended.base_offset, offset);
}

TEST(copy, a_fetch_is_one_write_and_brings_its_epochs_and_producers) {
    struct fixture *leader = open_log(t), *follower = open_log(t);
    APPEND(leader, "a b");
    log_begin_epoch(leader->log, 4);
    APPEND(leader, "c", .producer = 7);
    struct bytes batches = fetch_bytes(leader, 0);
    disk.writes = 0;
    EXPECT_OK(try_copy(follower, batches));
    EXPECT_INT(disk.writes, 1);
    EXPECT_INT(follower->appended.last_offset, 2);
    EXPECT_OK(try_copy(follower, batches)); /* It has them all. */
    EXPECT_TEXT(consume(follower), "[0:a 1:b][2:c]");
    EXPECT_INT(log_epoch_end(follower->log, 3).end_offset, 2);
    expect_retry_gets(follower, 7, 0, 2);
}

TEST(copy, a_fetch_is_spread_over_segments_of_the_followers_size) {
    struct fixture *leader = open_log(t), *follower = fixture_new(t);
    follower->config.segment_bytes = 150;
    reopen(follower);
    for (int i = 0; i < 3; i++)
        APPEND(leader, "a");
    APPEND(leader, .padding = 500);
    APPEND(leader, "b");
    EXPECT_OK(try_copy(follower, fetch_bytes(leader, 0)));
    EXPECT(follower->appended.wants_flush);
    EXPECT_TEXT(list_files(follower, ".log"), "0.log 2.log 3.log 4.log");
    EXPECT_TEXT(consume(follower), consume(leader));
}

TEST(copy, a_batch_that_straddles_the_end_or_goes_back_an_epoch_is_refused) {
    struct fixture *leader = open_log(t), *follower = open_log(t);
    APPEND(leader, "a b");
    COPY(follower, "x", .leader_epoch = 3);
    EXPECT(!try_copy(follower, fetch_bytes(leader, 0)));
    EXPECT_INT(t->err->code, OFFSET_OUT_OF_RANGE);
    EXPECT(!TRY_APPEND(follower, "y", .is_copied = true, .leader_epoch = 2));
    EXPECT_CONTAINS(t->err->message, "has leader epoch 2, but follows one of 3");
    EXPECT_TEXT(consume(follower), "[0:x]");
}

TEST(copy, an_epoch_in_which_nothing_was_written_gives_way_to_an_older_one) {
    struct fixture *f = open_log(t);
    COPY(f, "a", .leader_epoch = 1);
    log_begin_epoch(f->log, 5);
    EXPECT_OK(log_checkpoint(f->log, t->err));
    EXPECT_INT(log_last_batch_epoch(f->log), 1);
    COPY(f, "b", .leader_epoch = 3);
    for (int run = 0; run < 2; run++, reopen(f)) {
        EXPECT_INT(log_last_batch_epoch(f->log), 3);
        EXPECT_INT(log_epoch_end(f->log, 2).end_offset, 1);
    }
}

TEST(copy, gaps_of_any_size_survive_a_crash) {
    struct fixture *f = open_log(t);
    COPY(f, "a");
    EXPECT_OK(log_checkpoint(f->log, t->err));
    COPY(f, "b", .gap = 3);
    roll(f);
    COPY(f, "c", .gap = 5);
    COPY(f, "d", .gap = 9000000000 - 11);
    const char *all = "[0:a][4:b][10:c][9000000000:d]";
    EXPECT_TEXT(consume(f), all);
    reopen(f);
    EXPECT_TEXT(consume(f), all);
    EXPECT(!strstr(test_logged(t), "WARN"));
    truncate_to(f, 9000000000);
    EXPECT_INT(log_end_offset(f->log), 11);
}

TEST(epochs, one_that_compaction_emptied_is_known_even_without_the_checkpoint) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    reopen(f);
    for (int epoch = 1; epoch <= 3; epoch++)
        COPY(f, "k=v", .leader_epoch = epoch);
    roll(f);
    clean(f);
    EXPECT_TEXT(consume(f), "[2:k=v]");
    for (int run = 0; run < 2; run++, unlink(path_named(f, "klamm.checkpoint"))) {
        reopen(f);
        EXPECT_INT(log_epoch_end(f->log, 1).end_offset, 1);
        EXPECT_INT(log_epoch_end(f->log, 2).end_offset, 2);
    }
}

TEST(truncate, whole_batches_go_with_their_epochs_and_timestamps) {
    struct fixture *f = open_log(t);
    COPY(f, "a@5 b@1", .leader_epoch = 1);
    COPY(f, "c@9 d@9", .leader_epoch = 2);
    roll(f);
    COPY(f, "e@20", .leader_epoch = 3);
    truncate_to(f, 3);
    for (int run = 0; run < 2; run++, reopen(f)) {
        EXPECT_TEXT(consume(f), "[0:a 1:b]");
        EXPECT_INT(log_last_batch_epoch(f->log), 1);
        EXPECT_INT(log_epoch_end(f->log, 2).end_offset, -1);
        struct log_match match;
        EXPECT_OK(log_find_max_timestamp(f->log, INT64_MAX, &match, t->err));
        EXPECT_INT(match.timestamp, START_MS + 5);
    }
    EXPECT_TEXT(list_files(f, ".log"), "0.log 2.log");
    disk.changes = 0;
    truncate_to(f, 2);
    EXPECT_INT(disk.changes, 0);
}

TEST(truncate, a_range_that_was_read_before_never_holds_newer_records) {
    for (int64_t offset = 0; offset < 2; offset++) {
        struct fixture *f = open_log(t);
        APPEND(f, "old");
        APPEND(f, "old");
        struct log_range range;
        EXPECT_OK(try_fetch(f, (struct log_query){offset, INT64_MAX, MIB, true}, &range));
        truncate_to(f, offset);
        APPEND(f, "new");
        APPEND(f, "new");
        if (offset == 0) {
            EXPECT_TEXT(describe_batches(f, take_range(f, &range)), "[0:old][1:old]");
        } else {
            EXPECT_INT(pread(range.descriptor->fd, &(char){0}, 1, range.position), 0);
            shared_unref(range.descriptor);
        }
    }
}

TEST(truncate, producers_are_as_the_remaining_log_implies) {
    struct fixture *f = open_log(t);
    for (int32_t i = 0; i < 12; i++)
        APPEND(f, "a", .producer = 7, .sequence = i);
    APPEND(f, "b", .producer = 7, .epoch = 1);
    APPEND(f, "c", .producer = 8, .sequence = 40);
    restart(f);
    truncate_to(f, 6);
    for (int run = 0; run < 2; run++, reopen(f)) {
        for (int32_t i = 1; i < 6; i++)
            expect_retry_gets(f, 7, i, i);
        EXPECT(!TRY_APPEND(f, "a", .producer = 7, .sequence = 7));
        EXPECT_INT(t->err->code, OUT_OF_ORDER_SEQUENCE_NUMBER);
    }
    APPEND(f, "c", .producer = 8, .sequence = 40);
    EXPECT(!f->appended.is_duplicate);
}

TEST(truncate, a_transaction_whose_marker_is_cut_is_open_again) {
    struct fixture *f = open_log(t);
    APPEND(f, "a");
    APPEND(f, "b", .producer = 7, .attributes = BATCH_TRANSACTIONAL);
    append_marker(f, 7, 0, true);
    APPEND(f, "c", .producer = 8, .attributes = BATCH_TRANSACTIONAL);
    truncate_to(f, 3);
    EXPECT_INT(log_last_stable_offset(f->log, 3), 3);
    truncate_to(f, 2);
    EXPECT_INT(log_last_stable_offset(f->log, 2), 1);
}

TEST(truncate, above_the_high_watermark_it_reads_only_the_end_of_the_log) {
    struct fixture *f = open_log(t);
    for (int32_t i = 0; i < 1000; i++) {
        APPEND(f, .padding = 4000, .producer = 7, .sequence = i);
        log_note_high_watermark(f->log, MAX(i - 20, 0));
        if (i % 10 == 9)
            EXPECT_OK(log_checkpoint(f->log, t->err));
        if (i == 500)
            roll(f);
    }
    restart(f);
    disk.bytes_read = 0;
    truncate_to(f, 985);
    EXPECT(disk.bytes_read < 400 * KIB);
    for (int32_t i = 980; i < 985; i++)
        expect_retry_gets(f, 7, i, i);
}

static bool truncate_during_pass(void *context, size_t bytes) {
    (void)bytes;
    truncate_to(context, 2);
    return true;
}

TEST(truncate, a_compaction_that_is_running_is_abandoned) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    reopen(f);
    APPEND(f, "k=1");
    for (int i = 0; i < 4; i++)
        APPEND(f, "k=2", .padding = MIB);
    roll(f);
    struct cleaner_options options = {9, f->now_ms, MIB, .pace = truncate_during_pass,
                                      .context = f};
    EXPECT_OK(log_clean(f->log, &options, t->err));
    EXPECT(!log_is_damaged(f->log));
    reopen(f);
    EXPECT_TEXT(consume(f), "[0:k=1]");
}

static struct fixture *log_from_2_to_6(struct test *t) {
    struct fixture *f = fixture_new(t);
    power_watch(t, f->path);
    reopen(f);
    for (int32_t i = 0; i < 6; i++) {
        COPY(f, "a", .producer = 7, .sequence = i, .leader_epoch = i);
        if (i % 2 == 1)
            roll(f);
    }
    log_advance_start_offset(f->log, 2);
    enforce_retention(f);
    return f;
}

TEST(afresh, a_loss_of_power_at_any_point_leaves_the_old_log_or_the_new) {
    static const int64_t offsets[] = {0, 4, 100};
    struct rng rng = rng_from_seed(1);
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        bool ok = false;
        for (int changes = 1; !ok; changes++) {
            struct fixture *f = log_from_2_to_6(t);
            disk.dies_after = disk.changes + changes;
            ok = offsets[i] < 2 ? log_truncate(f->log, offsets[i], f->now_ms, t->err)
                                : log_start_afresh(f->log, offsets[i], f->now_ms, t->err);
            disk.dies_after = 0;
            log_close(f->log), f->log = NULL;
            power_lose(&rng);
            reopen(f);
            if (!ok && log_end_offset(f->log) == 6) {
                EXPECT_TEXT(consume(f), "[2:a][3:a][4:a][5:a]");
                expect_retry_gets(f, 7, 5, 5);
            } else {
                EXPECT_INT(log_start_offset(f->log), offsets[i]);
                EXPECT_INT(log_last_batch_epoch(f->log), NO_EPOCH);
                APPEND(f, "b", .producer = 7, .sequence = 5);
                reopen(f);
                EXPECT_TEXT(consume(f), arena_printf(t->arena, "[%d:b]", (int)offsets[i]));
            }
            log_close(f->log), f->log = NULL;
        }
    }
}

TEST(high_watermark, it_is_saved_at_shutdown_and_in_time_and_falls_with_a_truncation) {
    struct fixture *f = open_log(t);
    for (int i = 0; i < 4; i++)
        APPEND(f, "a");
    restart(f);
    log_note_high_watermark(f->log, 2);
    restart(f);
    EXPECT_INT(log_saved_high_watermark(f->log), 2);
    log_note_high_watermark(f->log, 4);
    while (!(log_tick(f->log, f->now_ms += MINUTE_MS) & LOG_FLUSH_DUE))
        EXPECT(f->now_ms < START_MS + 30 * MINUTE_MS);
    EXPECT_OK(log_flush(f->log, t->err));
    reopen(f);
    EXPECT_INT(log_saved_high_watermark(f->log), 4);
    truncate_to(f, 1);
    APPEND(f, "b c d");
    reopen(f);
    EXPECT_INT(log_saved_high_watermark(f->log), 1);
}

TEST(damage, a_read_that_meets_it_marks_the_log) {
    struct fixture *f = open_log(t);
    APPEND(f, "abc");
    restart(f);
    APPEND(f, "def");
    EXPECT(truncate(path_of(f, 0, ".log"), log_size_bytes(f->log) - 1) == 0);
    flip_byte(f, path_of(f, 0, ".log"), 68);
    reopen(f);
    EXPECT(!log_is_damaged(f->log));
    struct log_range range;
    EXPECT(!try_fetch(f, (struct log_query){0, 1, MIB, true}, &range));
    EXPECT(log_is_damaged(f->log));
}
