#include "fixture.h"
#include "log/replicate.h"

#include "log/directory.h"
#include "os/thread.h"

TEST(append, a_new_log_is_a_folder_and_an_id_and_no_sync) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    log_begin_epoch(f->log, 3);
    restart(f);
    EXPECT_TEXT(list_files(f, ""), "partition.metadata");
    EXPECT(bytes_equal(read_file(f, path_named(f, "partition.metadata")),
                       bytes_of_text("version: 0\ntopic_id: AQIDAAAAAAAAAAAAAAAAAA")));
    EXPECT_INT(disk.syncs, 0);
    EXPECT_INT(f->budget.used, 0);
}

TEST(append, costs_one_system_call_and_a_caught_up_reader_none) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a b");
    for (int64_t offset = 2; offset < 200; offset++) {
        int calls = disk.calls;
        APPEND(f, .padding = 1000);
        struct log_range range;
        struct log_query query = {offset, offset + 1, MIB};
        EXPECT_INT(log_read(f->log, &query, &range, t->err), LOG_READ_DONE);
        EXPECT_INT(disk.calls, calls + 1);
        EXPECT_INT(load_i64(take_range(f, &range).data), offset);
    }
}

TEST(append, rolls_by_size_by_time_and_when_an_index_is_full) {
    struct fixture *f = fixture_new(t);
    f->config.segment_bytes = 2 * 69;
    f->config.segment_ms = 1000;
    reopen(f);
    APPEND(f, "a"), APPEND(f, "b");
    EXPECT(!f->appended.wants_flush);
    APPEND(f, "c");
    EXPECT(f->appended.wants_flush && !f->appended.awaits_flush);
    EXPECT_ERROR(TRY_APPEND(f, .padding = 200), RECORD_LIST_TOO_LARGE, "segment.bytes is 138");

    f->config.segment_bytes = GIB;
    log_set_config(f->log, &f->config);
    APPEND(f, "d@1000"), APPEND(f, "e@1001");

    f->config.index_interval_bytes = 0;
    f->config.segment_index_bytes = 24;
    log_set_config(f->log, &f->config);
    APPEND(f, "f@1002"), APPEND(f, "g@1003");
    EXPECT_TEXT(list_files(f, ".log"), "0.log 2.log 4.log 6.log");
    EXPECT_INT(disk.syncs, 0);
    EXPECT_INT(log_size_bytes(f->log), 7 * 69);
}

/* Of producer 1, with one record for each digit, which is its sequence. */
static int append_run(struct fixture *f, const char *sequences) {
    struct batch batches[LOG_MAX_RUN];
    struct log_appended appended[LOG_MAX_RUN];
    int count = 0;
    for (const char *digit = sequences; *digit; digit++, count++) {
        struct batch_builder builder;
        f->buffer.size = 0;
        batch_builder_start(&builder, &f->buffer);
        batch_builder_add(&builder, &(struct record){.timestamp = f->now_ms,
                                                     .value = {(const uint8_t *)digit, 1}});
        builder.header.producer_id = 1;
        builder.header.producer_epoch = 0;
        builder.header.base_sequence = *digit - '0';
        batches[count] = batch_builder_finish(&builder, (struct compression){0}, NULL);
        batches[count].data = arena_bytes(f->t->arena, batch_bytes(&batches[count])).data;
    }
    mutex_lock(&f->mutex);
    count = log_append_run(f->log, batches, count, f->now_ms, appended, f->t->err);
    mutex_unlock(&f->mutex);
    f->appended = count > 0 ? appended[count - 1] : (struct log_appended){0};
    return count;
}

TEST(append, a_run_is_one_write_and_ends_at_a_retry_a_gap_or_a_full_segment) {
    struct fixture *f = fixture_new(t);
    f->config.segment_bytes = 8 * 69;
    reopen(f);
    EXPECT_INT(append_run(f, "0"), 1);
    int calls = disk.calls;
    EXPECT_INT(append_run(f, "1233"), 3);
    EXPECT_INT(disk.calls, calls + 1);
    EXPECT_INT(f->appended.base_offset, 3);
    EXPECT_INT(append_run(f, "234"), 1);
    EXPECT(f->appended.is_duplicate && f->appended.base_offset == 2);
    EXPECT_INT(append_run(f, "457"), 2);
    EXPECT_ERROR(append_run(f, "78") > 0, OUT_OF_ORDER_SEQUENCE_NUMBER, "the next is 6");
    EXPECT_INT(append_run(f, "6789"), 2);
    EXPECT_INT(append_run(f, "89"), 2);
    reopen(f);
    EXPECT_TEXT(list_files(f, ".log"), "0.log 8.log");
    EXPECT_TEXT(consume(f), "[0:0][1:1][2:2][3:3][4:4][5:5][6:6][7:7][8:8][9:9]");
}

TEST(append, a_run_that_the_disk_takes_in_part_leaves_nothing_behind) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    EXPECT_INT(append_run(f, "0"), 1);
    disk = (struct disk){.is_full = true};
    EXPECT_ERROR(append_run(f, "123") > 0, KAFKA_STORAGE_ERROR, "No space left");
    EXPECT_INT(read_file(f, path_of(f, 0, ".log")).size, 69);
    disk.is_full = false;
    EXPECT_INT(append_run(f, "12"), 2);
    EXPECT(!f->appended.is_duplicate);
    EXPECT_TEXT(consume(f), "[0:0][1:1][2:2]");
}

TEST(append, a_failed_write_leaves_nothing_behind) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a", .producer = 1);
    disk = (struct disk){.is_full = true};
    EXPECT_ERROR(TRY_APPEND(f, "lost", .padding = 500, .producer = 1, .sequence = 1),
                 KAFKA_STORAGE_ERROR, "No space left");
    EXPECT_INT(read_file(f, path_of(f, 0, ".log")).size, 69);
    disk.is_full = false;
    APPEND(f, "b", .producer = 1, .sequence = 1);
    reopen(f);
    EXPECT_TEXT(consume(f), "[0:a][1:b]");
    EXPECT_TEXT(test_logged(t), "");

    disk.is_full = disk.fails_cuts = true;
    EXPECT(!TRY_APPEND(f, "lost") && log_has_failed(f->log));
}

TEST(append, descriptors_are_kept_within_the_budget_and_given_back_when_idle) {
    struct fixture *f = fixture_new(t);
    f->budget.limit = 1;
    reopen(f);
    APPEND(f, "a"), roll(f), APPEND(f, "b");
    EXPECT_TEXT(consume(f), "[0:a][1:b]");
    EXPECT_INT(f->budget.used, 1);
    log_tick(f->log, f->now_ms += 30 * SECOND_MS);
    EXPECT_INT(f->budget.used, 1);
    log_tick(f->log, f->now_ms += 30 * SECOND_MS);
    EXPECT_INT(f->budget.used, 0);
    APPEND(f, "c");
    EXPECT_TEXT(consume(f), "[0:a][1:b][2:c]");
}

TEST(append, a_retired_log_leaves_its_path_alone_and_its_ranges_readable) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a");
    struct log_range range;
    EXPECT_OK(try_fetch(f, (struct log_query){0, 1, MIB}, &range));
    log_retire(f->log);
    EXPECT_OK(folder_remove(f->path, t->err));
    EXPECT_ERROR(TRY_APPEND(f, "b"), UNKNOWN_TOPIC_OR_PARTITION, "deleted");
    EXPECT_ERROR(log_checkpoint(f->log, t->err), UNKNOWN_TOPIC_OR_PARTITION, "deleted");
    reopen(f);
    EXPECT_TEXT(describe_batches(f, take_range(f, &range)), "[0:a]");
}

TEST(flush, one_sync_serves_all_that_was_appended) {
    struct fixture *f = fixture_new(t);
    f->config.flush_messages = 3;
    reopen(f);
    APPEND(f, "a b");
    EXPECT(!f->appended.awaits_flush);
    APPEND(f, "c", .producer = 1);
    EXPECT(f->appended.awaits_flush);
    APPEND(f, "c", .producer = 1);
    EXPECT(f->appended.is_duplicate && f->appended.awaits_flush);
    EXPECT_OK(log_flush(f->log, t->err));
    EXPECT_INT(disk.syncs, 4); /* The segment, the topic id, the folder and the one above. */

    APPEND(f, "d e f"), APPEND(f, "g");
    EXPECT_INT(log_flushed_offset(f->log), 3);
    EXPECT_OK(log_flush(f->log, t->err) && log_flush(f->log, t->err));
    EXPECT_INT(log_flushed_offset(f->log), 7);
    EXPECT_INT(disk.syncs, 5);
}

TEST(flush, is_due_flush_ms_after_the_first_unflushed_append) {
    struct fixture *f = fixture_new(t);
    f->config.flush_ms = 100;
    reopen(f);
    EXPECT_INT(log_flush_deadline_ms(f->log), INT64_MAX);
    APPEND(f, "a");
    f->now_ms += 99;
    APPEND(f, "b");
    EXPECT_INT(log_tick(f->log, START_MS + 99), 0);
    EXPECT_INT(log_tick(f->log, START_MS + 100), LOG_FLUSH_DUE);
    EXPECT_OK(log_flush(f->log, t->err));
    EXPECT_INT(log_tick(f->log, START_MS + 1000), 0);
}

TEST(flush, a_failed_sync_is_final) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a");
    disk.fails_syncs = true;
    EXPECT_ERROR(log_flush(f->log, t->err), KAFKA_STORAGE_ERROR, "Input/output error");
    disk.fails_syncs = false;
    EXPECT_ERROR(log_flush(f->log, t->err), KAFKA_STORAGE_ERROR, "no more writes");
    EXPECT_ERROR(TRY_APPEND(f, "b"), KAFKA_STORAGE_ERROR, "no more writes");
    EXPECT_INT(log_flushed_offset(f->log), 0);
    EXPECT_TEXT(consume(f), "[0:a]");
}

TEST(flush, a_checkpoint_that_finds_the_disk_full_is_tried_again) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    APPEND(f, "a", .producer = 1), roll(f);
    disk.is_full = true;
    EXPECT_ERROR(log_flush(f->log, t->err), KAFKA_STORAGE_ERROR, "No space left");
    EXPECT_INT(log_flushed_offset(f->log), 1);
    disk.is_full = false;
    EXPECT_INT(log_tick(f->log, f->now_ms), LOG_FLUSH_DUE);
    EXPECT_OK(log_flush(f->log, t->err));
    EXPECT_TEXT(list_files(f, ""), "0.index 0.log 0.timeindex 1.index 1.log 1.snapshot 1.timeindex "
                                   "klamm.checkpoint leader-epoch-checkpoint partition.metadata");
}

TEST(flush, many_logs_shut_down_with_two_syncs) {
    struct fixture *fixtures[100];
    struct log *logs[COUNT_OF(fixtures)];
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        fixtures[i] = fixture_new(t);
        reopen(fixtures[i]);
        APPEND(fixtures[i], "a");
        logs[i] = fixtures[i]->log;
    }
    EXPECT_OK(log_checkpoint_all(logs, COUNT_OF(logs), 2, t->err));
    EXPECT_INT(disk.syncs, 2);
    reopen(fixtures[99]);
    EXPECT_INT(log_flushed_offset(fixtures[99]->log), 1);
}

static const char *epoch_end(struct fixture *f, int32_t epoch) {
    struct epoch_end end = log_epoch_end(f->log, epoch);
    return arena_printf(f->t->arena, "%d ends at %d", end.leader_epoch, (int)end.end_offset);
}

TEST(epochs, answer_with_the_largest_epoch_not_above_the_one_asked) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    log_begin_epoch(f->log, 1), APPEND(f, "a b");
    restart(f);
    log_begin_epoch(f->log, 2);
    log_begin_epoch(f->log, 3), APPEND(f, "c");
    reopen(f);
    log_begin_epoch(f->log, 5);
    EXPECT_TEXT(epoch_end(f, 0), "0 ends at 0");
    EXPECT_TEXT(epoch_end(f, 2), "1 ends at 2");
    EXPECT_TEXT(epoch_end(f, 4), "3 ends at 3");
    EXPECT_TEXT(epoch_end(f, 5), "5 ends at 3");
    EXPECT_TEXT(epoch_end(f, 6), "-1 ends at -1");
    EXPECT_TEXT(epoch_end(f, -1), "-1 ends at -1");
    EXPECT(log_epoch_of_offset(f->log, 1) == 1 && log_epoch_of_offset(f->log, 2) == 3);
    log_advance_start_offset(f->log, 1);
    restart(f);
    EXPECT(bytes_equal(read_file(f, path_named(f, "leader-epoch-checkpoint")),
                       bytes_of_text("0\n3\n1 1\n3 2\n5 3\n")));
}

TEST(epochs, a_log_whose_records_are_all_deleted_remembers_the_epoch_of_the_last) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    log_begin_epoch(f->log, 1), APPEND(f, "a b");
    log_begin_epoch(f->log, 3), APPEND(f, "c");
    log_begin_epoch(f->log, 4);
    log_advance_start_offset(f->log, 3);
    EXPECT_INT(log_last_batch_epoch(f->log), 3);
    restart(f);
    EXPECT_INT(log_last_batch_epoch(f->log), 3);
    EXPECT_TEXT(epoch_end(f, 3), "3 ends at 3");
}
