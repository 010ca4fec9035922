#include "console/history.h"
#include "support/test.h"

struct watched {
    struct history *history;
    struct group_partition row;
    struct group_report report;
    int64_t now_ms;
    struct arena *arena;
};

static void free_watched(void *value) {
    struct watched *watched = value;
    history_free(watched->history);
    klamm_group_free((klamm_group *)watched->report.group);
}

static struct watched *watched_group(struct test *t, int64_t lag) {
    klamm_group_options options = KLAMM_GROUP_OPTIONS_INIT;
    options.id = "g";
    klamm_group *group;
    EXPECT(!klamm_group_new(&options, &group));
    struct watched *watched = ARENA_NEW(t->arena, struct watched);
    const klamm_partition *described = arena_alloc(t->arena, 1); /* It is never looked into. */
    *watched = (struct watched){history_new(),
                                {{"t", 0}, described, 0, 0, lag, lag},
                                {group, &watched->row, 1},
                                .arena = t->arena};
    arena_defer(t->arena, free_watched, watched);
    return watched;
}

static struct trends trends_of(struct watched *watched) {
    return history_trends(watched->history, &watched->report, watched->arena);
}

/* The consumer commits every five seconds, as Java's does. */
static struct trends run(struct watched *watched, int seconds, int written_per_s, int read_per_s) {
    struct group_partition *row = &watched->row;
    for (int second = 0; second < seconds; second++, watched->now_ms += 1000) {
        row->end_offset += written_per_s;
        if (watched->now_ms % 5000 == 0)
            row->offset = MIN(row->offset + 5 * read_per_s, row->end_offset);
        watched->report.lag = row->lag = row->end_offset - row->offset;
        history_add(watched->history, &watched->report, watched->now_ms);
    }
    return trends_of(watched);
}

TEST(history, a_consumer_that_keeps_up_is_never_said_to_fall_behind) {
    struct watched *watched = watched_group(t, 0);
    EXPECT_INT(run(watched, 15, 100, 1000).group.direction, DIRECTION_UNKNOWN);
    run(watched, 1, 100, 1000);
    for (int second = 0; second < 300; second++) {
        struct trends trends = run(watched, 1, 100, 1000);
        EXPECT_INT(trends.group.direction, DIRECTION_STEADY);
        EXPECT(trends.partitions->stuck_ms < 5000);
    }
}

TEST(history, the_direction_and_rates_are_those_of_the_last_two_minutes) {
    struct watched *watched = watched_group(t, 0);
    struct trend trend = run(watched, 2000, 100, 50).group;
    EXPECT_INT(trend.direction, DIRECTION_GROWING);
    EXPECT_INT(trend.point_count, HISTORY_SAMPLES);
    EXPECT_INT(trend.span_ms, 118000);
    EXPECT_INT(trend.written_per_s, 100);
    EXPECT(trend.read_per_s > 48 && trend.read_per_s < 52);
    EXPECT_INT(run(watched, 120, 100, 200).group.direction, DIRECTION_SHRINKING);
}

TEST(history, only_an_offset_with_records_behind_it_is_stuck) {
    EXPECT_INT(run(watched_group(t, 2), 21, 0, 0).partitions->stuck_ms, 20000);
    EXPECT_INT(run(watched_group(t, 1), 21, 0, 0).partitions->stuck_ms, 0); /* Perhaps a marker. */
}

TEST(history, a_sample_without_a_partitions_lag_is_no_progress) {
    struct watched *watched = watched_group(t, 500);
    run(watched, 20, 0, 0);
    watched->row.lag = watched->row.end_offset = -1;
    watched->report.lag = 0;
    history_add(watched->history, &watched->report, watched->now_ms);
    EXPECT_INT(trends_of(watched).group.point_count, 10);
}

TEST(history, changes_in_samples_running_are_one_rebalance) {
    struct watched *watched = watched_group(t, 0);
    static const int32_t owners[] = {0, 0, -1, 1, 1, 1, 0, 0};
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        watched->row.owner = owners[i];
        run(watched, 2, 0, 0);
    }
    EXPECT_INT(trends_of(watched).rebalance_count, 2);
}
