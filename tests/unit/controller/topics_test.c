#include "controller/topics.h"
#include "fixture.h"
#include "metadata/replay.h"

static bool delete_topic(struct fixture *f, const char *name) {
    const struct topic_state *topic = image_find_topic(&f->controller.image, name);
    struct uuid id = topic ? topic->id : (struct uuid){{1}};
    return settle(f, controller_delete_topic(&f->controller, id, &f->step, f->t->err));
}

TEST(topics, a_placement_is_checked_against_the_brokers_as_they_are) {
    struct fixture *f = PLAIN_CLUSTER();
    kill_broker(f, 3);
    EXPECT_ERROR(create(f, "a", IDS(1, 1)), INVALID_REPLICA_ASSIGNMENT, "broker 1 is named twice");
    EXPECT_ERROR(create(f, "a", IDS(1, 9)), INVALID_REPLICA_ASSIGNMENT, "no broker 9");
    EXPECT_ERROR(create(f, "a", IDS(3)), INVALID_REPLICA_ASSIGNMENT,
                 "none of its brokers is running");
    EXPECT_OK(create(f, "a", IDS(3, 2)));
    EXPECT_STATE("a", "leader 2 in epoch 0, isr 2");
}

TEST(topics, a_name_is_free_again_once_the_topic_that_it_collides_with_is_gone) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a.b", IDS(1)));
    EXPECT_ERROR(create(f, "a.b", IDS(1)), TOPIC_ALREADY_EXISTS, "already exists");
    EXPECT_ERROR(create(f, "a_b", IDS(1)), INVALID_TOPIC_EXCEPTION, "collides with 'a.b'");
    EXPECT_ERROR(create(f, "../a", IDS(1)), INVALID_TOPIC_EXCEPTION, "may hold only");
    EXPECT_OK(delete_topic(f, "a.b") && create(f, "a_b", IDS(1)));
    EXPECT_INT(f->controller.image.partition_count, 1);
}

TEST(topics, a_topic_stops_growing_where_its_folders_names_would_not_fit) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1)));
    struct placement_spec wanted;
    struct placement placement = placement_new(t->arena, MAX_PARTITIONS_PER_REQUEST, 1);
    for (int32_t i = 0; i < placement.partition_count; i++)
        placement.brokers[i] = 1;
    int32_t total = 1 + MAX_PARTITIONS_PER_REQUEST;
    EXPECT_ERROR(controller_plan_partitions(&f->controller, "a", total + 1, &wanted, t->err),
                 POLICY_VIOLATION, "at most 10000 partitions, not 10001");
    while (settle(
        f, controller_create_partitions(&f->controller, "a", total, &placement, &f->step, t->err)))
        total += MAX_PARTITIONS_PER_REQUEST;
    EXPECT_INT(total, MAX_PARTITIONS_PER_TOPIC + 1);
    EXPECT_CONTAINS(t->err->message, "a topic may have at most 100000 partitions");
}

TEST(topics, a_deletion_is_remembered_for_a_month) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1)));
    struct uuid id = image_find_topic(&f->controller.image, "a")->id;
    EXPECT_OK(delete_topic(f, "a"));
    for (int days = 30; days <= 60; days += 30) {
        f->step.wall_ms += 30 * DAY_MS;
        struct image image = {0};
        EXPECT_OK(image_replay(&image, snapshot_of(f, &f->controller.image), t->err));
        EXPECT_INT(image_has_removed_topic(&image, id), days == 30);
        image_free(&image);
    }
}
