#include "fixture.h"

#include <unistd.h>

enum { SMALL_BATCH_BYTES = 69, PADDED_BATCH_BYTES = 1000, PADDING = 927 };

/* A thousand batches of a thousand bytes, a millisecond apart. */
static struct fixture *megabyte_log(struct test *t) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    for (int i = 0; i < 1000; i++, f->now_ms++)
        APPEND(f, .padding = PADDING);
    EXPECT_INT(log_size_bytes(f->log), 1000 * PADDED_BATCH_BYTES);
    return f;
}

static enum log_read_result read_warm(struct fixture *f, int64_t offset) {
    struct log_range range;
    enum log_read_result result =
        log_read(f->log, &(struct log_query){offset, 1000, 10000}, &range, f->t->err);
    shared_unref(range.descriptor);
    return result;
}

static int64_t find(struct fixture *f, int64_t after_ms, int64_t upper_offset) {
    struct test *t = f->t;
    struct log_match match;
    EXPECT_OK(log_find_timestamp(f->log, START_MS + after_ms, upper_offset, &match, t->err));
    return match.offset;
}

static int64_t find_max(struct fixture *f, int64_t upper_offset) {
    struct test *t = f->t;
    struct log_match match;
    EXPECT_OK(log_find_max_timestamp(f->log, upper_offset, &match, t->err));
    return match.offset;
}

TEST(read, returns_whole_batches_within_both_limits_by_every_way) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a b"), APPEND(f, "c"), APPEND(f, "d"), APPEND(f, "e");
    for (int way = 0; way < 3; way++) {
        struct log_range range;
        EXPECT_TEXT(fetch(f, 1, 1), "[0:a 1:b]");
        EXPECT_TEXT(fetch(f, 2, 2 * SMALL_BATCH_BYTES - 1), "[2:c]");
        EXPECT_TEXT(fetch(f, 2, 2 * SMALL_BATCH_BYTES), "[2:c][3:d]");
        EXPECT_OK(try_fetch(f, (struct log_query){2, 5, SMALL_BATCH_BYTES - 1}, &range));
        EXPECT(range.size_bytes == 0 && !range.descriptor && range.next_offset == 2);
        EXPECT_OK(try_fetch(f, (struct log_query){0, 3, MIB}, &range));
        EXPECT_INT(range.next_offset, 3);
        EXPECT_TEXT(describe_batches(f, take_range(f, &range)), "[0:a 1:b][2:c]");
        EXPECT_TEXT(fetch(f, log_end_offset(f->log), MIB), "");
        EXPECT_ERROR(try_fetch(f, (struct log_query){99, 5, MIB}, &range), OFFSET_OUT_OF_RANGE,
                     "runs from 0 to");
        for (int i = 0; way == 0 && i < 50; i++) /* They are no longer the latest. */
            APPEND(f, "x");
        if (way == 1)
            restart(f);
    }
}

TEST(read, is_cold_outside_what_was_lately_written_or_read_ahead) {
    struct fixture *f = megabyte_log(t);
    int calls = disk.calls;
    EXPECT_INT(read_warm(f, 500), LOG_READ_DONE);
    EXPECT(disk.calls - calls <= 2);
    log_tick(f->log, f->now_ms += 30 * SECOND_MS);
    log_tick(f->log, f->now_ms += 30 * SECOND_MS);
    calls = disk.calls;
    EXPECT_INT(read_warm(f, 999), LOG_READ_COLD);
    EXPECT_INT(disk.calls, calls);

    int cold_count = 0;
    for (int64_t offset = 0; offset < 1000; offset += 10)
        if (read_warm(f, offset) == LOG_READ_COLD) {
            cold_count++;
            fetch(f, offset, 10000);
        }
    EXPECT(cold_count > 0 && cold_count <= 15);
}

TEST(read, damage_that_opening_did_not_see_is_never_served) {
    /* A record's byte, the base offset, the length, the magic and the last offset delta. */
    static const size_t positions[] = {500, 7, 10, 16, 26};
    for (size_t i = 0; i < COUNT_OF(positions); i++) {
        struct fixture *f = megabyte_log(t);
        restart(f);
        flip_byte(f, path_of(f, 0, ".log"), 302 * PADDED_BATCH_BYTES + positions[i]);
        reopen(f);
        struct log_range range;
        for (int64_t offset = 0; offset < 302; offset = range.next_offset) {
            EXPECT_OK(try_fetch(f, (struct log_query){offset, 1000, 20000}, &range));
            EXPECT(*describe_batches(f, take_range(f, &range)));
        }
        EXPECT_INT(range.next_offset, 302);
        EXPECT_ERROR(try_fetch(f, (struct log_query){302, 1000, MIB}, &range), CORRUPT_MESSAGE,
                     "00000000000000000000.log is damaged at position 302000");
        EXPECT_CONTAINS(t->err->message, "truncate it to 302000 bytes");
        EXPECT_TEXT(fetch(f, 310, 1), "[310:pad=........]");
    }
}

TEST(read, damage_to_what_this_process_wrote_long_ago_is_never_served) {
    struct fixture *f = megabyte_log(t);
    for (int period = 1; period <= 2; period++)
        (void)!log_tick(f->log, f->now_ms + period * MINUTE_MS);
    flip_byte(f, path_of(f, 0, ".log"), 302 * PADDED_BATCH_BYTES + 500);
    struct log_range range;
    EXPECT_ERROR(try_fetch(f, (struct log_query){302, 1000, MIB}, &range), CORRUPT_MESSAGE,
                 "is damaged at position 302000");
}

TEST(read, checks_each_byte_only_once) {
    struct fixture *f = megabyte_log(t);
    restart(f);
    struct log_range range;
    for (int round = 0; round < 2; round++) {
        disk.bytes_read = 0;
        EXPECT_OK(log_read_cold(f->log, &(struct log_query){0, 1000, MIB}, &range, t->err));
        shared_unref(range.descriptor);
        EXPECT_INT(range.size_bytes, 1000000);
        EXPECT(round == 0 ? disk.bytes_read >= 1000000 : disk.bytes_read < 20000);
    }
}

TEST(read, an_index_that_is_damaged_or_gone_is_rebuilt) {
    static const char *const suffixes[] = {".index", ".timeindex"};
    for (int i = 0; i < 4; i++) {
        struct fixture *f = megabyte_log(t);
        roll(f);
        restart(f);
        const char *path = path_of(f, 0, suffixes[i % 2]);
        struct bytes original = read_file(f, path);
        if (i < 2)
            flip_byte(f, path, 807);
        else
            EXPECT_INT(unlink(path), 0);
        reopen(f);
        EXPECT_TEXT(fetch(f, 503, 1), "[503:pad=........]");
        EXPECT_INT(find(f, 338, 1000), 338);
        EXPECT_CONTAINS(test_logged(t), arena_printf(t->arena, "the index %s", path));
        restart(f);
        EXPECT(bytes_equal(read_file(f, path), original));
    }
}

TEST(read, a_batch_of_many_megabytes_is_checked_and_served) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, .padding = 5 * MIB), APPEND(f, "a");
    restart(f);
    EXPECT_TEXT(consume(f), "[0:pad=........][1:a]");
}

TEST(search, finds_the_first_record_at_or_after_a_time_inside_batches) {
    struct fixture *f = fixture_new(t);
    f->config.index_interval_bytes = 0;
    reopen(f);
    EXPECT_INT(find_max(f, 0), -1);
    APPEND(f, "a@10 b@50 c@20", .codec = CODEC_ZSTD), APPEND(f, "d@5 e@40");
    roll(f);
    APPEND(f, "f@30 g@90 h@90"), APPEND(f, "i@60");
    restart(f);
    EXPECT(find(f, 0, 9) == 0 && find(f, 20, 9) == 1 && find(f, 50, 9) == 1);
    EXPECT(find(f, 51, 9) == 6 && find(f, 51, 5) == -1 && find(f, 91, 9) == -1);
    EXPECT(find_max(f, 9) == 6 && find_max(f, 5) == 1);
    log_advance_start_offset(f->log, 2);
    EXPECT(find(f, 0, 9) == 2 && find(f, 45, 9) == 6 && find_max(f, 5) == 4);
    log_advance_start_offset(f->log, 8);
    EXPECT_INT(find_max(f, 9), 8);
}

TEST(search, reads_little_of_a_large_segment) {
    struct fixture *f = megabyte_log(t);
    disk.bytes_read = 0;
    EXPECT(find(f, 700, 1000) == 700 && find_max(f, 990) == 989);
    EXPECT(disk.bytes_read < 100000);
}

TEST(read, a_damaged_offset_in_a_compacted_segment_is_not_taken_for_a_gap) {
    enum { BATCH_BYTES = 70 };
    /* The batch at offset 1, then the segment's last, moved up by 16 and by 4096. */
    for (size_t number = 0; number < 3; number += 2) {
        struct fixture *f = fixture_new(t);
        f->config.compacts = true;
        reopen(f);
        APPEND(f, "a=1"), APPEND(f, "a=2"), APPEND(f, "b=1");
        for (int i = 0; i < 17; i++)
            APPEND(f, "c=1");
        roll(f), clean(f);
        EXPECT_TEXT(consume(f), "[1:a=2][2:b=1][19:c=1]");
        restart(f);
        flip_byte(f, path_of(f, 0, ".log"), number * BATCH_BYTES + (number == 0 ? 7 : 6));
        struct log_range range;
        EXPECT_ERROR(try_fetch(f, (struct log_query){(int64_t)number + 1, INT64_MAX, MIB}, &range),
                     CORRUPT_MESSAGE, number == 0 ? "at position 0" : "at position 140");
    }
}

TEST(search, the_largest_timestamp_is_not_hidden_by_an_emptied_batch) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    reopen(f);
    APPEND(f, "a=1@50"), APPEND(f, "b=1@90", .producer = 1), APPEND(f, "b=2@10");
    roll(f), clean(f);
    EXPECT_TEXT(consume(f), "[0:a=1][][2:b=2]");
    EXPECT_INT(find_max(f, 3), 0);
}
