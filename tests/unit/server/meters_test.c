#include "server/limits/meters.h"
#include "support/test.h"

static const struct broker_config config = {.quota_window_count = 3, .quota_window_seconds = 1};

TEST(meters, a_client_that_waits_as_told_gets_its_rate_and_one_burst) {
    struct gauge gauge = {0};
    int64_t now_ms = 5000, total = 0;
    for (; now_ms < 105000; total += 300)
        now_ms += gauge_charge(&gauge, 1000, 10, 300, now_ms);
    EXPECT_INT(total, 110100);
}

TEST(meters, no_more_than_a_burst_is_saved_up) {
    struct gauge gauge = {0};
    EXPECT_INT(gauge_charge(&gauge, 1000, 10, 10000, DAY_MS), 0);
    EXPECT_INT(gauge_charge(&gauge, 1000, 10, 500, DAY_MS), 500);
    EXPECT_INT(gauge_charge(&gauge, 1000, 10, 0, DAY_MS - 100), 500);
    EXPECT_INT(gauge_charge(&gauge, 1000, 10, 0, DAY_MS + 200), 300);
    EXPECT_INT(gauge_charge(&gauge, 1e-300, 10, 1e18, DAY_MS + 200), INT32_MAX);
}

static int32_t charge(struct meters *meters, enum quota_kind kind, const char *user,
                      const char *client_id, double amount) {
    return meters_charge(meters, &config, kind, &(struct allowance){1, {{user, client_id}}}, amount,
                         0);
}

TEST(meters, kinds_and_names_are_kept_apart) {
    struct meters *meters = meters_new();
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, "ab", NULL, 3), 1000);
    EXPECT_INT(charge(meters, QUOTA_FETCH, "ab", NULL, 0), 0);
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, "ab", "", 0), 0);
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, "a", "b", 0), 0);
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, NULL, "ab", 0), 0);
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, "ab", NULL, 0), 1000);
    meters_free(meters);
}

TEST(meters, past_the_limit_the_one_used_longest_ago_is_forgotten) {
    struct meters *meters = meters_new();
    for (int i = 0; i <= MAX_METERS; i++)
        charge(meters, QUOTA_PRODUCE, NULL, arena_printf(t->arena, "%d", i), 3);
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, NULL, "1", 0), 1000);
    EXPECT_INT(charge(meters, QUOTA_PRODUCE, NULL, "0", 0), 0);
    meters_free(meters);
}
