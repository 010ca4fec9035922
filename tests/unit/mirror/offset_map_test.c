#include "fixture.h"

#include <inttypes.h>

enum { MAX_LAG = 100 };

struct mirror {
    klamm_arena *arena;
    struct mirror_trail trail;
    struct mirror_map map;
    size_t sync_count;
};

static void add_sync(struct mirror *mirror, struct mirror_sync sync) {
    mirror_map_add(&mirror->map, sync, mirror->arena);
    mirror->sync_count++;
}

static void copy(struct mirror *mirror, int64_t upstream, int64_t downstream, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        struct mirror_sync syncs[2];
        size_t sync_count =
            mirror_trail_add(&mirror->trail, upstream + i, downstream + i, MAX_LAG, syncs);
        for (size_t j = 0; j < sync_count; j++)
            add_sync(mirror, syncs[j]);
    }
}

static void flush(struct mirror *mirror) {
    struct mirror_sync sync;
    if (mirror_trail_flush(&mirror->trail, &sync))
        add_sync(mirror, sync);
}

static int64_t translate(const struct mirror *mirror, int64_t upstream) {
    return mirror_map_translate(&mirror->map, upstream, NULL);
}

TEST(offset_map, every_offset_in_an_unbroken_run_is_exact) {
    struct mirror mirror = {test_arena(t)};
    EXPECT_INT(translate(&mirror, 0), MIRROR_UNTRANSLATED);
    copy(&mirror, 5000, 0, 1000);
    flush(&mirror);
    EXPECT_INT(mirror.map.count, 1);
    EXPECT_INT(translate(&mirror, 4999), MIRROR_UNTRANSLATED);
    for (int64_t i = 0; i <= 1000; i++)
        EXPECT_INT(translate(&mirror, 5000 + i), i);
    EXPECT_INT(translate(&mirror, 9000), 1000);
}

TEST(offset_map, syncs_come_at_the_start_after_the_lag_and_at_a_flush) {
    struct mirror mirror = {test_arena(t)};
    copy(&mirror, 0, 0, 1 + MAX_LAG);
    EXPECT_INT(mirror.sync_count, 1);
    copy(&mirror, 1 + MAX_LAG, 1 + MAX_LAG, 2);
    EXPECT_INT(mirror.sync_count, 2);
    EXPECT_INT(translate(&mirror, 3 + MAX_LAG), 2 + MAX_LAG);
    flush(&mirror);
    flush(&mirror);
    EXPECT_INT(mirror.sync_count, 3);
    EXPECT_INT(translate(&mirror, 3 + MAX_LAG), 3 + MAX_LAG);
}

TEST(offset_map, a_group_at_a_transactions_marker_goes_on_from_the_next_record) {
    struct mirror mirror = {test_arena(t)};
    copy(&mirror, 0, 0, 3);
    copy(&mirror, 8, 3, 3);
    flush(&mirror);
    const int64_t expected[] = {0, 1, 2, 3, 3, 3, 3, 3, 3, 4, 5, 6, 6};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        EXPECT_INT(translate(&mirror, (int64_t)i), expected[i]);
}

TEST(offset_map, nothing_is_inferred_between_kafkas_syncs) {
    struct mirror mirror = {test_arena(t)};
    add_sync(&mirror, (struct mirror_sync){100, 10});
    add_sync(&mirror, (struct mirror_sync){200, 110});
    EXPECT_INT(translate(&mirror, 100), 10);
    EXPECT_INT(translate(&mirror, 199), 11);
    EXPECT_INT(translate(&mirror, 200), 110);
    EXPECT_INT(translate(&mirror, 201), 111);
}

TEST(offset_map, records_that_are_copied_again_are_found_in_their_last_place) {
    struct mirror mirror = {test_arena(t)};
    copy(&mirror, 0, 0, 10);
    flush(&mirror);
    mirror.trail = (struct mirror_trail){0};
    copy(&mirror, 6, 10, 5);
    flush(&mirror);
    EXPECT_INT(translate(&mirror, 5), 5);
    EXPECT_INT(translate(&mirror, 6), 10);
    EXPECT_INT(translate(&mirror, 11), 15);
}

TEST(offset_map, a_sparse_log_costs_few_syncs_and_is_mapped_most_closely_at_its_end) {
    enum { COUNT = 100000 };
    struct mirror mirror = {test_arena(t)};
    for (int64_t i = 0; i < COUNT; i++)
        copy(&mirror, 2 * i, i, 1);
    flush(&mirror);
    EXPECT(mirror.sync_count <= COUNT / MAX_LAG + MIRROR_MAX_RUN_ENDS + 2);
    EXPECT_INT(mirror.map.count, MIRROR_MAX_RUNS);
    for (int64_t lag = 0; lag <= COUNT; lag += 37) {
        int64_t repeated = COUNT - lag - translate(&mirror, 2 * (COUNT - lag));
        EXPECT(repeated >= 0 && repeated <= MAX_LAG + lag / 4);
    }
}

TEST(offset_map, an_earlier_checkpoint_stands_in_for_syncs_that_are_gone) {
    struct mirror mirror = {test_arena(t)};
    add_sync(&mirror, (struct mirror_sync){900, 800});
    struct mirror_checkpoint earlier = {500, 400};
    EXPECT_INT(mirror_map_translate(&mirror.map, 600, &earlier), 400);
    EXPECT_INT(mirror_map_translate(&mirror.map, 499, &earlier), MIRROR_UNTRANSLATED);
    EXPECT_INT(mirror_map_translate(&mirror.map, 900, &earlier), 800);
}

TEST(offset_map, nothing_from_before_the_target_was_made_again_is_believed) {
    struct mirror mirror = {test_arena(t)};
    add_sync(&mirror, (struct mirror_sync){10, 10});
    add_sync(&mirror, (struct mirror_sync){999, 999});
    add_sync(&mirror, (struct mirror_sync){1050, 50}); /* Kafka may leave out the first. */
    struct mirror_checkpoint earlier = {900, 900};
    EXPECT_INT(mirror_map_translate(&mirror.map, 950, &earlier), MIRROR_UNTRANSLATED);
    EXPECT_INT(mirror_map_translate(&mirror.map, 1060, &earlier), 51);
}

TEST(offset_map, a_new_target_voids_the_runs_unless_a_sync_has_already) {
    struct mirror mirror = {test_arena(t)};
    add_sync(&mirror, (struct mirror_sync){9, 9, 9});
    mirror_map_note_target(&mirror.map, false);
    add_sync(&mirror, (struct mirror_sync){14, 4, 4});
    mirror_map_note_target(&mirror.map, true);
    EXPECT_INT(translate(&mirror, 12), 2);
    mirror_map_note_target(&mirror.map, true);
    EXPECT_INT(translate(&mirror, 12), MIRROR_UNTRANSLATED);
}

/* A mirror's life: gaps on the source, other writers on the target, crashes and lost syncs. */

enum { SOURCE_END = 600, MAX_TARGET = 20000, ANOTHER_WRITER = -1 };

struct world {
    struct mirror mirror;
    bool holds_record[SOURCE_END];
    int64_t target[MAX_TARGET], target_end, position, stored_position;
};

static void deliver_next(struct world *world, struct rng *rng, bool has_kafkas_syncs) {
    int64_t upstream = world->position++;
    if (!world->holds_record[upstream])
        return;
    struct mirror_sync syncs[2];
    size_t count = mirror_trail_add(&world->mirror.trail, upstream, world->target_end, 5, syncs);
    world->target[world->target_end++] = upstream;
    for (size_t i = 0; i < count; i++) {
        if (has_kafkas_syncs)
            syncs[i].run_length = 0;
        if (rng_below(rng, 10) > 0)
            add_sync(&world->mirror, syncs[i]);
    }
}

/* What is yet to be copied, or copied again, will come after all that is there. */
static void expect_none_skipped(const struct world *world, int64_t upstream, int64_t downstream) {
    bool is_ahead[SOURCE_END] = {0};
    EXPECT(downstream <= world->target_end);
    for (int64_t i = MAX(downstream, 0); i < world->target_end; i++) {
        if (world->target[i] != ANOTHER_WRITER)
            is_ahead[world->target[i]] = true;
    }
    for (int64_t i = upstream; i < world->position; i++) {
        if (world->holds_record[i] && !is_ahead[i])
            FAIL_TEST("%" PRId64 " became %" PRId64 ", which skips %" PRId64, upstream, downstream,
                      i);
    }
}

static void live(struct world *world, struct rng *rng) {
    uint64_t gap_odds = 2 + rng_below(rng, 30);
    bool has_kafkas_syncs = rng_below(rng, 4) == 0;
    for (size_t i = 0; i < SOURCE_END; i++)
        world->holds_record[i] = i == SOURCE_END - 1 || rng_below(rng, gap_odds) > 0;
    struct mirror_checkpoint checkpoint = {0, MIRROR_UNTRANSLATED};
    while (world->position < SOURCE_END) {
        EXPECT(world->target_end < MAX_TARGET);
        uint64_t event = rng_below(rng, 200);
        if (event < 6) {
            world->target[world->target_end++] = ANOTHER_WRITER;
        } else if (event < 10) {
            world->stored_position = world->position;
            flush(&world->mirror);
        } else if (event < 11) {
            world->position = world->stored_position;
            world->mirror.trail = (struct mirror_trail){0};
        } else if (event < 12 && world->mirror.map.count > 0) { /* The syncs are compacted. */
            world->mirror.map.runs[0] = world->mirror.map.runs[world->mirror.map.count - 1];
            world->mirror.map.count = 1;
        } else if (event < 30) {
            int64_t upstream = (int64_t)rng_below(rng, (uint64_t)world->position + 5);
            checkpoint = (struct mirror_checkpoint){
                upstream, mirror_map_translate(&world->mirror.map, upstream, &checkpoint)};
            expect_none_skipped(world, upstream, checkpoint.downstream);
        } else {
            deliver_next(world, rng, has_kafkas_syncs);
        }
    }
}

TEST(offset_map, no_translation_skips_a_record_and_the_end_is_exact) {
    struct world *world = ARENA_ARRAY(t->arena, struct world, 1);
    klamm_arena *arena = test_arena(t);
    for (int i = 0; i < 200; i++) {
        memset(world, 0, sizeof(*world));
        world->mirror.arena = arena;
        live(world, t->rng);
        add_sync(&world->mirror, world->mirror.trail.last);
        EXPECT_INT(translate(&world->mirror, SOURCE_END), world->target_end);
    }
}
