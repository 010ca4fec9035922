#include "controller/reassignments.h"
#include "controller/topics.h"
#include "fixture.h"
#include "metadata/record.h"
#include "metadata/replay.h"

static void act_on_topic(struct fixture *f, const char *name, int32_t id, struct rng *rng) {
    const struct topic_state *topic = topic_named(f, name);
    struct err *err = f->t->err;
    switch (rng_below(rng, 8)) {
    case 0: settle(f, controller_delete_topic(&f->controller, topic->id, &f->step, err)); break;
    case 1:
        settle(f, controller_reassign(&f->controller, topic, partition_of(f, name),
                                      IDS(id, id % 5 + 1), true, &f->step, err));
        break;
    case 2:
        settle(f, controller_cancel_reassignment(&f->controller, topic, partition_of(f, name),
                                                 &f->step, err));
        break;
    case 3: report_log_end(f, name, id, 0, id); break;
    case 4: set(f, CONFIG_RESOURCE_TOPIC, name, "min.insync.replicas", id % 2 ? "1" : NULL); break;
    default: report(f, name, id, (enum replica_condition)rng_below(rng, REPLICA_LOG_END));
    }
}

static void act_at_random(struct fixture *f, struct rng *rng) {
    const char *name = arena_printf(f->t->arena, "topic%d", (int)rng_below(rng, 8));
    const char *value =
        rng_below(rng, 3) ? arena_printf(f->t->arena, "%d", (int)rng_below(rng, 9)) : NULL;
    int32_t id = 1 + (int32_t)rng_below(rng, BROKER_COUNT);
    switch (rng_below(rng, 10)) {
    case 0: set(f, CONFIG_RESOURCE_BROKER, id == 1 ? "" : "1", "log.retention.ms", value); break;
    case 1: kill_broker(f, id); break;
    case 2:
        kill_broker(f, id);
        start_broker(f, id, (enum disk)rng_below(rng, 3));
        break;
    case 3: settle(f, controller_allocate_producer_ids(&f->controller, &f->step) >= 0); break;
    default:
        if (topic_named(f, name))
            act_on_topic(f, name, id, rng);
        else
            create(f, name, IDS(id, id % 5 + 1));
    }
}

TEST(records, the_journal_a_snapshot_and_an_old_copy_each_give_their_own_image) {
    struct fixture *f = CLUSTER("min.insync.replicas=2");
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
        TREE_EACH(&restored.topics, struct topic_state, topic) {
            const char *expected = describe(f, topic->name, true);
            struct image own = f->controller.image;
            f->controller.image = restored;
            const char *found = describe(f, topic->name, true);
            f->controller.image = own;
            EXPECT_TEXT(found, expected);
        }
        EXPECT_INT(restored.partition_count, f->controller.image.partition_count);
        EXPECT_INT(restored.next_producer_id, f->controller.image.next_producer_id);
        image_free(&old);
        image_free(&replayed);
        image_free(&restored);
    }
    EXPECT(f->controller.image.topics.count > 0);
}

TEST(records, a_record_from_a_newer_release_is_named) {
    struct image image = {0};
    EXPECT_ERROR(image_replay(&image, (struct bytes){(const uint8_t *)"\x63\0", 2}, t->err),
                 UNSUPPORTED_VERSION, "type 99 and version 0, which only a newer Klamm can read");
}

static bool replays(struct fixture *f, const struct message_type *type, const void *body) {
    struct buffer records = {0};
    metadata_record_write(&records, type, body);
    struct image image = image_copy(&f->controller.image);
    bool ok = image_replay(&image, buffer_bytes(&records), f->t->err);
    image_free(&image);
    buffer_free(&records);
    return ok;
}

TEST(records, a_partition_that_contradicts_itself_is_refused) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1, 2)));
    const struct partition_record sound =
        partition_record_of(topic_named(f, "a")->id, partition_of(f, "a"), t->arena);
    EXPECT_OK(replays(f, &partition_record_type, &sound));
#define EXPECT_REFUSED(edit, message)                                                              \
    do {                                                                                           \
        struct partition_record record = sound;                                                    \
        edit;                                                                                      \
        EXPECT_ERROR(replays(f, &partition_record_type, &record), CORRUPT_MESSAGE, message);       \
    } while (0)
    int32_t twice[] = {1, 1}, stranger[] = {7};
    EXPECT_REFUSED(record.partition_index = 2, "out of order");
    EXPECT_REFUSED(record.replica_count = 0, "it has 0 replicas");
    EXPECT_REFUSED(record.replicas = twice, "its replicas repeat broker 1");
    EXPECT_REFUSED(record.leader = 3, "its leader, broker 3, is not in sync");
    EXPECT_REFUSED(record.leader_epoch = -1, "negative epoch");
    EXPECT_REFUSED(record.last_known_leader = 3, "broker 3, is no replica");
    EXPECT_REFUSED((record.elr = stranger, record.elr_count = 1), "eligible replicas");
    EXPECT_REFUSED((record.removing_replicas = sound.replicas, record.removing_replica_count = 2),
                   "with 2 leaving");
}

TEST(records, other_records_that_do_not_fit_are_refused) {
    struct fixture *f = PLAIN_CLUSTER();
    EXPECT_ERROR(replays(f, &remove_broker_record_type, &(struct remove_broker_record){9}),
                 CORRUPT_MESSAGE, "no broker 9");
    EXPECT_ERROR(replays(f, &broker_record_type, &(struct broker_record){.broker_id = -1}),
                 CORRUPT_MESSAGE, "negative id");
    EXPECT_ERROR(replays(f, &level_record_type, &(struct level_record){0}), CORRUPT_MESSAGE,
                 "no level 0");
    EXPECT_ERROR(replays(f, &trial_record_type, &(struct trial_record){1}), CORRUPT_MESSAGE,
                 "a record of level 6 is at level 1");
}
