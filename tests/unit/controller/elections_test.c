#include "controller/elections.h"

#include "controller/restore.h"
#include "controller/topics.h"
#include "fixture.h"
#include "metadata/replay.h"

static bool elect(struct fixture *f, const char *name, enum election election) {
    return settle(f, controller_elect_leader(&f->controller, topic_named(f, name),
                                             partition_of(f, name), election, &f->step, f->t->err));
}

TEST(elections, the_preferred_replica_is_elected_once_it_is_in_sync) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2)));
    EXPECT_ERROR(elect(f, "a", ELECT_PREFERRED), ELECTION_NOT_NEEDED, "already leads");
    start_broker(f, 1, AFTER_CLEAN_SHUTDOWN);
    EXPECT_ERROR(elect(f, "a", ELECT_PREFERRED), PREFERRED_LEADER_NOT_AVAILABLE, "not in sync");
    set_isr(f, "a", IDS(2, 1));
    EXPECT_OK(elect(f, "a", ELECT_PREFERRED));
    EXPECT_STATE("a", "leader 1 in epoch 2, isr 2 1");
}

static void lead_away_from_preferred(struct fixture *f) {
    EXPECT(create(f, "a", IDS(1, 2)));
    start_broker(f, 1, AFTER_CLEAN_SHUTDOWN);
    set_isr(f, "a", IDS(2, 1));
}

TEST(elections, leadership_goes_back_by_itself_at_each_interval_unless_that_is_off) {
    struct fixture *f = PLAIN_CLUSTER();
    lead_away_from_preferred(f);
    advance_ms(f, 5 * MINUTE_MS - 1);
    EXPECT_INT(partition_of(f, "a")->leader, 2);
    advance_ms(f, 1);
    EXPECT_INT(partition_of(f, "a")->leader, 1);

    f = CLUSTER("auto.leader.rebalance.enable=false");
    lead_away_from_preferred(f);
    advance_ms(f, HOUR_MS);
    EXPECT_INT(partition_of(f, "a")->leader, 2);
}

static int count_led_by(struct fixture *f, int32_t id) {
    int count = 0;
    TREE_EACH(&topic_named(f, "a")->partitions, struct partition_state, partition) {
        count += partition->leader == id;
    }
    return count;
}

TEST(elections, many_leaderships_go_back_a_thousand_at_a_time) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2)));
    struct placement placement = placement_new(t->arena, 2499, 2);
    for (int32_t i = 0; i < 2 * placement.partition_count; i++)
        placement.brokers[i] = 1 + i % 2;
    EXPECT_OK(settle(
        f, controller_create_partitions(&f->controller, "a", 2500, &placement, &f->step, t->err)));
    start_broker(f, 1, AFTER_CLEAN_SHUTDOWN);
    struct alter_isr_request_partition *rejoin = proposal(f, "a", IDS(2, 1));
    for (; rejoin->partition_index < 2500; rejoin->partition_index++)
        EXPECT_OK(send_proposal(f, 2, rejoin));
    advance_ms(f, 5 * MINUTE_MS);
    EXPECT_INT(count_led_by(f, 1), 1000);
    advance_ms(f, 100);
    advance_ms(f, 100);
    EXPECT_INT(count_led_by(f, 1), 2500);
}

/* Broker 1 has all the records and is dead; broker 2 is behind. */
static struct fixture *without_a_clean_choice(struct fixture *f) {
    EXPECT(create(f, "a", IDS(1, 2)));
    set_isr(f, "a", IDS(1));
    kill_broker(f, 1);
    return f;
}

TEST(elections, an_unclean_one_is_held_only_on_request) {
    struct fixture *f = without_a_clean_choice(PLAIN_CLUSTER());
    advance_ms(f, HOUR_MS);
    EXPECT_STATE("a", "leader -1 in epoch 1, elr 1, last 1");
    kill_broker(f, 2);
    EXPECT_ERROR(elect(f, "a", ELECT_UNCLEAN), ELIGIBLE_LEADERS_NOT_AVAILABLE, "every replica");
    start_broker(f, 2, AFTER_CRASH);
    EXPECT_OK(elect(f, "a", ELECT_UNCLEAN));
    EXPECT_STATE("a", "leader 2 in epoch 2, isr 2");
    EXPECT_CONTAINS(test_logged(t), "WARN a-0: broker 2 leads by an unclean election, on request");
    EXPECT_ERROR(elect(f, "a", ELECT_UNCLEAN), ELECTION_NOT_NEEDED, "broker 2 already leads");
}

TEST(elections, after_an_unclean_one_nobody_else_is_eligible) {
    struct fixture *f = CLUSTER("min.insync.replicas=2");
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    set_isr(f, "a", IDS(1, 2));
    shut_down(f, 2);
    shut_down(f, 1);
    EXPECT_OK(elect(f, "a", ELECT_UNCLEAN));
    EXPECT_STATE("a", "leader 3 in epoch 2, isr 3");
}

TEST(elections, a_setting_at_any_level_allows_unclean_ones_at_once) {
    struct fixture *f = without_a_clean_choice(CLUSTER("unclean.leader.election.enable=true"));
    EXPECT_STATE("a", "leader 2 in epoch 1, isr 2");

    f = without_a_clean_choice(PLAIN_CLUSTER());
    EXPECT_OK(set(f, CONFIG_RESOURCE_TOPIC, "a", "unclean.leader.election.enable", "true"));
    EXPECT_STATE("a", "leader 2 in epoch 2, isr 2");

    f = without_a_clean_choice(PLAIN_CLUSTER());
    EXPECT_OK(set(f, CONFIG_RESOURCE_BROKER, "", "unclean.leader.election.enable", "true"));
    EXPECT_STATE("a", "leader 2 in epoch 2, isr 2");
}

TEST(elections, merely_validating_that_setting_holds_and_announces_none) {
    struct fixture *f = without_a_clean_choice(PLAIN_CLUSTER());
    struct setting_change change = {CONFIG_SET, "unclean.leader.election.enable", "true"};
    struct settings_request request = {CONFIG_RESOURCE_TOPIC, "a", false, &change, 1,
                                       .validates_only = true};
    EXPECT_OK(controller_alter_settings(&f->controller, &request, &f->step, t->err));
    EXPECT_INT(f->records.size, 0);
    EXPECT(!strstr(test_logged(t), "unclean election"));
}

static void restore(struct fixture *f, const struct image *backup) {
    struct test *t = f->t;
    struct buffer snapshot = {0};
    struct image image = {0};
    image.sequence = restore_write_snapshot(backup, f->step.wall_ms, &snapshot);
    EXPECT_OK(image_replay(&image, buffer_bytes(&snapshot), t->err));
    fail_over_to(f, &image);
    image_free(&image);
    buffer_free(&snapshot);
}

static struct fixture *restored_cluster(struct test *t) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    restore(f, &f->controller.image);
    return f;
}

TEST(restore, nothing_that_the_lost_cluster_handed_out_is_used_again) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)) &&
              set(f, CONFIG_RESOURCE_TOPIC, "a", "retention.ms", "7"));
    struct image backup = image_copy(&f->controller.image);
    for (int round = 0; round < 2; round++) {
        start_broker(f, 1, AFTER_CRASH);
        int64_t producer_id = controller_allocate_producer_ids(&f->controller, &f->step);
        settle(f, true);
        int64_t epoch = epoch_of(f, 1), sequence = f->controller.image.sequence;
        f->step.wall_ms += MINUTE_MS;
        restore(f, &backup);
        const struct image *image = &f->controller.image;
        EXPECT(image->sequence > sequence);
        EXPECT(image->next_producer_id > producer_id + PRODUCER_ID_BLOCK_SIZE);
        EXPECT_INT(image->restored_at_ms, f->step.wall_ms);
        EXPECT_ERROR(heartbeat(f, 1, epoch), STALE_BROKER_EPOCH, "broker 1 has epoch");
        EXPECT(!image_broker_is_active(image, 2));
        EXPECT_STATE("a", "leader -1 in epoch 1000000, awaits log ends");
        EXPECT_TEXT(properties_get(&topic_named(f, "a")->settings, "retention.ms"), "7");
    }
    image_free(&backup);
}

TEST(restore, the_latest_epoch_beats_the_longest_log_once_all_have_reported) {
    struct fixture *f = restored_cluster(t);
    for (int32_t id = 1; id <= 3; id++)
        start_broker(f, id, AFTER_CRASH);
    report_log_end(f, "a", 1, 4, 900);
    report_log_end(f, "a", 2, 5, 800);
    fail_over_to(f, &f->controller.image);
    EXPECT_STATE("a", "leader -1 in epoch 1000000, awaits log ends");
    report_log_end(f, "a", 3, 5, 700);
    EXPECT_STATE("a", "leader 2 in epoch 1000001, isr 2");
}

TEST(restore, a_crash_voids_a_report_and_the_best_replica_is_waited_for) {
    struct fixture *f = restored_cluster(t);
    for (int32_t id = 1; id <= 3; id++)
        start_broker(f, id, AFTER_CRASH);
    report_log_end(f, "a", 1, 5, 900);
    start_broker(f, 1, AFTER_CRASH);
    report_log_end(f, "a", 2, 5, 800);
    report_log_end(f, "a", 3, 5, 700);
    shut_down(f, 2);
    report_log_end(f, "a", 1, 5, 600);
    EXPECT_STATE("a", "leader -1 in epoch 1000000, awaits log ends");
    start_broker(f, 2, AFTER_CLEAN_SHUTDOWN);
    EXPECT_STATE("a", "leader 2 in epoch 1000001, isr 2");
}

TEST(restore, an_operator_may_settle_for_the_best_that_has_reported) {
    struct fixture *f = restored_cluster(t);
    EXPECT_OK(set(f, CONFIG_RESOURCE_TOPIC, "a", "unclean.leader.election.enable", "true"));
    start_broker(f, 1, AFTER_CRASH);
    start_broker(f, 2, AFTER_CRASH);
    report_log_end(f, "a", 1, 5, 10);
    report_log_end(f, "a", 2, 1000007, 20); /* From an earlier restore of the same backup. */
    EXPECT_STATE("a", "leader -1 in epoch 1000000, awaits log ends");
    EXPECT_OK(elect(f, "a", ELECT_UNCLEAN));
    EXPECT_STATE("a", "leader 2 in epoch 1000008, isr 2");
}
