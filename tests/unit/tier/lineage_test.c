#include "tier/lineage.h"

#include "support/test.h"
#include "tier/removal.h"

#define EPOCHS(...)                                                                                \
    (const struct epoch_start[]){__VA_ARGS__}, COUNT_OF(((struct epoch_start[]){__VA_ARGS__}))

static void free_remote(void *remote) { remote_log_free(remote); }

static struct remote_log *new_remote(struct test *t) {
    struct remote_log *remote = ARENA_NEW(t->arena, struct remote_log);
    arena_defer(t->arena, free_remote, remote);
    return remote;
}

/* A finished one of 10 bytes an offset, whose timestamps are its offsets. */
static struct remote_segment *add(struct test *t, struct remote_log *remote, int64_t start,
                                  int64_t end, const struct epoch_start *epochs,
                                  size_t epoch_count) {
    struct remote_segment *segment = lineage_new_segment(epochs, epoch_count, start, end - 1);
    segment->id = uuid_random(t->rng);
    segment->state = REMOTE_COPY_FINISHED;
    segment->size_bytes = (int32_t)(10 * (end - start));
    segment->max_timestamp = end - 1;
    remote_log_put_take(remote, segment);
    return segment;
}

TEST(lineage, only_finished_segments_count_and_a_hole_ends_the_reach) {
    struct remote_log *remote = new_remote(t);
    struct log_outline outline = {0, 40, 45, EPOCHS({0, 0})};
    add(t, remote, 0, 10, EPOCHS({0, 0}));
    struct remote_segment *second = add(t, remote, 10, 20, EPOCHS({0, 0}));
    add(t, remote, 20, 40, EPOCHS({0, 0}));
    EXPECT_INT(lineage_reach(remote, &outline, 0), 40);
    for (enum remote_state state = REMOTE_COPY_STARTED; state <= REMOTE_DELETE_STARTED;
         state += 2) {
        second->state = state;
        EXPECT_INT(lineage_reach(remote, &outline, 0), 10);
        EXPECT_INT(lineage_expire(remote, &outline, (struct retention){0, 0, 50, 1000}), 10);
    }
    outline.start_offset = 12;
    EXPECT_INT(lineage_first_offset(remote, &outline), 20);
}

TEST(lineage, after_an_unclean_election_a_segment_counts_up_to_the_fork) {
    struct remote_log *remote = new_remote(t);
    const struct remote_segment *forked = add(t, remote, 0, 20, EPOCHS({0, 0}));
    add(t, remote, 20, 90, EPOCHS({0, 0}));
    struct log_outline winner = {0, 15, 40, EPOCHS({0, 0}, {2, 15})};
    EXPECT(lineage_find(remote, &winner, 14).segment == forked);
    EXPECT_INT(lineage_reach(remote, &winner, 0), 15);
    const struct remote_segment *own = add(t, remote, 15, 30, EPOCHS({0, 0}, {2, 15}));
    EXPECT(lineage_find(remote, &winner, 15).segment == own);
    EXPECT_INT(lineage_reach(remote, &winner, 0), 30);
    EXPECT(lineage_find_latest(remote) == own);
    EXPECT(lineage_find_by_epoch(remote, 2, 30) == own && !lineage_find_by_epoch(remote, 1, 30));
}

TEST(lineage, retention_takes_whole_segments_and_never_goes_below_its_size) {
    struct remote_log *remote = new_remote(t);
    struct log_outline outline = {0, 30, 35, EPOCHS({0, 0})};
    for (int64_t start = 0; start < 30; start += 10)
        add(t, remote, start, start + 10, EPOCHS({0, 0}));
    add(t, remote, 10, 20, EPOCHS({0, 0})); /* A second copy is not counted twice. */
    EXPECT_INT(lineage_expire(remote, &outline, (struct retention){-1, -1, 50, 1000}), 0);
    EXPECT_INT(lineage_expire(remote, &outline, (struct retention){-1, 150, 50, 0}), 20);
    EXPECT_INT(lineage_expire(remote, &outline, (struct retention){-1, 151, 50, 0}), 10);
    EXPECT_INT(lineage_expire(remote, &outline, (struct retention){100, -1, 50, 119}), 10);
    EXPECT_INT(lineage_expire(remote, &outline, (struct retention){100, -1, 50, 120}), 20);
}

TEST(lineage, a_deposed_leader_dooms_nothing_of_its_successor) {
    struct remote_log *remote = new_remote(t);
    add(t, remote, 15, 30, EPOCHS({0, 0}, {2, 15}));
    add(t, remote, 30, 60, EPOCHS({0, 0}, {2, 15}))->state = REMOTE_COPY_STARTED;
    struct doom doom = {.start_offset = 40, .covered_offset = 90, .event_ms = INT64_MIN};
    EXPECT(!doom_has_any(doom, remote));
    doom.leader_epoch = 2;
    EXPECT(doom_has_any(doom, remote));
}

enum { LENGTH = 60, LEADERS = 6 };

struct history {
    struct epoch_start epochs[LEADERS];
    struct log_outline outline;
};

/* Each leader goes on from any point of any earlier one's log, and copies any runs of its own. */
TEST(lineage, what_is_found_has_the_logs_own_record_and_nothing_that_has_is_missed) {
    for (int round = 0; round < 200; round++) {
        struct remote_log *remote = new_remote(t);
        struct history logs[LEADERS] = {0};
        for (int32_t epoch = 0; epoch < LEADERS; epoch++) {
            struct history *log = &logs[epoch];
            int64_t fork = epoch > 0 ? (int64_t)rng_below(t->rng, LENGTH) : 0;
            const struct history *parent = &logs[rng_below(t->rng, (uint64_t)MAX(epoch, 1))];
            size_t count = 0;
            for (; count < parent->outline.epoch_count && parent->epochs[count].start_offset < fork;
                 count++)
                log->epochs[count] = parent->epochs[count];
            log->epochs[count++] = (struct epoch_start){epoch, fork};
            log->outline = (struct log_outline){0, LENGTH, LENGTH, log->epochs, count};
            for (int i = 0; i < 3; i++) {
                int64_t start = (int64_t)rng_below(t->rng, LENGTH);
                add(t, remote, start,
                    start + 1 + (int64_t)rng_below(t->rng, (uint64_t)(LENGTH - start)), log->epochs,
                    count);
            }
        }
        const struct log_outline *outline = &logs[rng_below(t->rng, LEADERS)].outline;
        for (int64_t offset = 0; offset < LENGTH; offset++) {
            struct stretch stretch = lineage_find(remote, outline, offset);
            bool is_there = false;
            TREE_EACH(&remote->segments, struct remote_segment, segment) {
                struct log_outline its = {.epochs = segment->epochs,
                                          .epoch_count = (size_t)segment->epoch_count};
                bool has_it = offset <= segment->end_offset &&
                              epoch_at(its.epochs, its.epoch_count, offset) ==
                                  epoch_at(outline->epochs, outline->epoch_count, offset);
                is_there |= has_it;
                for (int64_t at = offset; segment == stretch.segment && at < stretch.end_offset;
                     at++)
                    EXPECT_INT(epoch_at(its.epochs, its.epoch_count, at),
                               epoch_at(outline->epochs, outline->epoch_count, at));
            }
            EXPECT(is_there == (stretch.segment != NULL));
        }
    }
}
