#include "fixture.h"

#include "log/checkpoint.h"
#include "log/tiering.h"

#include <inttypes.h>
#include <unistd.h>

static void write_in_transaction(struct fixture *f, int64_t producer, const char *records) {
    struct test *t = f->t;
    APPEND(f, records, .producer = producer, .sequence = NO_SEQUENCE,
           .attributes = BATCH_TRANSACTIONAL);
}

/* "PRODUCER@FIRST_OFFSET ..." for one fetch. */
static const char *aborted(struct fixture *f, int64_t offset, int32_t max_bytes) {
    struct test *t = f->t;
    struct log_range range;
    int64_t stable_offset = log_last_stable_offset(f->log, log_end_offset(f->log));
    EXPECT_OK(
        try_fetch(f, (struct log_query){offset, stable_offset, max_bytes, true, true}, &range));
    const char *text = "";
    for (size_t i = 0; i < range.aborts.count; i++)
        text = arena_printf(t->arena, "%s%s%" PRId64 "@%" PRId64, text, i ? " " : "",
                            range.aborts.items[i].producer_id, range.aborts.items[i].first_offset);
    log_range_release(&range);
    return text;
}

/*  offset    0   1   2      3   4       | 5      6 | 7   8       9
 *  producer  1   2   2      2   2       | 1      1 | 3   1       3
 *            a   b   ABORT  c   COMMIT  | ABORT  d | e   COMMIT  ABORT */
static struct fixture *three_segments(struct test *t) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    write_in_transaction(f, 1, "a=1");
    write_in_transaction(f, 2, "b=1");
    append_marker(f, 2, 0, false);
    write_in_transaction(f, 2, "c=1");
    append_marker(f, 2, 0, true);
    roll(f);
    append_marker(f, 1, 0, false);
    write_in_transaction(f, 1, "d=1");
    roll(f);
    write_in_transaction(f, 3, "e=1");
    append_marker(f, 1, 0, true);
    append_marker(f, 3, 0, false);
    return f;
}

static void expect_three_segments(struct fixture *f) {
    EXPECT_TEXT(aborted(f, 0, MIB), "1@0 2@1");
    EXPECT_TEXT(aborted(f, 0, 1), "1@0");
    EXPECT_TEXT(aborted(f, 3, MIB), "1@0");
    EXPECT_TEXT(aborted(f, 6, MIB), "");
    EXPECT_TEXT(aborted(f, 7, MIB), "3@7");
}

static void let_time_pass(struct fixture *f) {
    struct test *t = f->t;
    for (int i = 0; i < 3; i++)
        if (log_tick(f->log, f->now_ms += MINUTE_MS) & LOG_FLUSH_DUE)
            EXPECT_OK(log_flush(f->log, t->err));
}

TEST(aborts, a_fetch_lists_those_that_overlap_it_by_first_offset) {
    struct fixture *f = three_segments(t);
    expect_three_segments(f);
    reopen(f);
    expect_three_segments(f);
    restart(f);
    expect_three_segments(f);
    EXPECT(!strstr(test_logged(t), "WARN"));
}

TEST(aborts, the_index_is_in_kafkas_format_and_only_where_there_are_any) {
    struct fixture *f = three_segments(t);
    roll(f);
    write_in_transaction(f, 1, "f=1");
    append_marker(f, 1, 0, true);
    restart(f);
    EXPECT_TEXT(list_files(f, ".txnindex"), "0.txnindex 5.txnindex 7.txnindex");
    const uint8_t expected[34] = {[9] = 1, [17] = 0, [25] = 5, [33] = 6};
    EXPECT(bytes_equal(read_file(f, path_of(f, 5, ".txnindex")), (struct bytes){expected, 34}));
}

TEST(aborts, an_index_that_is_lost_or_changed_is_rebuilt_from_earlier_segments) {
    for (int damage = 0; damage < 4; damage++) {
        struct fixture *f = three_segments(t);
        restart(f);
        const char *path = path_of(f, 5, ".txnindex");
        struct bytes whole = read_file(f, path);
        if (damage == 0)
            flip_byte(f, path, 9);
        else
            EXPECT(unlink(path) == 0);
        if (damage == 3)
            EXPECT(unlink(path_named(f, CHECKPOINT_FILE)) == 0);
        if (damage >= 2)
            reopen(f);
        expect_three_segments(f);
        restart(f);
        EXPECT(bytes_equal(read_file(f, path), whole));
    }
    EXPECT_CONTAINS(test_logged(t), "5.txnindex: its entries are not those that were written");
}

TEST(aborts, a_checkpoint_that_knows_of_no_such_index_has_it_built) {
    struct fixture *f = three_segments(t);
    restart(f);
    struct directory directory = directory_at(f->path);
    struct checkpoint checkpoint;
    EXPECT_OK(checkpoint_read(&directory, t->arena, &checkpoint, t->err));
    for (int32_t i = 0; i < checkpoint.segment_count; i++) {
        struct checkpoint_segment *saved = &checkpoint.segments[i];
        saved->first_aborted_offset = saved->abort_index_bytes = -1;
        saved->abort_index_crc = 0;
    }
    EXPECT_OK(checkpoint_write(&directory, &checkpoint, t->err));
    reopen(f);
    expect_three_segments(f);
}

TEST(aborts, an_index_leaves_memory_and_only_a_worker_reads_it_back) {
    struct fixture *f = fixture_new(t);
    reopen(f);
    for (int i = 0; i < 20; i++) {
        write_in_transaction(f, 1, "a");
        append_marker(f, 1, 0, false);
    }
    write_in_transaction(f, 2, "b");
    roll(f);
    for (int i = 0; i < 20; i++) {
        write_in_transaction(f, 1, "a");
        append_marker(f, 1, 0, false);
    }
    append_marker(f, 2, 0, false);
    let_time_pass(f);
    for (size_t i = 0; i < f->log->segments.count; i++)
        EXPECT_INT(f->log->segments.items[i]->indexes[ABORT_INDEX].entries.size, 0);
    EXPECT_INT(f->budget.used, 0);

    struct log_range range;
    EXPECT_TEXT(fetch(f, 40, MIB), "[40:b]");
    EXPECT_INT(log_read(f->log, &(struct log_query){40, 82, MIB, true, true}, &range, t->err),
               LOG_READ_COLD);
    write_in_transaction(f, 1, "c");
    append_marker(f, 1, 0, false);
    EXPECT_INT(log_read(f->log, &(struct log_query){82, 84, MIB, true, true}, &range, t->err),
               LOG_READ_DONE);
    EXPECT(range.aborts.count == 1 && range.aborts.items[0].first_offset == 82);
    log_range_release(&range);
    EXPECT_TEXT(aborted(f, 40, MIB), "2@40");
}

TEST(aborts, a_full_index_rolls_its_segment) {
    struct fixture *f = fixture_new(t);
    f->config.segment_index_bytes = 2 * ABORT_ENTRY_BYTES;
    reopen(f);
    for (int i = 0; i < 3; i++) {
        write_in_transaction(f, 1, "a");
        append_marker(f, 1, 0, false);
    }
    EXPECT_TEXT(list_files(f, ".log"), "0.log 4.log");
}

TEST(aborts, a_cut_marker_opens_its_transaction_again_though_the_producer_has_expired) {
    struct fixture *f = three_segments(t);
    restart(f);
    log_tick(f->log, START_MS + 2 * DAY_MS);
    EXPECT_OK(log_truncate(f->log, 9, f->now_ms, t->err));
    EXPECT_TEXT(list_files(f, ".txnindex"), "0.txnindex 5.txnindex");
    EXPECT_INT(log_last_stable_offset(f->log, 9), 7);
    append_marker(f, 3, 0, true);
    EXPECT_TEXT(aborted(f, 7, MIB), "");
}

TEST(aborts, compaction_drops_an_entry_with_its_transactions_records) {
    struct fixture *f = three_segments(t);
    f->config.compacts = true;
    restart(f);
    clean(f);
    EXPECT_TEXT(consume(f), "[2:ABORT][3:c=1][4:COMMIT][5:ABORT][6:d=1][7:e=1][8:COMMIT][9:ABORT]");
    EXPECT_TEXT(list_files(f, ".txnindex"), "7.txnindex");
    EXPECT_TEXT(aborted(f, 0, MIB), "");
    EXPECT_TEXT(aborted(f, 7, MIB), "3@7");
}

TEST(aborts, a_closed_segment_lists_those_whose_markers_come_later) {
    struct fixture *f = three_segments(t);
    restart(f);
    struct closed_segment closed;
    struct log_outline outline = log_outline(f->log, t->arena);
    EXPECT_OK(log_find_closed(f->log, 0, 10, &closed, t->err));
    shared_unref(closed.descriptor);
    EXPECT_OK(log_list_aborts(f->log, &outline, &closed, t->err));
    EXPECT(closed.aborts.count == 2 && closed.aborts.items[1].last_offset == 5);
    log_advance_start_offset(f->log, 7);
    enforce_retention(f);
    EXPECT_ERROR(log_list_aborts(f->log, &outline, &closed, t->err), OFFSET_OUT_OF_RANGE,
                 "deleted");
    ARRAY_FREE(&closed.aborts);
}

TEST(aborts, a_transaction_holds_the_stable_offset_until_its_marker_is_below_the_watermark) {
    void (*const events[])(struct fixture *) = {let_time_pass, reopen, restart};
    const int64_t expected[] = {0, 0, 0, 0, 0, 0, 6, 6, 6, 7, 10};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        struct fixture *f = three_segments(t);
        log_note_high_watermark(f->log, 3);
        events[i](f);
        for (int64_t high_watermark = 3; high_watermark <= 10; high_watermark++) {
            log_note_high_watermark(f->log, high_watermark);
            EXPECT_INT(log_last_stable_offset(f->log, high_watermark), expected[high_watermark]);
        }
        EXPECT_INT(f->log->holds.capacity, 0);
    }
}

TEST(aborts, too_many_unreplicated_markers_only_delay_the_stable_offset) {
    hold_array holds = {0};
    for (int64_t offset = 0; offset < 2 * (MAX_HOLDS + 10); offset += 2)
        holds_add(&holds, (struct hold){offset, offset + 1});
    int64_t last = 2 * (MAX_HOLDS - 1);
    EXPECT_INT(holds.count, MAX_HOLDS);
    EXPECT_INT(holds_first_offset(&holds, 3), 2);
    EXPECT_INT(holds_first_offset(&holds, last + 21), last);
    EXPECT_INT(holds_first_offset(&holds, last + 22), INT64_MAX);
    holds_cut(&holds, INT64_MAX, last + 6);
    EXPECT_INT(holds_first_offset(&holds, last + 5), last);
    EXPECT_INT(holds_first_offset(&holds, last + 6), INT64_MAX);
    ARRAY_FREE(&holds);
}

struct race {
    struct fixture *f;
    atomic_bool is_over;
    atomic_int next_role, high_watermark;
};

/* Producer 1 aborts all that it writes, and producer 2 commits it. */
static bool check_a_fetch(struct log *log, int64_t high_watermark, int64_t *offset,
                          struct err *err) {
    mutex_lock(log->mutex);
    int64_t stable_offset = log_last_stable_offset(log, high_watermark);
    mutex_unlock(log->mutex);
    struct log_range range;
    if (!log_read_cold(log, &(struct log_query){*offset, stable_offset, 500, true, true}, &range,
                       err))
        return false;
    *offset = range.next_offset < stable_offset ? range.next_offset : 0;
    uint8_t data[500];
    bool ok = range.size_bytes == 0 || descriptor_read(range.descriptor, range.position, data,
                                                       (size_t)range.size_bytes, err);
    aborts_sort_by_producer(&range.aborts);
    struct batch batch;
    for (int32_t at = 0; ok && at < range.size_bytes; at += batch.size_bytes) {
        ASSERT(batch_parse_header(data + at, &batch, err));
        ASSERT(batch_has(&batch, BATCH_CONTROL) ||
               aborts_cover(&range.aborts, &batch) == (batch.producer_id == 1));
    }
    log_range_release(&range);
    return ok;
}

static void *work(void *argument) {
    struct race *race = argument;
    struct log *log = race->f->log;
    struct err err;
    int64_t offset = 0;
    for (int role = race->next_role++; !race->is_over; sched_yield()) {
        struct cleaner_options options = {race->high_watermark, START_MS, MIB};
        if (!(role == 0 ? log_clean(log, &options, &err)
                        : check_a_fetch(log, options.high_watermark, &offset, &err)))
            assertion_failed(__FILE__, __LINE__, err.message);
    }
    return NULL;
}

TEST(aborts, a_list_fits_its_batches_while_they_are_compacted_and_indexes_come_and_go) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    f->config.segment_bytes = 1000;
    f->config.delete_retention_ms = 0;
    reopen(f);
    struct race race = {.f = f};
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start("job", work, &race);
    bool ok = true;
    for (int i = 1; ok && i <= 1000; i++) {
        int64_t producer = 1 + i % 2;
        ok = TRY_APPEND(f, arena_printf(t->arena, "%d=v", i % 20), .producer = producer,
                        .sequence = NO_SEQUENCE, .is_commit = producer == 2,
                        .attributes = i % 7 == 0 ? BATCH_CONTROL : BATCH_TRANSACTIONAL);
        race.high_watermark = i;
        mutex_lock(&f->mutex);
        log_tick(f->log, START_MS + i * MINUTE_MS);
        mutex_unlock(&f->mutex);
        sched_yield();
    }
    race.is_over = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
    EXPECT_OK(ok);
    EXPECT(!strstr(test_logged(t), "WARN"));
}
