#include "fixture.h"

#include "log/key_map.h"

static struct fixture *compacted_log(struct test *t) {
    struct fixture *f = fixture_new(t);
    f->config.compacts = true;
    f->config.deletes = false;
    reopen(f);
    return f;
}

static bool is_due(struct fixture *f) {
    return log_dirtiness(f->log, log_end_offset(f->log), f->now_ms).is_due;
}

TEST(cleaner, keeps_each_keys_latest_record_and_merges_segments) {
    struct fixture *f = compacted_log(t);
    APPEND(f, "a=1 b=1 c=1", .codec = CODEC_GZIP), APPEND(f, "a=2 keyless"), roll(f);
    APPEND(f, "c=2"), APPEND(f, "a=3"), roll(f);
    APPEND(f, "b=2");
    struct log_range held;
    EXPECT_OK(try_fetch(f, (struct log_query){3, 5, MIB}, &held));
    EXPECT(is_due(f));
    clean(f);
    for (int round = 0; round < 2; round++, restart(f)) {
        EXPECT_TEXT(consume(f), "[1:b=1][5:c=2][6:a=3][7:b=2]");
        EXPECT_TEXT(fetch(f, 2, 1), "[1:b=1]"); /* A thinned batch keeps its range. */
        EXPECT_TEXT(fetch(f, 3, 1), "[5:c=2]");
        EXPECT_TEXT(list_files(f, ".log"), "0.log 7.log");
        EXPECT(!is_due(f));
    }
    EXPECT_TEXT(describe_batches(f, take_range(f, &held)), "[3:a=2 4:keyless]");
}

TEST(cleaner, a_tombstone_stays_for_delete_retention_ms_from_its_first_cleaning) {
    struct fixture *f = compacted_log(t);
    APPEND(f, "a=1 b=1"), APPEND(f, "a="), roll(f);
    f->now_ms += 9 * DAY_MS;
    clean(f);
    restart(f);
    f->now_ms += DAY_MS - 1;
    EXPECT(!is_due(f));
    clean(f);
    EXPECT_TEXT(consume(f), "[1:b=1][2:a=]");
    f->now_ms++;
    EXPECT(is_due(f));
    clean(f);
    EXPECT_TEXT(consume(f), "[1:b=1][]"); /* The last batch stays, for the end offset. */
    EXPECT(!is_due(f));
}

TEST(cleaner, a_live_producers_last_batch_stays_even_if_empty) {
    struct fixture *f = compacted_log(t);
    APPEND(f, "a=1", .producer = 1), APPEND(f, "a=2", .producer = 1, .sequence = 1);
    APPEND(f, "a=3"), roll(f);
    clean(f);
    EXPECT_TEXT(consume(f), "[][2:a=3]");
    flip_byte(f, path_of(f, 3, ".snapshot"), 20);
    reopen(f);
    APPEND(f, "a=2", .producer = 1, .sequence = 1);
    EXPECT(f->appended.is_duplicate && f->appended.base_offset == 1);
    log_tick(f->log, INT64_MAX / 2);
    clean(f);
    EXPECT_TEXT(consume(f), "[2:a=3]");
}

TEST(cleaner, stops_at_the_last_stable_offset_and_ignores_aborted_records) {
    struct fixture *f = compacted_log(t);
    APPEND(f, "a=1"), APPEND(f, "a=2"), roll(f);
    APPEND(f, "a=3", .producer = 1, .attributes = BATCH_TRANSACTIONAL), APPEND(f, "b=1 b=2");
    roll(f);
    clean(f);
    EXPECT_TEXT(consume(f), "[1:a=2][2:a=3][3:b=1 4:b=2]");
    append_marker(f, 1, 1, false);
    clean(f);
    EXPECT_TEXT(consume(f), "[1:a=2][4:b=2][5:ABORT]");
}

TEST(cleaner, a_marker_outlasts_its_records_by_the_horizon_and_its_producer) {
    struct fixture *f = compacted_log(t);
    APPEND(f, "a=1", .producer = 1, .attributes = BATCH_TRANSACTIONAL);
    append_marker(f, 1, 0, true);
    APPEND(f, "b=1", .producer = 1, .sequence = 1, .attributes = BATCH_TRANSACTIONAL);
    append_marker(f, 1, 1, true);
    APPEND(f, "b=2"), roll(f);
    clean(f);
    EXPECT_TEXT(consume(f), "[0:a=1][1:COMMIT][3:COMMIT][4:b=2]");
    f->now_ms += DAY_MS;
    clean(f); /* The second is all that tells the producer's epoch. */
    EXPECT_TEXT(consume(f), "[0:a=1][1:COMMIT][3:COMMIT][4:b=2]");
    EXPECT(!is_due(f));
    log_tick(f->log, f->now_ms);
    APPEND(f, "a=2"), roll(f);
    clean(f);
    EXPECT_TEXT(consume(f), "[1:COMMIT][4:b=2][5:a=2]");
    f->now_ms += DAY_MS;
    EXPECT(is_due(f));
    clean(f);
    EXPECT_TEXT(consume(f), "[4:b=2][5:a=2]");
}

TEST(cleaner, is_due_by_ratio_and_within_both_lags) {
    struct fixture *f = compacted_log(t);
    APPEND(f, .padding = 1000), roll(f);
    clean(f);
    f->config.min_compaction_lag_ms = 100;
    f->config.max_compaction_lag_ms = 1000;
    log_set_config(f->log, &f->config);
    APPEND(f, "a=1 a=2"), roll(f);
    clean(f);
    EXPECT_CONTAINS(consume(f), "[1:a=1 2:a=2]");
    APPEND(f, "a=3");
    f->now_ms += 1000;
    EXPECT(!is_due(f));
    EXPECT(log_tick(f->log, ++f->now_ms) & LOG_RETENTION_DUE);
    enforce_retention(f);
    EXPECT(is_due(f));
    clean(f);
    EXPECT_TEXT(consume(f), "[0:pad=........][3:a=3]");
}

TEST(cleaner, makes_several_passes_when_the_keys_do_not_fit) {
    struct fixture *f = compacted_log(t);
    for (int round = 0; round < 2; round++)
        APPEND(f, round ? "a=2 b=2 c=2 d=" : "a=1 b=1 c=1 d=1");
    roll(f);
    int passes = 0;
    for (; is_due(f); passes++)
        EXPECT_OK(try_clean(f, 1));
    EXPECT_INT(passes, 8);
    EXPECT_TEXT(consume(f), "[4:a=2 5:b=2 6:c=2 7:d=]");
}

TEST(cleaner, a_crash_at_any_step_leaves_the_old_segments_or_the_new_one) {
    static const char old[] = "[0:a=1][1:b=1][2:a=2][3:b=2][4:c=1]",
                      new[] = "[2:a=2][3:b=2][4:c=1]";
    int old_count = 0, finished_count = 0;
    for (int steps = 1;; steps++) {
        struct fixture *f = compacted_log(t);
        APPEND(f, "a=1"), roll(f), APPEND(f, "b=1"), APPEND(f, "a=2"), roll(f);
        APPEND(f, "b=2"), roll(f), APPEND(f, "c=1");
        restart(f);
        disk = (struct disk){.dies_after = steps};
        bool ok = try_clean(f, MIB);
        /* Recovery may crash too. */
        for (disk = (struct disk){.dies_after = 1}; !try_reopen(f);)
            disk = (struct disk){.dies_after = disk.dies_after + 1};
        disk.dies_after = 0;
        reopen(f);
        const char *found = consume(f);
        bool is_old = strcmp(found, old) == 0;
        EXPECT_TEXT(found, is_old ? old : new);
        EXPECT_TEXT(list_files(f, ".log"), is_old ? "0.log 1.log 3.log 4.log" : "0.log 4.log");
        EXPECT(!*list_files(f, ".swap") && !*list_files(f, ".cleaned") && !*list_files(f, ".tmp"));
        old_count += is_old, finished_count += !is_old && !ok;
        if (ok)
            break;
    }
    EXPECT(old_count > 0 && finished_count > 0);
    EXPECT(!strstr(test_logged(t), "WARN"));
}

static bool give_up(void *context, size_t bytes) {
    *(size_t *)context += bytes;
    return *(size_t *)context < 4 * MIB;
}

TEST(cleaner, an_abandoned_pass_changes_nothing) {
    struct fixture *f = compacted_log(t);
    for (int i = 0; i < 30; i++)
        APPEND(f, .padding = 100000);
    roll(f);
    int64_t size_bytes = log_size_bytes(f->log);
    size_t paced = 0;
    EXPECT_OK(log_clean(f->log, &(struct cleaner_options){30, f->now_ms, MIB, 1, give_up, &paced},
                        t->err));
    EXPECT(paced >= 4 * MIB && paced < 5 * MIB);
    EXPECT(log_size_bytes(f->log) == size_bytes && is_due(f) && !*list_files(f, ".cleaned"));
}

struct interruption {
    struct fixture *f;
    int64_t after_bytes;
};

static bool delete_first_segment(void *context, size_t bytes) {
    struct interruption *interruption = context;
    struct fixture *f = interruption->f;
    if ((interruption->after_bytes -= (int64_t)bytes) <= 0) {
        log_advance_start_offset(f->log, 10);
        enforce_retention(f);
    }
    return true;
}

TEST(cleaner, goes_on_when_retention_takes_a_segment_from_under_it) {
    for (int64_t after_bytes = MIB; after_bytes <= 5 * MIB; after_bytes += MIB) {
        struct fixture *f = compacted_log(t);
        for (int i = 0; i < 30; i++) {
            APPEND(f, .padding = 100000);
            if (i % 10 == 9)
                roll(f);
        }
        struct interruption interruption = {f, after_bytes};
        struct cleaner_options options = {30,           f->now_ms, MIB, 1, delete_first_segment,
                                          &interruption};
        EXPECT_OK(log_clean(f->log, &options, t->err));
        EXPECT_TEXT(list_files(f, ".log"), "10.log 30.log");
        EXPECT_TEXT(consume(f), "[29:pad=........]");
    }
}

TEST(cleaner, never_gives_damage_a_new_crc) {
    struct fixture *f = compacted_log(t);
    APPEND(f, "a=1 b=1"), APPEND(f, "a=2"), roll(f);
    restart(f);
    flip_byte(f, path_of(f, 0, ".log"), 78);
    EXPECT_ERROR(try_clean(f, MIB), CORRUPT_MESSAGE, "damaged at position 0");
    EXPECT(!is_due(f) && !log_has_failed(f->log));
}

TEST(key_map, stays_within_its_limit_and_tells_colliding_keys_apart) {
    struct key_map map = {.max_bytes = 8 * MIB};
    int64_t count = 0; /* Enough for several equal hashes of 32 bits. */
    while (key_map_put(&map, (struct bytes){(const uint8_t *)&count, sizeof(count)}, count))
        count++;
    EXPECT(count > 150000 && key_map_size_bytes(&map) <= 8 * MIB);
    for (int64_t key = 0; key < 2 * count; key++)
        EXPECT_INT(key_map_get(&map, (struct bytes){(const uint8_t *)&key, sizeof(key)}),
                   key < count ? key : -1);
    key_map_free(&map);
}

TEST(cleaner, finishing_an_interrupted_swap_keeps_the_recovery_point) {
    for (int change_count = 1; change_count < 30; change_count++) {
        struct fixture *f = compacted_log(t);
        APPEND(f, "a=1"), roll(f), APPEND(f, "a=2"), roll(f), APPEND(f, "b=1");
        restart(f);
        disk.dies_after = disk.changes + change_count;
        (void)!try_clean(f, MIB);
        disk.dies_after = 0;
        reopen(f), reopen(f);
        EXPECT_INT(log_flushed_offset(f->log), 3);
    }
    EXPECT_CONTAINS(test_logged(t), "finished an interrupted compaction");
}
