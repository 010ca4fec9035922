#include "fixture.h"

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
