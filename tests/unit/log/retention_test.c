#include "fixture.h"

#include "power.h"

/* Three segments of one 69-byte batch, a second apart. */
static struct fixture *three_segments(struct test *t) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a"), roll(f), APPEND(f, "b@1000"), roll(f), APPEND(f, "c@2000");
    EXPECT_OK(log_flush(f->log, t->err));
    return f;
}

TEST(retention, by_time_takes_even_the_active_segment_and_keeps_the_offsets) {
    struct fixture *f = three_segments(t);
    f->now_ms += f->config.retention_ms;
    EXPECT_INT(log_tick(f->log, f->now_ms), 0);
    EXPECT_INT(log_tick(f->log, ++f->now_ms), LOG_RETENTION_DUE);
    enforce_retention(f);
    EXPECT_TEXT(consume(f), "[1:b][2:c]");
    EXPECT_CONTAINS(test_logged(t), "deleted 1 segment(s) of 69 bytes, by retention.ms");
    f->now_ms += 2000;
    EXPECT_OK(log_enforce_retention(f->log, 2, f->now_ms, t->err));
    EXPECT_TEXT(consume(f), "[2:c]");
    enforce_retention(f);
    reopen(f);
    EXPECT_TEXT(list_files(f, "index"), "3.index 3.timeindex");
    EXPECT(log_start_offset(f->log) == 3 && log_size_bytes(f->log) == 0);
    APPEND(f, "d");
    EXPECT_TEXT(consume(f), "[3:d]");
}

TEST(retention, by_size_never_goes_below_the_limit) {
    struct fixture *f = three_segments(t);
    f->config.retention_bytes = 70;
    log_set_config(f->log, &f->config);
    enforce_retention(f);
    EXPECT_TEXT(consume(f), "[1:b][2:c]");
    EXPECT_INT(log_tick(f->log, f->now_ms), 0);
}

TEST(retention, spares_a_topic_that_only_compacts) {
    struct fixture *f = three_segments(t);
    f->config.deletes = false;
    f->config.retention_bytes = f->config.retention_ms = 0;
    log_set_config(f->log, &f->config);
    f->now_ms += DAY_MS;
    enforce_retention(f);
    EXPECT_TEXT(consume(f), "[0:a][1:b][2:c]");
}

TEST(retention, a_flushed_start_offset_survives_a_crash_and_a_reader_its_segment) {
    struct fixture *f = three_segments(t);
    struct log_range held, range;
    APPEND(f, "d");
    EXPECT_OK(try_fetch(f, (struct log_query){0, 4, MIB}, &held));
    log_advance_start_offset(f->log, 3);
    log_advance_start_offset(f->log, 1);
    EXPECT_OK(log_flush(f->log, t->err));
    reopen(f);
    EXPECT_TEXT(list_files(f, ".log"), "2.log");
    EXPECT_ERROR(try_fetch(f, (struct log_query){2, 4, MIB}, &range), OFFSET_OUT_OF_RANGE,
                 "runs from 3 to 4");
    EXPECT_TEXT(describe_batches(f, take_range(f, &held)), "[0:a]");
}

TEST(retention, makes_room_on_a_full_disk) {
    struct fixture *f = three_segments(t);
    f->now_ms += f->config.retention_ms + 1500;
    disk.is_full = true;
    EXPECT_ERROR(log_enforce_retention(f->log, 3, f->now_ms, t->err), KAFKA_STORAGE_ERROR, "space");
    disk.is_full = false;
    EXPECT_TEXT(list_files(f, ".log"), "2.log");
    reopen(f);
    EXPECT_TEXT(consume(f), "[2:c]");
}

/* Segment 0 is partly on disk, and retention is cut short as it takes it. */
static struct fixture *interrupt_retention(struct test *t, int change_count) {
    struct fixture *f = fixture_new(t);
    f->config.retention_bytes = 100;
    power_watch(t, f->path);
    reopen(f);
    APPEND(f, "a", .producer = 1);
    restart(f);
    APPEND(f, "b", .producer = 1, .sequence = 1), roll(f), APPEND(f, .padding = 100);
    disk.dies_after = disk.changes + change_count;
    (void)!log_enforce_retention(f->log, 3, f->now_ms, t->err);
    disk.dies_after = 0;
    return f;
}

TEST(retention, a_crash_at_any_point_keeps_the_producers) {
    for (int change_count = 1; change_count < 30; change_count++) {
        struct fixture *f = interrupt_retention(t, change_count);
        reopen(f);
        APPEND(f, "b", .producer = 1, .sequence = 1);
        EXPECT(f->appended.is_duplicate);
    }
}

TEST(retention, a_loss_of_power_at_any_point_keeps_what_counted_as_flushed) {
    for (int round = 0; round < 90; round++) {
        struct fixture *f = interrupt_retention(t, 1 + round % 15);
        int64_t flushed_offset = log_flushed_offset(f->log);
        log_close(f->log), f->log = NULL;
        power_lose(t->rng);
        reopen(f);
        EXPECT(log_end_offset(f->log) >= flushed_offset);
    }
}

TEST(retention, a_start_offset_that_outlived_a_crash_outlives_a_loss_of_power) {
    for (int round = 0; round < 30; round++) {
        struct fixture *f = fixture_new(t);
        power_watch(t, f->path);
        reopen(f);
        APPEND(f, "a"), APPEND(f, "b");
        restart(f);
        log_advance_start_offset(f->log, 1);
        disk.dies_after = disk.changes + 1 + round % 5;
        (void)!log_flush(f->log, t->err);
        disk.dies_after = 0;
        reopen(f);
        int64_t start_offset = log_start_offset(f->log);
        log_close(f->log), f->log = NULL;
        power_lose(t->rng);
        reopen(f);
        EXPECT_INT(log_start_offset(f->log), start_offset);
    }
}
