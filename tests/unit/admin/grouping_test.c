#include "support/test.h"

#include <klamm/connector.h>

/* Such as "ab cd e", with a dash for an empty group. */
static const char *describe(struct test *t, klamm_error *error, klamm_element_group **groups,
                            size_t count) {
    EXPECT_TEXT(klamm_error_message(error), "");
    const char *text = "";
    for (size_t i = 0; i < count; i++) {
        const klamm_element_group *group = &(*groups)[i];
        text = arena_printf(t->arena, "%s%s%.*s", text, i > 0 ? " " : "", (int)MAX(group->count, 1),
                            group->count > 0 ? (const char *)group->elements : "-");
    }
    klamm_element_groups_free(*groups);
    return text;
}

static const char *contiguous(struct test *t, const char *letters, size_t count) {
    klamm_element_group *groups;
    return describe(
        t, klamm_elements_group_contiguous(letters, strlen(letters), 1, (int64_t)count, &groups),
        &groups, count);
}

static const char *round_robin(struct test *t, const char *letters, size_t count) {
    klamm_element_group *groups;
    return describe(
        t, klamm_elements_group_round_robin(letters, strlen(letters), 1, (int64_t)count, &groups),
        &groups, count);
}

static const char *weighted(struct test *t, const char *letters, const uint64_t *weights,
                            size_t count) {
    klamm_element_group *groups;
    return describe(t,
                    klamm_elements_group_weighted(letters, strlen(letters), 1, weights,
                                                  (int64_t)count, &groups),
                    &groups, count);
}

TEST(grouping, contiguous_puts_the_longer_runs_first) {
    EXPECT_TEXT(contiguous(t, "abcde", 1), "abcde");
    EXPECT_TEXT(contiguous(t, "abcde", 2), "abc de");
    EXPECT_TEXT(contiguous(t, "abcde", 3), "ab cd e");
    EXPECT_TEXT(contiguous(t, "abcde", 7), "a b c d e - -");
    EXPECT_TEXT(contiguous(t, "", 2), "- -");
}

TEST(grouping, round_robin_deals_in_turn) {
    EXPECT_TEXT(round_robin(t, "abcde", 1), "abcde");
    EXPECT_TEXT(round_robin(t, "abcde", 2), "ace bd");
    EXPECT_TEXT(round_robin(t, "abcde", 3), "ad be c");
    EXPECT_TEXT(round_robin(t, "abcde", 7), "a b c d e - -");
    EXPECT_TEXT(round_robin(t, "", 2), "- -");
}

TEST(grouping, weighted_gives_the_heaviest_to_the_lightest_group) {
    EXPECT_TEXT(weighted(t, "abcde", (uint64_t[]){1, 2, 9, 4, 3}, 2), "ac bde");
    EXPECT_TEXT(weighted(t, "abcde", (uint64_t[]){0, 0, 0, 0, 0}, 3), "ad be c");
    EXPECT_TEXT(weighted(t, "ab", (uint64_t[]){1, 2}, 3), "b a -");
    const uint64_t most = UINT64_MAX;
    EXPECT_TEXT(weighted(t, "abcd", (uint64_t[]){most, most, most, most}, 2), "ac bd");
}

TEST(grouping, weighted_groups_differ_by_no_more_than_one_element) {
    for (int round = 0; round < 200; round++) {
        uint64_t weights[50], total = 0, heaviest = 0;
        size_t count = rng_below(t->rng, COUNT_OF(weights)), group_count = 1 + rng_below(t->rng, 8);
        for (size_t i = 0; i < count; i++) {
            total += weights[i] = rng_below(t->rng, 1u << rng_below(t->rng, 20));
            heaviest = MAX(heaviest, weights[i]);
        }
        klamm_element_group *groups;
        EXPECT(!klamm_elements_group_weighted(weights, count, sizeof(*weights), weights,
                                              (int64_t)group_count, &groups));
        uint64_t least = UINT64_MAX, most = 0;
        for (size_t i = 0; i < group_count; i++) {
            uint64_t sum = 0;
            for (size_t j = 0; j < groups[i].count; j++)
                sum += ((const uint64_t *)groups[i].elements)[j];
            least = MIN(least, sum);
            most = MAX(most, sum);
            total -= sum;
        }
        EXPECT(total == 0 && most - least <= heaviest);
        klamm_element_groups_free(groups);
    }
}

static void expect_refused(klamm_error *error) {
    EXPECT_INT(klamm_error_code(error), INVALID_REQUEST);
    klamm_error_free(error);
}

TEST(grouping, too_few_or_too_many_groups_are_an_error) {
    const int64_t counts[] = {0, -1, INT64_MIN, KLAMM_MAX_GROUPS + 1};
    klamm_element_group *groups;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        expect_refused(klamm_elements_group_contiguous("a", 1, 1, counts[i], &groups));
        expect_refused(klamm_elements_group_round_robin("a", 1, 1, counts[i], &groups));
        expect_refused(
            klamm_elements_group_weighted("a", 1, 1, (uint64_t[]){1}, counts[i], &groups));
        EXPECT(!groups);
    }
    expect_refused(klamm_elements_group_round_robin(NULL, 1, 1, 1, &groups));
    expect_refused(klamm_elements_group_weighted("a", 1, 1, NULL, 1, &groups));
}
