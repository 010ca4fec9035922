#include "machines.h"
#include "sim.h"
#include "support/test.h"

enum { SEED_COUNT = 100, MAX_SEEDS_TO_CATCH = 500 };

static struct sim_result run(uint64_t seed, const struct machines *machines) {
    return sim_run(&(struct sim_options){seed, machines, .counters = &(struct sim_counters){0}});
}

TEST(sim, nothing_acknowledged_is_lost_and_the_cluster_recovers) {
    struct sim_counters counters = {0};
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        struct sim_result result = sim_run(&(struct sim_options){seed, .counters = &counters});
        if (result.violation[0])
            FAIL_TEST("%s; see `simulate --trace %d`", result.violation, (int)seed);
    }
#define X(name) EXPECT(counters.name > 0);
    SIM_COUNTERS(X)
#undef X
}

TEST(sim, a_seed_decides_the_whole_run) {
    EXPECT(run(7, NULL).fingerprint == run(7, NULL).fingerprint);
    EXPECT(run(7, NULL).fingerprint != run(8, NULL).fingerprint);
}

/* With that complaint, on a seed that is clean without the bug. */
static void expect_caught(const char *bug, const char *complaint) {
    const struct machines *machines = planted_bug_find(bug);
    EXPECT(machines);
    for (uint64_t seed = 1; seed <= MAX_SEEDS_TO_CATCH; seed++) {
        if (strstr(run(seed, machines).violation, complaint)) {
            EXPECT_TEXT(run(seed, NULL).violation, "");
            return;
        }
    }
    FAIL_TEST("no seed up to %d says '%s'", MAX_SEEDS_TO_CATCH, complaint);
}

TEST(sim, catches_a_follower_that_truncates_to_its_high_watermark) {
    expect_caught("truncate-to-watermark", "is in sync but lacks committed offset");
}

TEST(sim, catches_a_watermark_that_advances_below_the_minimum) {
    expect_caught("advance-below-minimum", "is eligible but lacks committed offset");
}

TEST(sim, catches_a_leader_that_overlooks_a_diverging_follower) {
    expect_caught("overlook-divergence", "replicas disagree");
}

TEST(sim, catches_a_watermark_that_does_not_wait_for_a_proposed_member) {
    expect_caught("ignore-pending-members", "is in sync but lacks committed offset");
}

TEST(sim, catches_a_write_that_is_acknowledged_after_its_epoch) {
    expect_caught("acknowledge-across-epochs", "is lost");
}

TEST(sim, catches_a_controller_that_trusts_an_unclean_restart) {
    expect_caught("trust-every-restart", "lacks committed offset");
}

TEST(sim, catches_a_controller_that_skips_the_broker_epoch_check) {
    expect_caught("skip-broker-epochs", "is in sync but lacks committed offset");
}

TEST(sim, catches_a_controller_that_skips_the_partition_epoch_check) {
    expect_caught("skip-partition-epoch", "is in sync but lacks committed offset");
}

TEST(sim, catches_a_proposal_that_never_ends) { expect_caught("refuse-silently", "no progress"); }
