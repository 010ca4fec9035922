#include "fixture.h"

#include "log/directory.h"

#include <unistd.h>

enum { BATCH_BYTES = 69, PADDED_BYTES = 1000, PADDING = 927 };

static struct fixture *padded_log(struct test *t, int batch_count) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    for (int i = 0; i < batch_count; i++)
        APPEND(f, .padding = PADDING, .producer = 1, .sequence = i);
    return f;
}

static void punch_hole(struct fixture *f, int64_t base_offset, size_t position, size_t size) {
    struct bytes contents = read_file(f, path_of(f, base_offset, ".log"));
    memset((uint8_t *)contents.data + position, 0, size);
    write_file(f, path_of(f, base_offset, ".log"), contents);
}

static void expect_refused_untouched(struct fixture *f, const char *message_part) {
    struct test *t = f->t;
    const char *files = list_files(f, "");
    struct bytes before = read_file(f, path_of(f, 0, ".log"));
    EXPECT_ERROR(try_reopen(f), CORRUPT_MESSAGE, message_part);
    EXPECT_TEXT(list_files(f, ""), files);
    EXPECT(bytes_equal(read_file(f, path_of(f, 0, ".log")), before));
}

TEST(recovery, reads_only_what_came_after_the_checkpoint) {
    struct fixture *f = padded_log(t, 500);
    roll(f);
    APPEND(f, .padding = 100000);
    EXPECT_OK(log_checkpoint(f->log, t->err));
    APPEND(f, "a");
    disk = (struct disk){0};
    reopen(f);
    EXPECT(disk.bytes_read < 1000 && disk.changes == 0 && f->budget.used == 0);
    EXPECT(log_flushed_offset(f->log) == 501 && log_end_offset(f->log) == 502);
}

TEST(recovery, a_tail_cut_at_any_byte_leaves_the_whole_batches) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a");
    restart(f);
    APPEND(f, "b", .producer = 1), APPEND(f, "c", .producer = 1, .sequence = 1);
    const char *path = path_of(f, 0, ".log");
    struct bytes whole = read_file(f, path);
    for (size_t size = BATCH_BYTES; size < whole.size; size++) {
        write_file(f, path, (struct bytes){whole.data, size});
        reopen(f);
        EXPECT_INT(log_end_offset(f->log), size / BATCH_BYTES);
        EXPECT_INT(read_file(f, path).size, size - size % BATCH_BYTES);
        APPEND(f, "b", .producer = 1), APPEND(f, "c", .producer = 1, .sequence = 1);
        EXPECT(bytes_equal(read_file(f, path), whole));
    }
    EXPECT_CONTAINS(test_logged(t), "0.log: cut a torn tail of 68 bytes at position 138");
    EXPECT_TEXT(list_files(f, ".cut"), "");
}

TEST(recovery, batches_inside_a_torn_batchs_records_are_not_mistaken_for_the_log) {
    struct fixture *f = padded_log(t, 3);
    const char *path = path_of(f, 0, ".log");
    struct bytes contents = read_file(f, path);
    log_close(f->log), f->log = NULL;
    struct buffer outer = {0};
    struct batch_builder builder;
    batch_builder_start(&builder, &outer);
    batch_builder_add(&builder, &(struct record){.value = contents});
    struct batch batch = batch_builder_finish(&builder, (struct compression){0}, NULL);
    write_file(f, path, (struct bytes){batch.data, outer.size - 10});
    buffer_free(&outer);
    reopen(f);
    EXPECT_INT(log_end_offset(f->log), 0);
}

TEST(recovery, any_flipped_byte_before_good_batches_is_damage) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a"), APPEND(f, "b"), APPEND(f, "c");
    for (size_t position = 0; position < BATCH_BYTES; position++) {
        if (position >= 12 && position < 16)
            continue; /* Nothing in the format protects the leader epoch. */
        flip_byte(f, path_of(f, 0, ".log"), BATCH_BYTES + position);
        expect_refused_untouched(f, position < 8 ? "is damaged" : "damaged at position 69");
        flip_byte(f, path_of(f, 0, ".log"), BATCH_BYTES + position);
    }
}

TEST(recovery, a_flipped_byte_at_the_end_of_a_closed_segment_is_damage) {
    struct fixture *f = padded_log(t, 2);
    roll(f), APPEND(f, "a");
    flip_byte(f, path_of(f, 0, ".log"), 1500);
    expect_refused_untouched(f, "damaged at position 1000");
}

TEST(recovery, a_bad_last_batch_is_cut_but_kept) {
    struct fixture *f = padded_log(t, 2);
    flip_byte(f, path_of(f, 0, ".log"), 1500);
    reopen(f);
    EXPECT_INT(log_end_offset(f->log), 1);
    EXPECT_INT(read_file(f, path_of(f, 0, ".log.1700000000000.cut")).size, PADDED_BYTES);
}

TEST(recovery, the_advice_for_damage_works) {
    struct fixture *f = padded_log(t, 3);
    roll(f), APPEND(f, "a");
    restart(f);
    EXPECT_INT(truncate(path_of(f, 0, ".log"), PADDED_BYTES), 0);
    expect_refused_untouched(f, "it ends there, but 3000 bytes of it were on disk");
    EXPECT_INT(unlink(path_named(f, "klamm.checkpoint")), 0);
    reopen(f);
    EXPECT_CONTAINS(test_logged(t), "has no records from offset 1 to 2");
    restart(f);
    EXPECT_TEXT(consume(f), "[0:pad=........][3:a]");
}

TEST(recovery, a_hole_from_a_loss_of_power_is_cut_and_what_follows_is_kept_aside) {
    struct fixture *f = padded_log(t, 10);
    roll(f), APPEND(f, "a");
    punch_hole(f, 0, 4096, 512);
    struct bytes before = read_file(f, path_of(f, 0, ".log"));
    reopen(f);
    EXPECT_INT(log_end_offset(f->log), 4);
    EXPECT_TEXT(list_files(f, ".cut"), "0.log.1700000000000.cut 10.log.1700000000000.cut");
    EXPECT(bytes_equal(read_file(f, path_of(f, 0, ".log.1700000000000.cut")),
                       (struct bytes){before.data + 4000, 6000}));
    EXPECT_CONTAINS(test_logged(t), "it is kept in 00000000000000000000.log.1700000000000.cut");
    APPEND(f, "b", .producer = 1, .sequence = 4);
    EXPECT(!f->appended.is_duplicate);
}

TEST(recovery, a_page_that_reached_the_disk_half_full_is_a_hole_too) {
    struct fixture *f = padded_log(t, 10);
    punch_hole(f, 0, 4000, 96);
    reopen(f);
    EXPECT_INT(log_end_offset(f->log), 4);
}

TEST(recovery, the_same_hole_below_the_recovery_point_is_damage) {
    struct fixture *f = padded_log(t, 10);
    restart(f);
    punch_hole(f, 0, 4096, 512);
    EXPECT_INT(unlink(path_of(f, 0, ".index")), 0); /* So that opening reads the segment. */
    expect_refused_untouched(f, "damaged at position 4000");
}

TEST(recovery, a_segment_that_lost_whole_batches_ends_the_log) {
    struct fixture *f = padded_log(t, 1);
    restart(f);
    APPEND(f, "a"), APPEND(f, "b"), roll(f), APPEND(f, "c");
    EXPECT_INT(truncate(path_of(f, 0, ".log"), PADDED_BYTES + BATCH_BYTES), 0);
    reopen(f);
    EXPECT_TEXT(consume(f), "[0:pad=........][1:a]");
    EXPECT_TEXT(list_files(f, ".cut"), "3.log.1700000000000.cut");
    EXPECT_CONTAINS(test_logged(t), "offsets 2 to 2 never reached the disk");
}

TEST(recovery, only_the_oldest_segments_may_be_missing) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a"), roll(f), APPEND(f, "b"), roll(f), APPEND(f, "c");
    restart(f);
    struct bytes second = read_file(f, path_of(f, 1, ".log"));
    EXPECT_INT(unlink(path_of(f, 1, ".log")), 0);
    expect_refused_untouched(f, "00000000000000000001.log is missing");
    write_file(f, path_of(f, 1, ".log"), second);
    EXPECT_INT(unlink(path_of(f, 0, ".log")), 0);
    reopen(f);
    EXPECT_TEXT(consume(f), "[1:b][2:c]");
    EXPECT_CONTAINS(test_logged(t), "is missing, so the log starts at offset 1");
}

TEST(recovery, a_damaged_checkpoint_costs_only_time) {
    struct fixture *f = padded_log(t, 3);
    log_advance_start_offset(f->log, 2);
    restart(f);
    flip_byte(f, path_named(f, "klamm.checkpoint"), 12);
    reopen(f);
    EXPECT_CONTAINS(test_logged(t), "reading the whole log instead");
    EXPECT_TEXT(consume(f), "[2:pad=........]");
}

TEST(recovery, a_snapshot_from_beyond_the_end_is_dropped) {
    struct fixture *f = padded_log(t, 3);
    restart(f);
    EXPECT_INT(unlink(path_named(f, "klamm.checkpoint")), 0);
    EXPECT_INT(truncate(path_of(f, 0, ".log"), 2 * PADDED_BYTES), 0);
    reopen(f);
    EXPECT_TEXT(list_files(f, ".snapshot"), "");
    APPEND(f, "a", .producer = 1, .sequence = 2);
    EXPECT(!f->appended.is_duplicate);
}

TEST(recovery, another_topics_folder_is_refused_and_one_without_an_id_is_adopted) {
    struct fixture *f = padded_log(t, 1);
    const char *path = path_named(f, "partition.metadata");
    struct uuid id;
    write_file(f, path, bytes_of_text("version: 0\r\ntopic_id: BQIDAAAAAAAAAAAAAAAAAA\r\n"));
    EXPECT_ERROR(try_reopen(f), INCONSISTENT_TOPIC_ID, "BQIDAAAAAAAAAAAAAAAAAA");
    write_file(f, path, bytes_of_text("version: 1\ntopic_id: AQIDAAAAAAAAAAAAAAAAAA"));
    EXPECT_ERROR(try_reopen(f), CORRUPT_MESSAGE, "should have the lines");
    write_file(f, path, EMPTY_BYTES);
    EXPECT_OK(log_read_topic_id(f->path, &id, t->err) && uuid_is_zero(id));
    reopen(f);
    EXPECT_OK(log_read_topic_id(f->path, &id, t->err) && id.bytes[0] == 1);
}

TEST(recovery, a_hole_in_an_old_segment_is_damage_even_when_the_checkpoint_is_gone) {
    struct fixture *f = padded_log(t, 10);
    roll(f), APPEND(f, "a");
    restart(f);
    punch_hole(f, 0, 4096, 512);
    EXPECT_INT(unlink(path_named(f, "klamm.checkpoint")), 0);
    expect_refused_untouched(f, "damaged at position 4000");
}
