#include "connect/herder/balance.h"

#include "support/test.h"

enum { MOST_WORKERS = 100 };

static bool is_within_one(const int *counts, int32_t worker_count) {
    int least = INT32_MAX, most = 0;
    for (int32_t i = 0; i < worker_count; i++) {
        least = MIN(least, counts[i]);
        most = MAX(most, counts[i]);
    }
    return most - least <= 1;
}

static bool is_fair(const struct placed_unit *units, size_t count, int32_t worker_count) {
    int totals[MOST_WORKERS] = {0}, of_family[MOST_WORKERS] = {0};
    for (size_t i = 0; i < count; i++) {
        totals[units[i].worker]++;
        of_family[units[i].worker]++;
        if (i + 1 < count && units[i + 1].family == units[i].family)
            continue;
        if (!is_within_one(of_family, worker_count))
            return false;
        memset(of_family, 0, sizeof(of_family));
    }
    return is_within_one(totals, worker_count);
}

static int count_moves(const struct placed_unit *units, size_t count) {
    int moves = 0;
    for (size_t i = 0; i < count; i++)
        moves += units[i].holder != NO_WORKER && units[i].holder != units[i].worker;
    return moves;
}

/* Tries every placement of the units from `next` on that could do better than `best`. */
static int fewest_moves(struct placed_unit *units, size_t count, int32_t worker_count, size_t next,
                        int best) {
    int moves = count_moves(units, next);
    if (moves >= best)
        return best;
    if (next == count)
        return is_fair(units, count, worker_count) ? moves : best;
    for (units[next].worker = 0; units[next].worker < worker_count; units[next].worker++)
        best = fewest_moves(units, count, worker_count, next + 1, best);
    return best;
}

static struct placed_unit *random_units(struct test *t, size_t count, int32_t holder_count,
                                        uint64_t family_size) {
    struct placed_unit *units = ARENA_ARRAY(t->arena, struct placed_unit, count);
    int32_t family = 0;
    for (size_t i = 0; i < count; i++) {
        family += rng_below(t->rng, family_size) == 0;
        bool is_new = rng_below(t->rng, 6) == 0;
        units[i] = (struct placed_unit){
            family, is_new ? NO_WORKER : (int32_t)rng_below(t->rng, (uint64_t)holder_count)};
    }
    return units;
}

TEST(balance, no_fair_placement_moves_fewer_units) {
    for (int round = 0; round < 1500; round++) {
        int32_t worker_count = 1 + (int32_t)rng_below(t->rng, 4);
        size_t count = rng_below(t->rng, 10);
        int32_t holder_count = MAX(worker_count - (int32_t)rng_below(t->rng, 2), 1);
        struct placed_unit *units = random_units(t, count, holder_count, 3);
        balance(units, count, worker_count);
        EXPECT(is_fair(units, count, worker_count));
        int moves = count_moves(units, count);
        EXPECT_INT(fewest_moves(units, count, worker_count, 0, moves), moves);
    }
}

/* Otherwise a group would never come to rest. */
TEST(balance, once_the_moving_units_are_let_go_no_others_move) {
    for (int round = 0; round < 100; round++) {
        int32_t worker_count = 2 + (int32_t)rng_below(t->rng, 20);
        size_t count = rng_below(t->rng, 400);
        struct placed_unit *units =
            random_units(t, count, worker_count - 1, 1 + rng_below(t->rng, 20));
        balance(units, count, worker_count);
        for (size_t i = 0; i < count; i++)
            units[i].holder = units[i].holder == units[i].worker ? units[i].holder : NO_WORKER;
        balance(units, count, worker_count);
        EXPECT(is_fair(units, count, worker_count));
        EXPECT_INT(count_moves(units, count), 0);
    }
}

/* KAFKA-17049: the totals are even, but each worker has all of one connector. */
TEST(balance, a_connector_that_is_bunched_on_one_worker_is_spread) {
    struct placed_unit units[9];
    for (int32_t i = 0; i < 9; i++)
        units[i] = (struct placed_unit){i / 3, i / 3};
    balance(units, 9, 3);
    EXPECT(is_fair(units, 9, 3));
    EXPECT_INT(count_moves(units, 9), 6);
}

TEST(balance, one_worker_shares_thousands_of_units_with_many) {
    struct placed_unit *units = random_units(t, 3000, 1, 3);
    balance(units, 3000, MOST_WORKERS);
    EXPECT(is_fair(units, 3000, MOST_WORKERS));
}
