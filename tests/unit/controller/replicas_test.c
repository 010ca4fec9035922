#include "controller/replicas.h"

#include "fixture.h"

static struct fixture *three_replicas(struct test *t) {
    struct fixture *f = CLUSTER("min.insync.replicas=2");
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    return f;
}

TEST(isr, the_leader_shrinks_and_grows_it_within_one_leader_epoch) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1, 3));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1 3");
    set_isr(f, "a", IDS(1, 2, 3));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1 2 3");
    EXPECT_INT(partition_of(f, "a")->partition_epoch, 2);
}

TEST(isr, a_proposal_that_has_been_overtaken_changes_nothing) {
    struct fixture *f = three_replicas(t);
    struct alter_isr_request_partition *stale = proposal(f, "a", IDS(1));
    EXPECT_ERROR(send_proposal(f, 2, stale), INVALID_REQUEST, "broker 2 is not the leader");
    set_isr(f, "a", IDS(1, 2));
    EXPECT_ERROR(send_proposal(f, 1, stale), INVALID_UPDATE_VERSION, "epoch is 1, not 0");
    kill_broker(f, 1);
    EXPECT_ERROR(send_proposal(f, 1, stale), FENCED_LEADER_EPOCH, "epoch is 1, not 0");
    stale->leader_epoch = 2;
    EXPECT_ERROR(send_proposal(f, 1, stale), NOT_CONTROLLER, "later controller");
    stale->partition_index = 1;
    EXPECT_ERROR(send_proposal(f, 1, stale), UNKNOWN_TOPIC_OR_PARTITION, "no partition 1");
    stale->topic_id = uuid_random(t->rng);
    EXPECT_ERROR(send_proposal(f, 1, stale), UNKNOWN_TOPIC_ID, "no topic");
    EXPECT_INT(partition_of(f, "a")->partition_epoch, 2);
}

TEST(isr, it_has_the_leader_and_only_replicas) {
    struct fixture *f = three_replicas(t);
    EXPECT_ERROR(send_proposal(f, 1, proposal(f, "a", IDS(2, 3))), INVALID_REQUEST, "the leader");
    EXPECT_ERROR(send_proposal(f, 1, proposal(f, "a", IDS(1, 4))), INVALID_REQUEST, "broker 4");
    EXPECT_ERROR(send_proposal(f, 1, proposal(f, "a", IDS(1, 1))), INVALID_REQUEST, "twice");
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1 2 3");
}

TEST(isr, a_replica_that_restarted_after_catching_up_is_ineligible) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1, 2));
    const struct alter_isr_request_partition *delayed = proposal(f, "a", IDS(1, 2, 3));
    start_broker(f, 3, AFTER_CRASH);
    EXPECT_ERROR(send_proposal(f, 1, delayed), INELIGIBLE_REPLICA, "broker 3 caught up in epoch");
}

TEST(isr, a_copy_of_a_refused_proposal_is_never_accepted) {
    struct fixture *f = three_replicas(t);
    kill_broker(f, 3);
    const struct alter_isr_request_partition *twice_sent = proposal(f, "a", IDS(1, 2, 3));
    EXPECT_ERROR(send_proposal(f, 1, twice_sent), INELIGIBLE_REPLICA, "broker 3 is fenced");
    EXPECT_OK(heartbeat(f, 3, epoch_of(f, 3)));
    EXPECT_ERROR(send_proposal(f, 1, twice_sent), INVALID_UPDATE_VERSION, "partition epoch");
}

TEST(elr, only_those_that_leave_below_the_minimum_are_eligible) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1, 2));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1 2");
    set_isr(f, "a", IDS(1));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1, elr 2");
    set_isr(f, "a", IDS(1, 3));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1 3");
}

TEST(elr, an_eligible_replica_takes_over_at_once_and_another_never) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1, 3));
    set_isr(f, "a", IDS(1));
    kill_broker(f, 1);
    EXPECT_STATE("a", "leader 3 in epoch 1, isr 3, elr 1");
    kill_broker(f, 3);
    EXPECT_STATE("a", "leader -1 in epoch 2, elr 1 3, last 3");
}

TEST(elr, the_last_replica_standing_does_not_lead_after_a_crash_while_another_is_eligible) {
    struct fixture *f = three_replicas(t);
    kill_broker(f, 3);
    shut_down(f, 2);
    start_broker(f, 1, AFTER_CRASH);
    start_broker(f, 3, AFTER_CRASH);
    EXPECT_STATE("a", "leader -1 in epoch 1, elr 2, last 1");
    start_broker(f, 2, AFTER_CLEAN_SHUTDOWN);
    EXPECT_STATE("a", "leader 2 in epoch 2, isr 2");
}

TEST(elr, a_marker_from_an_earlier_run_proves_nothing) {
    struct fixture *f = three_replicas(t);
    int64_t old_epoch = epoch_of(f, 2);
    start_broker(f, 2, AFTER_CLEAN_SHUTDOWN);
    set_isr(f, "a", IDS(1, 2));
    struct register_broker_request *request = registration(f, 2);
    request->previous_broker_epoch = old_epoch;
    EXPECT_OK(send_registration(f, request));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1");
}

TEST(elr, when_all_have_crashed_the_last_known_leader_leads) {
    struct fixture *f = three_replicas(t);
    for (int32_t id = 1; id <= 3; id++)
        kill_broker(f, id);
    start_broker(f, 1, AFTER_CRASH);
    start_broker(f, 2, AFTER_CRASH);
    EXPECT_STATE("a", "leader -1 in epoch 3, elr 3, last 3");
    start_broker(f, 3, AFTER_CRASH);
    EXPECT_STATE("a", "leader 3 in epoch 4, isr 3");
    EXPECT_CONTAINS(test_logged(t), "WARN a-0: broker 3 leads as the last known leader");
}

TEST(elr, a_last_leader_with_an_empty_disk_gives_way_to_the_longest_log) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    set_isr(f, "a", IDS(1));
    kill_broker(f, 1);
    start_broker(f, 1, WITH_EMPTY_DISK);
    report_log_end(f, "a", 1, -1, 0);
    report_log_end(f, "a", 2, 0, 70);
    EXPECT_STATE("a", "leader -1 in epoch 1, awaits log ends");
    report_log_end(f, "a", 3, 0, 80);
    EXPECT_STATE("a", "leader 3 in epoch 2, isr 3");
}

TEST(elr, a_last_leader_whose_replica_is_offline_is_waited_for) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    set_isr(f, "a", IDS(1));
    for (int restarts = 0; restarts < 2; restarts++) {
        report(f, "a", 1, REPLICA_OFFLINE);
        report_log_end(f, "a", 2, 0, 70);
        report_log_end(f, "a", 3, 0, 80);
        EXPECT_CONTAINS(describe(f, "a", false), "offline 1, awaits log ends");
        start_broker(f, 1, AFTER_CRASH);
    }
    report_log_end(f, "a", 1, 0, 90);
    EXPECT_STATE("a", "leader 1 in epoch 2, isr 1");
}

TEST(elr, the_minimum_is_capped_at_the_number_of_replicas) {
    struct fixture *f = CLUSTER("min.insync.replicas=3");
    EXPECT_OK(create(f, "a", IDS(1, 2)));
    set_isr(f, "a", IDS(1));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1, elr 2");
    kill_broker(f, 1);
    set_isr(f, "a", IDS(2));
    start_broker(f, 1, AFTER_CLEAN_SHUTDOWN);
    set_isr(f, "a", IDS(2, 1));
    EXPECT_STATE("a", "leader 2 in epoch 1, isr 2 1");
}

TEST(elr, a_new_minimum_clears_it_where_it_applies) {
    struct fixture *f = three_replicas(t);
    EXPECT_OK(create(f, "own", IDS(1, 2, 3)) && create(f, "leaderless", IDS(4, 5)));
    EXPECT_OK(set(f, CONFIG_RESOURCE_TOPIC, "own", "min.insync.replicas", "2"));
    set_isr(f, "a", IDS(1));
    set_isr(f, "own", IDS(1));
    shut_down(f, 4);
    shut_down(f, 5);
    EXPECT_OK(set(f, CONFIG_RESOURCE_BROKER, "", "min.insync.replicas", "3"));
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1");
    EXPECT_STATE("own", "leader 1 in epoch 0, isr 1, elr 2 3");
    EXPECT_STATE("leaderless", "leader -1 in epoch 2, elr 4 5, last 5");
    EXPECT_OK(set(f, CONFIG_RESOURCE_TOPIC, "own", "min.insync.replicas", "1"));
    EXPECT_STATE("own", "leader 1 in epoch 0, isr 1");
}

TEST(elr, the_first_controllers_minimum_becomes_the_clusters_and_stays) {
    struct fixture *f = three_replicas(t);
    const struct properties *settings = image_find_broker_settings(&f->controller.image, NO_BROKER);
    EXPECT_TEXT(properties_get(settings, "min.insync.replicas"), "2");
    EXPECT_ERROR(set(f, CONFIG_RESOURCE_BROKER, "", "min.insync.replicas", NULL), INVALID_CONFIG,
                 "can be changed but not removed");
    EXPECT_OK(set(f, CONFIG_RESOURCE_BROKER, "", "min.insync.replicas", "3"));
    fail_over_to(f, &f->controller.image);
    EXPECT_INT(f->controller.config->topic_defaults.min_insync_replicas, 3);
    EXPECT_CONTAINS(test_logged(t), "min.insync.replicas of 2 has no effect");
}

TEST(reports, an_offline_replica_stays_out_until_it_is_mended) {
    struct fixture *f = three_replicas(t);
    EXPECT_OK(create(f, "other", IDS(1, 2)));
    report(f, "a", 1, REPLICA_OFFLINE);
    size_t size = f->journal.size;
    report(f, "a", 1, REPLICA_OFFLINE);
    report(f, "a", 4, REPLICA_OFFLINE);
    report(f, "a", 2, REPLICA_MENDED);
    EXPECT_INT(f->journal.size, size);
    EXPECT_STATE("a", "leader 2 in epoch 1, isr 2 3, offline 1");
    EXPECT_STATE("other", "leader 1 in epoch 0, isr 1 2");
    EXPECT_ERROR(send_proposal(f, 2, proposal(f, "a", IDS(1, 2, 3))), INELIGIBLE_REPLICA,
                 "offline");
    report(f, "a", 1, REPLICA_MENDED);
    set_isr(f, "a", IDS(1, 2, 3));
    EXPECT_STATE("a", "leader 2 in epoch 2, isr 1 2 3");
}

TEST(reports, a_lone_replica_that_was_offline_leads_again_after_a_restart) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1)));
    report(f, "a", 1, REPLICA_OFFLINE);
    EXPECT_STATE("a", "leader -1 in epoch 1, last 1, offline 1");
    start_broker(f, 1, AFTER_CRASH);
    EXPECT_STATE("a", "leader 1 in epoch 2, isr 1");
}

TEST(reports, a_damaged_replica_goes_offline_only_if_another_is_in_sync) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1));
    report(f, "a", 1, REPLICA_DAMAGED);
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1, elr 2 3");
    set_isr(f, "a", IDS(1, 2));
    report(f, "a", 1, REPLICA_DAMAGED);
    EXPECT_STATE("a", "leader 2 in epoch 1, isr 2, offline 1");
}

TEST(reports, a_replica_that_cannot_write_steps_aside_unless_it_is_the_last) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    report(f, "a", 2, REPLICA_UNWRITABLE);
    EXPECT_STATE("a", "leader 1 in epoch 0, isr 1 3");
    report(f, "a", 1, REPLICA_UNWRITABLE);
    report(f, "a", 3, REPLICA_UNWRITABLE);
    EXPECT_STATE("a", "leader 3 in epoch 1, isr 3");
    set_isr(f, "a", IDS(3, 1));
}

TEST(reports, nonsense_is_refused) {
    struct fixture *f = three_replicas(t);
    struct report_replicas_request_replica what = {topic_named(f, "a")->id, 0, .condition = 9};
    EXPECT_ERROR(controller_report_replica(&f->controller, 1, &what, &f->step, t->err),
                 INVALID_REQUEST, "condition 9");
    what.condition = REPLICA_LOG_END;
    what.last_epoch = INT32_MAX;
    EXPECT_ERROR(controller_report_replica(&f->controller, 1, &what, &f->step, t->err),
                 INVALID_REQUEST, "last epoch 2147483647");
}
