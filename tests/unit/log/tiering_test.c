#include "log/tiering.h"

#include "fixture.h"
#include "power.h"

/* Three segments of one record, in the epochs 0 to 2, that local retention would be rid of. */
static struct fixture *tiered_log(struct test *t) {
    struct fixture *f = fixture_new(t);
    f->config.tiering = TIERED;
    f->config.local_retention_bytes = 1;
    f->config.local_retention_ms = -1;
    power_watch(t, f->path);
    reopen(f);
    APPEND(f, "a", .is_copied = true, .producer = 1), roll(f);
    APPEND(f, "b", .is_copied = true, .leader_epoch = 1), roll(f);
    APPEND(f, "c", .is_copied = true, .leader_epoch = 2);
    EXPECT_OK(log_flush(f->log, t->err));
    return f;
}

static void leave_to_tier(struct fixture *f, int64_t end_offset) {
    log_note_tiered(f->log, end_offset);
    enforce_retention(f);
}

static const char *start_file(struct fixture *f) {
    struct bytes text = read_file(f, path_named(f, "log-start-offset"));
    return arena_printf(f->t->arena, "%.*s", (int)text.size, text.data);
}

TEST(tiering, no_retention_takes_what_the_tier_lacks) {
    struct fixture *f = tiered_log(t);
    f->now_ms += 100 * DAY_MS;
    enforce_retention(f);
    EXPECT_TEXT(list_files(f, ".log"), "0.log 1.log 2.log");
    leave_to_tier(f, 1);
    EXPECT_TEXT(list_files(f, ".log"), "1.log 2.log");
    EXPECT(log_start_offset(f->log) == 0 && log_local_start_offset(f->log) == 1);
}

TEST(tiering, the_start_file_is_of_version_1_only_while_the_tier_has_more) {
    struct fixture *f = tiered_log(t);
    leave_to_tier(f, 2);
    log_advance_start_offset(f->log, 1);
    EXPECT_OK(log_flush(f->log, t->err));
    EXPECT_TEXT(start_file(f), "version: 1\noffset: 2\ntiered_offset: 1\n");
    reopen(f);
    EXPECT(log_start_offset(f->log) == 1 && log_epoch_of_offset(f->log, 1) == 1);
    f->config.tiering = NOT_TIERED;
    log_set_config(f->log, &f->config);
    EXPECT_OK(log_flush(f->log, t->err));
    EXPECT_TEXT(start_file(f), "version: 0\noffset: 2\n");
}

TEST(tiering, a_loss_of_power_at_any_point_keeps_the_start_the_epochs_and_the_producers) {
    for (int round = 0; round < 90; round++) {
        struct fixture *f = tiered_log(t);
        log_note_tiered(f->log, 2);
        disk.dies_after = disk.changes + 1 + round % 30;
        (void)!log_enforce_retention(f->log, 3, f->now_ms, t->err);
        disk.dies_after = 0;
        log_close(f->log), f->log = NULL;
        power_lose(t->rng);
        reopen(f);
        EXPECT(log_start_offset(f->log) == 0 && log_end_offset(f->log) == 3);
        for (int offset = 0; offset < 3; offset++)
            EXPECT_INT(log_epoch_of_offset(f->log, offset), offset);
        APPEND(f, "a", .producer = 1);
        EXPECT(f->appended.is_duplicate);
    }
}

TEST(tiering, a_cut_below_the_disk_keeps_the_tiered_records_before_it) {
    struct fixture *f = tiered_log(t);
    leave_to_tier(f, 2);
    EXPECT_OK(log_truncate(f->log, 1, f->now_ms, t->err));
    EXPECT_INT(log_tiered_end_offset(f->log), 1);
    reopen(f);
    EXPECT(log_start_offset(f->log) == 0 && log_end_offset(f->log) == 1);
    EXPECT_INT(log_last_batch_epoch(f->log), 0);
}

TEST(tiering, going_on_from_the_tier_is_all_or_nothing) {
    int done_count = 0;
    for (int round = 0; round < 120; round++) {
        struct fixture *f = tiered_log(t);
        struct log_history history = {1, 50, (struct epoch_start[]){{0, 0}, {1, 1}, {4, 30}}, 3};
        disk.dies_after = disk.changes + 1 + round % 60;
        bool is_done = log_start_after(f->log, &history, f->now_ms, t->err);
        disk.dies_after = 0;
        log_close(f->log), f->log = NULL;
        power_lose(t->rng);
        reopen(f);
        done_count += is_done;
        if (!is_done && log_end_offset(f->log) == 3)
            continue;
        EXPECT(log_end_offset(f->log) == 50 && log_local_start_offset(f->log) == 50);
        EXPECT_INT(log_start_offset(f->log), 1);
        EXPECT(log_epoch_of_offset(f->log, 29) == 1 && log_last_batch_epoch(f->log) == 4);
    }
    EXPECT(done_count > 0 && done_count < 120);
}
