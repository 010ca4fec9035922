#include "controller/features.h"

#include "fixture.h"
#include "metadata/levels.h"
#include "metadata/replay.h"

#define NEWER "unstable.feature.versions.enable=true"

static bool set_level(struct fixture *f, int16_t level, bool allows_downgrade) {
    return settle(
        f, controller_set_level(&f->controller, level, allows_downgrade, &f->step, f->t->err));
}

static void upgrade_brokers(struct fixture *f, int32_t count) {
    for (int32_t id = 1; id <= count; id++) {
        struct register_broker_request *request = registration(f, id);
        request->max_level = TRIAL_LEVEL;
        EXPECT(send_registration(f, request));
    }
}

static bool register_voter(struct fixture *f, int32_t id, int16_t max_level) {
    struct register_controller_request request = {id, "CONTROLLER", "host",
                                                  id, FIRST_LEVEL,  max_level};
    return settle(f, controller_register_voter(&f->controller, &request, &f->step, f->t->err));
}

static bool older_release_reads(struct test *t, struct bytes records) {
    struct image image = {0};
    bool ok = image_replay_within(&image, records, LATEST_LEVEL, t->err);
    image_free(&image);
    return ok;
}

TEST(features, the_level_rises_only_once_every_broker_supports_it) {
    struct fixture *f = CLUSTER(NEWER);
    upgrade_brokers(f, BROKER_COUNT - 1);
    kill_broker(f, BROKER_COUNT);
    EXPECT_ERROR(set_level(f, TRIAL_LEVEL, false), INVALID_UPDATE_VERSION,
                 "broker 5 supports klamm.version 1 to 5, which does not include 6");
    upgrade_brokers(f, BROKER_COUNT);
    EXPECT_OK(set_level(f, TRIAL_LEVEL, false) && set_level(f, TRIAL_LEVEL, false));
    EXPECT_INT(f->controller.image.level, TRIAL_LEVEL);
    EXPECT_ERROR(send_registration(f, registration(f, 1)), UNSUPPORTED_VERSION, "not include 6");
    EXPECT_ERROR(register_voter(f, 101, LATEST_LEVEL), UNSUPPORTED_VERSION, "controller 101");
}

TEST(features, and_every_voter) {
    struct fixture *f = PLAIN_CLUSTER();
    upgrade_brokers(f, BROKER_COUNT);
    EXPECT_ERROR(set_level(f, TRIAL_LEVEL, false), INVALID_UPDATE_VERSION, "controller 100");

    f = CLUSTER(NEWER, THREE_VOTERS);
    upgrade_brokers(f, BROKER_COUNT);
    EXPECT_OK(register_voter(f, 101, TRIAL_LEVEL) && register_voter(f, 99, LATEST_LEVEL));
    EXPECT_ERROR(set_level(f, TRIAL_LEVEL, false), INVALID_UPDATE_VERSION, "only 2 of the 3");
    EXPECT_OK(register_voter(f, 102, LATEST_LEVEL));
    EXPECT_ERROR(set_level(f, TRIAL_LEVEL, false), INVALID_UPDATE_VERSION, "controller 102");
    EXPECT_OK(register_voter(f, 102, TRIAL_LEVEL) && set_level(f, TRIAL_LEVEL, false));
}

TEST(features, an_older_release_can_read_the_metadata_again_after_a_downgrade) {
    struct fixture *f = CLUSTER(NEWER);
    upgrade_brokers(f, BROKER_COUNT);
    EXPECT_OK(older_release_reads(t, buffer_bytes(&f->journal)));
    EXPECT_OK(set_level(f, TRIAL_LEVEL, false));
    EXPECT_INT(f->controller.image.trial_began_at_ms, f->step.wall_ms);
    EXPECT_ERROR(older_release_reads(t, snapshot_of(f, &f->controller.image)), UNSUPPORTED_VERSION,
                 "the cluster is at level 6 of klamm.version, but this release supports at most 5");
    EXPECT_ERROR(older_release_reads(t, (struct bytes){(const uint8_t *)"\x0c\0", 2}),
                 UNSUPPORTED_VERSION, "type 12 and version 0, which only a newer Klamm can read");

    EXPECT_ERROR(set_level(f, FIRST_LEVEL, false), INVALID_UPDATE_VERSION, "as a downgrade");
    EXPECT_ERROR(set_level(f, 0, true), INVALID_UPDATE_VERSION, "does not include 0");
    EXPECT_OK(set_level(f, FIRST_LEVEL, true));
    EXPECT_OK(older_release_reads(t, snapshot_of(f, &f->controller.image)));
}

static bool set_transaction_version(struct fixture *f, int16_t level, bool allows_downgrade) {
    return settle(f,
                  controller_set_transaction_version(&f->controller, f->controller.image.level,
                                                     level, allows_downgrade, &f->step, f->t->err));
}

TEST(features, transaction_version_is_kept_only_at_a_level_that_has_transactions) {
    struct fixture *f = PLAIN_CLUSTER();
    const struct image *image = &f->controller.image;
    EXPECT_OK(set_level(f, TIERING_LEVEL, true));
    EXPECT_INT(image_transaction_version(image), 0);
    EXPECT_ERROR(set_transaction_version(f, 1, false), INVALID_UPDATE_VERSION, "0 to 0 at level 2");
    EXPECT_OK(set_level(f, TRANSACTIONS_LEVEL, false));
    EXPECT_INT(image_transaction_version(image), 2);
    EXPECT_ERROR(set_transaction_version(f, 1, false), INVALID_UPDATE_VERSION, "as a downgrade");
    EXPECT_OK(set_transaction_version(f, 1, true));

    struct image loaded = {0};
    EXPECT_OK(image_replay(&loaded, snapshot_of(f, image), t->err));
    EXPECT_INT(image_transaction_version(&loaded), 1);
    image_free(&loaded);
    EXPECT_OK(set_level(f, TIERING_LEVEL, true));
    EXPECT_OK(image_replay_within(&loaded, snapshot_of(f, image), TIERING_LEVEL, t->err));
    image_free(&loaded);
}
