#include "controller/brokers.h"
#include "controller/settings.h"
#include "controller/topics.h"
#include "metadata/record.h"
#include "metadata/replay.h"
#include "support/test.h"

struct fixture {
    struct test *t;
    struct controller controller;
    struct controller_step step;
    struct buffer records, journal;
};

static void fixture_free(void *subject) {
    struct fixture *f = subject;
    controller_free(&f->controller);
    buffer_free(&f->records);
    buffer_free(&f->journal);
}

/* Replays what a decision emitted, and passes its result on. */
static bool settle(struct fixture *f, bool ok) {
    EXPECT(ok || f->records.size == 0);
    controller_replay(&f->controller, buffer_bytes(&f->records));
    buffer_append(&f->journal, f->records.data, f->records.size);
    f->records.size = 0;
    return ok;
}

static int64_t register_broker(struct fixture *f, int32_t id) {
    struct broker_record record = {.broker_id = id};
    int64_t epoch = controller_register_broker(&f->controller, &record, &f->step);
    settle(f, true);
    return epoch;
}

static bool unfence(struct fixture *f, int32_t id, int64_t epoch) {
    return settle(f, controller_unfence_broker(&f->controller, id, epoch, &f->step, f->t->err));
}

/* With brokers 1 to 3 running. */
static struct fixture *cluster(struct test *t) {
    struct fixture *f = ARENA_NEW(t->arena, struct fixture);
    struct broker_config *config = broker_config_load(&(struct config_sources){0}, t->err);
    EXPECT_OK(config);
    f->t = t;
    f->step = (struct controller_step){1000 * DAY_MS, t->rng, t->arena, &f->records};
    controller_init(&f->controller, &(struct image){0}, config);
    shared_unref(config);
    arena_defer(t->arena, fixture_free, f);
    WRITE_RECORD(&f->records, cluster_record, "cluster");
    settle(f, true);
    for (int32_t id = 1; id <= 3; id++)
        EXPECT_OK(unfence(f, id, register_broker(f, id)));
    return f;
}

/* One partition on the brokers given. */
#define CREATE(f, name, ...)                                                                       \
    create(f, name, (int32_t[]){__VA_ARGS__}, (int32_t)COUNT_OF(((int32_t[]){__VA_ARGS__})))

static bool create(struct fixture *f, const char *name, int32_t *replicas, int32_t count) {
    struct properties settings = {0};
    struct topic_spec spec = {name, 1, count, &settings};
    struct uuid id;
    return settle(f, controller_create_topic(&f->controller, &spec,
                                             &(struct placement){1, count, replicas}, &f->step, &id,
                                             f->t->err));
}

static bool delete_topic(struct fixture *f, const char *name) {
    const struct topic_state *topic = image_find_topic(&f->controller.image, name);
    struct uuid id = topic ? topic->id : (struct uuid){{1}};
    return settle(f, controller_delete_topic(&f->controller, id, &f->step, f->t->err));
}

static bool set(struct fixture *f, int type, const char *name, const char *key, const char *value) {
    struct setting_change change = {value ? CONFIG_SET : CONFIG_DELETE, key, value};
    struct settings_request request = {type, name, false, &change, 1};
    return settle(f, controller_alter_settings(&f->controller, &request, &f->step, f->t->err));
}

static const char *describe(struct fixture *f, const char *name) {
    const struct partition_state *partition =
        topic_find_partition(image_find_topic(&f->controller.image, name), 0);
    const char *text = arena_printf(f->t->arena, "leader %d in epoch %d, isr", partition->leader,
                                    partition->leader_epoch);
    for (int32_t i = 0; i < partition->isr_count; i++)
        text = arena_printf(f->t->arena, "%s %d", text, partition->isr[i]);
    return text;
}

static struct bytes snapshot_of(struct fixture *f, const struct image *image) {
    struct buffer out = {0};
    image_write_snapshot(image, f->step.wall_ms, &out);
    struct bytes copy = arena_bytes(f->t->arena, buffer_bytes(&out));
    buffer_free(&out);
    return copy;
}

TEST(controller, a_lone_replica_comes_back_as_leader_in_a_new_epoch) {
    struct fixture *f = cluster(t);
    EXPECT_OK(CREATE(f, "a", 1));
    EXPECT_TEXT(describe(f, "a"), "leader 1 in epoch 0, isr 1");
    int64_t epoch = register_broker(f, 1);
    EXPECT_TEXT(describe(f, "a"), "leader -1 in epoch 1, isr 1");
    EXPECT_ERROR(unfence(f, 1, epoch - 1), STALE_BROKER_EPOCH, "broker 1 has epoch");
    EXPECT_OK(unfence(f, 1, epoch));
    EXPECT_TEXT(describe(f, "a"), "leader 1 in epoch 2, isr 1");
}

TEST(controller, a_restarted_broker_leaves_the_in_sync_sets_that_can_spare_it) {
    struct fixture *f = cluster(t);
    EXPECT_OK(CREATE(f, "led", 1, 3, 2) && CREATE(f, "followed", 2, 1));
    EXPECT_OK(unfence(f, 1, register_broker(f, 1)));
    EXPECT_TEXT(describe(f, "led"), "leader 3 in epoch 1, isr 3 2");
    EXPECT_TEXT(describe(f, "followed"), "leader 2 in epoch 0, isr 2");
}

TEST(controller, a_placement_is_checked_against_the_brokers_as_they_are) {
    struct fixture *f = cluster(t);
    register_broker(f, 3);
    EXPECT_ERROR(CREATE(f, "a", 1, 1), INVALID_REPLICA_ASSIGNMENT, "broker 1 is named twice");
    EXPECT_ERROR(CREATE(f, "a", 1, 9), INVALID_REPLICA_ASSIGNMENT, "no broker 9");
    EXPECT_ERROR(CREATE(f, "a", 3), INVALID_REPLICA_ASSIGNMENT, "none of its brokers is running");
    EXPECT_OK(CREATE(f, "a", 3, 2));
    EXPECT_TEXT(describe(f, "a"), "leader 2 in epoch 0, isr 2");
}

TEST(controller, a_name_is_free_again_once_the_topic_that_it_collides_with_is_gone) {
    struct fixture *f = cluster(t);
    EXPECT_OK(CREATE(f, "a.b", 1));
    EXPECT_ERROR(CREATE(f, "a.b", 1), TOPIC_ALREADY_EXISTS, "already exists");
    EXPECT_ERROR(CREATE(f, "a_b", 1), INVALID_TOPIC_EXCEPTION, "collides with 'a.b'");
    EXPECT_ERROR(CREATE(f, "../a", 1), INVALID_TOPIC_EXCEPTION, "may hold only");
    EXPECT_OK(delete_topic(f, "a.b") && CREATE(f, "a_b", 1));
    EXPECT_INT(f->controller.image.partition_count, 1);
}

TEST(controller, a_topic_stops_growing_where_its_folders_names_would_not_fit) {
    struct fixture *f = cluster(t);
    EXPECT_OK(CREATE(f, "a", 1));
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

TEST(controller, a_deletion_is_remembered_for_a_month) {
    struct fixture *f = cluster(t);
    EXPECT_OK(CREATE(f, "a", 1));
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

static void act_at_random(struct fixture *f, struct rng *rng) {
    const char *name = arena_printf(f->t->arena, "topic%d", (int)rng_below(rng, 20));
    const char *value =
        rng_below(rng, 3) ? arena_printf(f->t->arena, "%d", (int)rng_below(rng, 9)) : NULL;
    int32_t id = 1 + (int32_t)rng_below(rng, 3);
    switch (rng_below(rng, 7)) {
    case 0: CREATE(f, name, id, id % 3 + 1); break;
    case 1: delete_topic(f, name); break;
    case 2: set(f, CONFIG_RESOURCE_TOPIC, name, "retention.ms", value); break;
    case 3: set(f, CONFIG_RESOURCE_BROKER, id == 1 ? "" : "1", "log.retention.ms", value); break;
    case 4: register_broker(f, id); break;
    case 5: unfence(f, id, image_find_broker(&f->controller.image, id)->epoch); break;
    default: settle(f, controller_allocate_producer_ids(&f->controller, &f->step) >= 0);
    }
}

TEST(controller, the_journal_a_snapshot_and_an_old_copy_each_give_their_own_image) {
    struct fixture *f = cluster(t);
    for (int round = 0; round < 50; round++) {
        struct image old = image_copy(&f->controller.image), replayed = {0}, restored = {0};
        struct bytes old_snapshot = snapshot_of(f, &old);
        for (int i = 0; i < 20; i++)
            act_at_random(f, t->rng);
        struct bytes snapshot = snapshot_of(f, &f->controller.image);
        EXPECT_OK(image_replay(&replayed, buffer_bytes(&f->journal), t->err));
        EXPECT_OK(image_replay(&restored, snapshot, t->err));
        EXPECT(bytes_equal(snapshot_of(f, &old), old_snapshot));
        EXPECT(bytes_equal(snapshot_of(f, &replayed), snapshot));
        EXPECT(bytes_equal(snapshot_of(f, &restored), snapshot));
        EXPECT_INT(restored.partition_count, f->controller.image.partition_count);
        EXPECT_INT(restored.next_producer_id, f->controller.image.next_producer_id);
        image_free(&old);
        image_free(&replayed);
        image_free(&restored);
    }
    EXPECT(f->controller.image.topics.count > 0);
}

TEST(controller, a_record_from_a_newer_release_is_named) {
    struct image image = {0};
    EXPECT_ERROR(image_replay(&image, (struct bytes){(const uint8_t *)"\x63\0", 2}, t->err),
                 UNSUPPORTED_VERSION, "type 99 and version 0, which only a newer Klamm can read");
}
