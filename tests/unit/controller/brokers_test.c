#include "controller/duties.h"
#include "controller/features.h"
#include "fixture.h"

static bool is_active(struct fixture *f, int32_t id) {
    return image_broker_is_active(&f->controller.image, id);
}

static struct register_broker_request *impostor(struct fixture *f, int32_t id) {
    struct register_broker_request *request = registration(f, id);
    request->endpoints[0].host = "elsewhere";
    request->directories[0] = uuid_random(f->t->rng);
    return request;
}

TEST(brokers, a_silent_broker_is_fenced_when_its_session_ends) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "led", IDS(1, 3, 2)) && create(f, "followed", IDS(2, 1)));
    f->is_silent[1] = true;
    advance_ms(f, SESSION_MS - 1);
    EXPECT(is_active(f, 1));
    advance_ms(f, 1);
    EXPECT_STATE("led", "leader 3 in epoch 1, isr 3 2");
    EXPECT_STATE("followed", "leader 2 in epoch 0, isr 2");
    EXPECT_CONTAINS(test_logged(t), "WARN broker 1 is fenced: no heartbeat for 9000 ms");
    EXPECT_OK(heartbeat(f, 1, epoch_of(f, 1)));
    EXPECT(is_active(f, 1));
    EXPECT_STATE("led", "leader 3 in epoch 1, isr 3 2");
}

TEST(brokers, heartbeats_and_ticks_of_a_calm_cluster_record_nothing) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2)));
    size_t size = f->journal.size;
    advance_ms(f, HOUR_MS);
    fail_over_to(f, &f->controller.image);
    EXPECT_INT(f->journal.size, size);
}

TEST(brokers, a_new_controller_gives_each_a_whole_session) {
    struct fixture *f = PLAIN_CLUSTER();
    f->is_silent[1] = true;
    advance_ms(f, SESSION_MS - 1);
    fail_over_to(f, &f->controller.image);
    advance_ms(f, SESSION_MS - 1);
    EXPECT(is_active(f, 1));
    advance_ms(f, 1);
    EXPECT(!is_active(f, 1));
}

TEST(brokers, nobody_is_blamed_for_the_time_that_the_controller_was_paused) {
    struct fixture *f = PLAIN_CLUSTER();
    f->is_silent[1] = true;
    controller_extend_sessions(&f->controller, MINUTE_MS);
    advance_ms(f, MINUTE_MS + SESSION_MS - 1);
    EXPECT(is_active(f, 1));
    advance_ms(f, 1);
    EXPECT(!is_active(f, 1));
}

TEST(brokers, news_of_an_earlier_runs_death_does_not_fence_the_next) {
    struct fixture *f = PLAIN_CLUSTER();
    int64_t old_epoch = epoch_of(f, 1);
    start_broker(f, 1, AFTER_CRASH);
    controller_broker_is_gone(&f->controller, 1, old_epoch, &f->step);
    EXPECT_INT(f->records.size, 0);
}

TEST(brokers, a_broker_stays_fenced_until_it_is_ready) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(send_registration(f, registration(f, 1)));
    struct broker_heartbeat_request request = {1, epoch_of(f, 1), .is_ready = false};
    bool is_fenced = false;
    EXPECT_OK(controller_heartbeat(&f->controller, &request, &f->step, &is_fenced, t->err));
    EXPECT(is_fenced && f->records.size == 0);
}

TEST(brokers, a_heartbeat_must_name_the_registered_run) {
    struct fixture *f = PLAIN_CLUSTER();
    int64_t old_epoch = epoch_of(f, 1);
    start_broker(f, 1, AFTER_CRASH);
    EXPECT_ERROR(heartbeat(f, 1, old_epoch), STALE_BROKER_EPOCH, "broker 1 has epoch");
    EXPECT_ERROR(heartbeat(f, 9, 1), BROKER_ID_NOT_REGISTERED, "broker 9 is not registered");
    /* A deposed controller must not tell a broker that its successor registered to stop. */
    int64_t later_epoch = f->controller.image.sequence + 1;
    EXPECT_ERROR(heartbeat(f, 1, later_epoch), NOT_CONTROLLER, "from a later controller");
    EXPECT_ERROR(heartbeat(f, 9, later_epoch), NOT_CONTROLLER, "from a later controller");
}

TEST(brokers, controlled_shutdown_hands_over_and_a_late_heartbeat_does_not_undo_it) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2, 3)));
    shut_down(f, 1);
    EXPECT_STATE("a", "leader 2 in epoch 1, isr 2 3");
    EXPECT_OK(heartbeat(f, 1, epoch_of(f, 1)));
    EXPECT(!is_active(f, 1));
    EXPECT_OK(send_registration(f, impostor(f, 1)) && heartbeat(f, 1, epoch_of(f, 1)));
    EXPECT(is_active(f, 1));
}

TEST(brokers, a_lone_replica_comes_back_as_leader_in_a_new_epoch_whatever_befell_it) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1)));
    EXPECT_OK(send_registration(f, registration(f, 1)));
    EXPECT_STATE("a", "leader -1 in epoch 1, last 1");
    EXPECT_OK(heartbeat(f, 1, epoch_of(f, 1)));
    EXPECT_STATE("a", "leader 1 in epoch 2, isr 1");
    start_broker(f, 1, AFTER_CLEAN_SHUTDOWN);
    EXPECT_STATE("a", "leader 1 in epoch 4, isr 1");
    kill_broker(f, 1);
    start_broker(f, 1, WITH_EMPTY_DISK);
    EXPECT_STATE("a", "leader 1 in epoch 6, isr 1");
}

TEST(brokers, registering_twice_changes_nothing) {
    struct fixture *f = PLAIN_CLUSTER();
    const struct register_broker_request *request = registration(f, 1);
    EXPECT_OK(send_registration(f, request) && heartbeat(f, 1, epoch_of(f, 1)));
    size_t size = f->journal.size;
    EXPECT_OK(send_registration(f, request));
    EXPECT_INT(f->journal.size, size);
}

TEST(brokers, an_id_is_refused_to_another_while_its_session_lasts) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_ERROR(send_registration(f, impostor(f, 1)), DUPLICATE_BROKER_REGISTRATION,
                 "node.id 1 is in use by the broker at host:9091");
    struct register_broker_request *cloned_disk = registration(f, 1), *new_disk = impostor(f, 1);
    cloned_disk->endpoints[0].port++;
    new_disk->endpoints[0].host = "host";
    EXPECT_ERROR(send_registration(f, cloned_disk), DUPLICATE_BROKER_REGISTRATION, "in use");
    EXPECT_ERROR(send_registration(f, new_disk), DUPLICATE_BROKER_REGISTRATION, "in use");
    f->is_silent[1] = true;
    advance_ms(f, SESSION_MS);
    EXPECT_OK(send_registration(f, new_disk));
}

TEST(brokers, a_restart_in_place_or_in_the_controllers_process_need_not_wait) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(send_registration(f, registration(f, 1)));
    int64_t epoch;
    EXPECT_OK(
        controller_register_broker(&f->controller, impostor(f, 2), true, &f->step, &epoch, t->err));
    EXPECT(epoch > epoch_of(f, 2));
}

TEST(brokers, a_registration_that_does_not_fit_the_cluster_is_refused) {
    struct fixture *f = PLAIN_CLUSTER();
    struct register_broker_request *request = registration(f, 6);
    request->cluster_id = "other";
    EXPECT_ERROR(send_registration(f, request), INCONSISTENT_CLUSTER_ID, "belong to cluster other");
    request = registration(f, 6);
    request->min_level = request->max_level = 2;
    EXPECT_ERROR(send_registration(f, request), UNSUPPORTED_VERSION,
                 "broker 6 supports klamm.version 2 to 2, which does not include 1");
    request = registration(f, 6);
    request->endpoint_count = 0;
    EXPECT_ERROR(send_registration(f, request), INVALID_REGISTRATION, "1 to 256 listeners");
    EXPECT_ERROR(send_registration(f, registration(f, -1)), INVALID_REGISTRATION, "needs an id");
}

TEST(brokers, the_id_of_a_node_that_is_only_a_controller_is_refused_while_it_is_a_voter) {
    struct fixture *f = CLUSTER(THREE_VOTERS);
    for (int32_t id = 101; id <= 103; id++) {
        struct register_controller_request voter = {
            id, "CONTROLLER", "host", id, 1, 1, .is_controller_only = id != 102};
        EXPECT_OK(settle(f, controller_register_voter(&f->controller, &voter, &f->step, t->err)));
    }
    EXPECT_ERROR(send_registration(f, registration(f, 100)), DUPLICATE_BROKER_REGISTRATION,
                 "node.id 100 is a controller's");
    EXPECT_ERROR(send_registration(f, registration(f, 101)), DUPLICATE_BROKER_REGISTRATION,
                 "node.id 101 is a controller's");
    EXPECT_OK(send_registration(f, registration(f, 102)));
    EXPECT_OK(send_registration(f, registration(f, 103)));
}

TEST(brokers, an_unregistered_broker_keeps_its_assignments_but_nothing_else) {
    struct fixture *f = CLUSTER("min.insync.replicas=2");
    EXPECT_OK(create(f, "a", IDS(1, 2)));
    int64_t epoch = epoch_of(f, 1);
    EXPECT_OK(settle(f, controller_unregister_broker(&f->controller, 1, &f->step, t->err)));
    EXPECT_ASSIGNED("a", "replicas 1 2, leader 2 in epoch 1, isr 2");
    EXPECT_ERROR(heartbeat(f, 1, epoch), BROKER_ID_NOT_REGISTERED, "not registered");
    EXPECT_ERROR(controller_unregister_broker(&f->controller, 1, &f->step, t->err),
                 BROKER_ID_NOT_REGISTERED, "broker 1 is not registered");
    advance_ms(f, SESSION_MS);
    start_broker(f, 1, WITH_EMPTY_DISK);
    EXPECT(epoch_of(f, 1) > epoch);
}
