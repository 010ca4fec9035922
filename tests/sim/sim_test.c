#include "machines.h"
#include "sim.h"
#include "support/test.h"

enum { SEED_COUNT = 100, TXN_SEED_COUNT = 40, MAX_SEEDS_TO_CATCH = 500 };

static struct sim_result run(uint64_t seed, const struct machines *machines,
                             bool has_transactions) {
    return sim_run(&(struct sim_options){seed, machines, .counters = &(struct sim_counters){0},
                                         .has_transactions = has_transactions});
}

static struct sim_counters expect_clean(uint64_t seed_count, bool has_transactions) {
    struct sim_counters counters = {0};
    for (uint64_t seed = 1; seed <= seed_count; seed++) {
        struct sim_result result = sim_run(&(struct sim_options){
            seed, .counters = &counters, .has_transactions = has_transactions});
        if (result.violation[0])
            FAIL_TEST("%s; see `simulate%s --trace %d`", result.violation,
                      has_transactions ? " --transactions" : "", (int)seed);
    }
    return counters;
}

TEST(sim, nothing_acknowledged_is_lost_and_the_cluster_recovers) {
    struct sim_counters counters = expect_clean(SEED_COUNT, false);
#define X(name) EXPECT(counters.name > 0);
    SIM_COUNTERS(X)
#undef X
}

TEST(sim, transactions_are_whole_and_end_as_their_producers_were_told) {
    struct sim_counters counters = expect_clean(TXN_SEED_COUNT, true);
#define X(name) EXPECT(counters.name > 0);
    SIM_TXN_COUNTERS(X)
#undef X
}

TEST(sim, a_seed_decides_the_whole_run) {
    EXPECT(run(7, NULL, true).fingerprint == run(7, NULL, true).fingerprint);
    EXPECT(run(7, NULL, true).fingerprint != run(8, NULL, true).fingerprint);
}

/* With that complaint, on a seed that is clean without the bug. */
static void expect_caught_in(const char *bug, bool has_transactions, const char *complaint) {
    const struct machines *machines = planted_bug_find(bug);
    EXPECT(machines);
    for (uint64_t seed = 1; seed <= MAX_SEEDS_TO_CATCH; seed++) {
        if (strstr(run(seed, machines, has_transactions).violation, complaint)) {
            EXPECT_TEXT(run(seed, NULL, has_transactions).violation, "");
            return;
        }
    }
    FAIL_TEST("none of %d seeds says '%s'", MAX_SEEDS_TO_CATCH, complaint);
}

static void expect_caught(const char *bug, const char *complaint) {
    expect_caught_in(bug, false, complaint);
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

TEST(sim, catches_a_delayed_end_txn_that_ends_the_wrong_transaction) {
    expect_caught_in("end-whatever-is-open", true, "has ended a later one");
}

TEST(sim, catches_a_lost_commit) {
    expect_caught_in("confirm-either-outcome", true, "lost commit");
}

TEST(sim, catches_an_aborted_read) { expect_caught_in("commit-everything", true, "aborted read"); }

TEST(sim, catches_a_torn_transaction) { expect_caught_in("skip-a-marker", true, "is torn"); }

TEST(sim, catches_a_write_that_joins_a_later_transaction) {
    expect_caught_in("vouch-for-the-fenced", true, "aborted read");
}

TEST(sim, catches_a_late_marker_that_ends_the_next_transaction) {
    expect_caught_in("take-late-markers", true, "is torn");
}
