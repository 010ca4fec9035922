#include "controller/reassignments.h"

#include "controller/topics.h"
#include "fixture.h"

static bool reassign_if(struct fixture *f, bool may_change_count, int32_t *target, int32_t count) {
    return settle(f, controller_reassign(&f->controller, topic_named(f, "a"), partition_of(f, "a"),
                                         target, count, may_change_count, &f->step, f->t->err));
}

#define REASSIGN(...) reassign_if(f, true, IDS(__VA_ARGS__))

static bool cancel(struct fixture *f) {
    return settle(f, controller_cancel_reassignment(&f->controller, topic_named(f, "a"),
                                                    partition_of(f, "a"), &f->step, f->t->err));
}

static struct fixture *three_replicas(struct test *t) {
    struct fixture *f = CLUSTER("min.insync.replicas=2");
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    return f;
}

TEST(reassignments, the_old_replicas_go_when_all_the_new_are_in_sync) {
    struct fixture *f = three_replicas(t);
    EXPECT_OK(REASSIGN(5, 4, 3));
    set_isr(f, "a", IDS(1, 2, 3, 4));
    EXPECT_ASSIGNED(
        "a", "replicas 5 4 3 1 2, adding 4 5, removing 1 2, leader 1 in epoch 0, isr 1 2 3 4");
    set_isr(f, "a", IDS(1, 2, 3, 4, 5));
    EXPECT_ASSIGNED("a", "replicas 5 4 3, leader 5 in epoch 1, isr 3 4 5");
}

TEST(reassignments, a_new_order_takes_effect_at_once_and_moves_no_leader) {
    struct fixture *f = three_replicas(t);
    EXPECT_OK(REASSIGN(3, 2, 1));
    EXPECT_ASSIGNED("a", "replicas 3 2 1, leader 1 in epoch 0, isr 1 2 3");
}

TEST(reassignments, the_replication_factor_changes_only_if_it_may) {
    struct fixture *f = three_replicas(t);
    EXPECT_ERROR(reassign_if(f, false, IDS(1, 2)), INVALID_REPLICATION_FACTOR, "from 3 to 2");
    EXPECT_OK(REASSIGN(1, 2, 3, 4));
    EXPECT_ERROR(reassign_if(f, false, IDS(1, 2, 3)), INVALID_REPLICATION_FACTOR, "from 4 to 3");
    set_isr(f, "a", IDS(1, 2, 3, 4));
    EXPECT_ASSIGNED("a", "replicas 1 2 3 4, leader 1 in epoch 0, isr 1 2 3 4");
    EXPECT_OK(REASSIGN(1, 4));
    EXPECT_ASSIGNED("a", "replicas 1 4, leader 1 in epoch 1, isr 1 4");
}

TEST(reassignments, fewer_replicas_must_all_be_in_sync_first) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1, 2));
    EXPECT_OK(REASSIGN(2, 3));
    EXPECT_ASSIGNED("a", "replicas 2 3 1, removing 1, leader 1 in epoch 0, isr 1 2");
    set_isr(f, "a", IDS(1, 2, 3));
    EXPECT_ASSIGNED("a", "replicas 2 3, leader 2 in epoch 1, isr 2 3");
}

TEST(reassignments, one_does_not_end_below_the_minimum) {
    struct fixture *f = three_replicas(t);
    set_isr(f, "a", IDS(1));
    EXPECT_OK(REASSIGN(4, 2, 3));
    set_isr(f, "a", IDS(1, 4));
    EXPECT_ASSIGNED("a", "replicas 4 2 3 1, adding 4, removing 1, leader 1 in epoch 0, isr 1 4");
    set_isr(f, "a", IDS(1, 4, 2));
    EXPECT_ASSIGNED("a", "replicas 4 2 3, leader 4 in epoch 1, isr 4 2");
}

TEST(reassignments, a_dead_brokers_replica_can_be_replaced) {
    struct fixture *f = three_replicas(t);
    EXPECT_OK(settle(f, controller_unregister_broker(&f->controller, 3, &f->step, t->err)));
    EXPECT_OK(REASSIGN(1, 2, 4));
    set_isr(f, "a", IDS(1, 2, 4));
    EXPECT_ASSIGNED("a", "replicas 1 2 4, leader 1 in epoch 1, isr 1 2 4");
}

TEST(reassignments, the_target_must_be_distinct_registered_brokers) {
    struct fixture *f = three_replicas(t);
    EXPECT_ERROR(REASSIGN(1, 9), INVALID_REPLICA_ASSIGNMENT, "no broker 9");
    EXPECT_ERROR(REASSIGN(1, 1), INVALID_REPLICA_ASSIGNMENT, "broker 1 is named twice");
    EXPECT_ERROR(reassign_if(f, true, NULL, 0), INVALID_REPLICA_ASSIGNMENT, "empty list");
}

TEST(reassignments, cancelling_drops_the_new_replicas_even_if_one_leads) {
    struct fixture *f = three_replicas(t);
    EXPECT_ERROR(cancel(f), NO_REASSIGNMENT_IN_PROGRESS, "a-0 is not being reassigned");
    EXPECT_OK(REASSIGN(4, 5, 3));
    set_isr(f, "a", IDS(1, 2, 3, 4));
    kill_broker(f, 1);
    EXPECT_INT(partition_of(f, "a")->leader, 4);
    EXPECT_OK(cancel(f));
    EXPECT_ASSIGNED("a", "replicas 3 1 2, leader 3 in epoch 2, isr 2 3");
}

TEST(reassignments, cancelling_is_refused_if_it_would_lose_records) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1)) && REASSIGN(4, 5));
    set_isr(f, "a", IDS(1, 4));
    start_broker(f, 1, AFTER_CRASH);
    EXPECT_ERROR(cancel(f), INVALID_REPLICA_ASSIGNMENT, "would take an unclean election");
    shut_down(f, 4);
    EXPECT_ERROR(cancel(f), INVALID_REPLICA_ASSIGNMENT, "would take an unclean election");
    start_broker(f, 4, AFTER_CLEAN_SHUTDOWN);
    EXPECT_OK(set(f, CONFIG_RESOURCE_TOPIC, "a", "unclean.leader.election.enable", "true"));
    EXPECT_OK(cancel(f));
    EXPECT_ASSIGNED("a", "replicas 1, leader 1 in epoch 4, isr 1");
}

TEST(reassignments, a_second_one_replaces_the_first_and_a_cancel_undoes_both) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2)) && REASSIGN(3, 4) && REASSIGN(4, 5));
    EXPECT_ASSIGNED("a",
                    "replicas 4 5 1 2, adding 4 5, removing 1 2, leader 1 in epoch 1, isr 1 2");
    EXPECT_OK(cancel(f));
    EXPECT_ASSIGNED("a", "replicas 1 2, leader 1 in epoch 2, isr 1 2");
}

TEST(reassignments, partitions_that_are_added_meanwhile_get_the_targets_size) {
    struct fixture *f = three_replicas(t);
    EXPECT_OK(REASSIGN(4, 5));
    struct placement_spec wanted;
    EXPECT_OK(controller_plan_partitions(&f->controller, "a", 2, &wanted, t->err));
    EXPECT_INT(wanted.replica_count, 2);
}
