#include "controller/acls.h"

#include "controller/features.h"
#include "controller/restore.h"
#include "fixture.h"
#include "metadata/levels.h"
#include "metadata/replay.h"

static const struct acl everything = {RESOURCE_ANY, .pattern_type = ACL_ANY_PATTERN,
                                      .operation = ACL_ANY_OPERATION,
                                      .permission = ACL_ANY_PERMISSION};

static struct acl reading(const char *topic) {
    return (struct acl){RESOURCE_TOPIC, topic, ACL_LITERAL, "User:alice", "*", ACL_READ, ACL_ALLOW};
}

static bool add(struct fixture *f, struct acl acl) {
    return settle(f, controller_create_acl(&f->controller, &acl, &f->step, f->t->err));
}

static bool remove_matching(struct fixture *f, struct acl filter, size_t searched_before) {
    struct acl_removal removal = {.searched_count = searched_before};
    bool ok = controller_remove_acls(&f->controller, &filter, &removal, &f->step, f->t->err);
    acl_removal_free(&removal);
    return settle(f, ok);
}

static bool set_level(struct fixture *f, int16_t level) {
    return settle(f, controller_set_level(&f->controller, level, true, &f->step, f->t->err));
}

static struct fixture *cluster_with_acls(struct test *t) {
    struct fixture *f = PLAIN_CLUSTER();
    for (int32_t id = 1; id <= BROKER_COUNT; id++) {
        struct register_broker_request *request = registration(f, id);
        request->max_level = ACCESS_LEVEL;
        EXPECT(send_registration(f, request));
    }
    EXPECT_OK(set_level(f, ACCESS_LEVEL));
    return f;
}

TEST(acls, they_exist_only_from_their_level_on) {
    struct fixture *f = cluster_with_acls(t);
    EXPECT_OK(add(f, reading("a")));
    EXPECT_ERROR(set_level(f, ACCESS_LEVEL - 1), INVALID_UPDATE_VERSION, "this cluster has 1");
    EXPECT_OK(remove_matching(f, everything, 0) && set_level(f, ACCESS_LEVEL - 1));
    EXPECT_INT(f->controller.image.acls.text_bytes, 0);
    EXPECT_ERROR(add(f, reading("a")), UNSUPPORTED_VERSION, "ACLs need klamm.version 4");
    struct image older = {0};
    EXPECT_OK(image_replay_within(&older, snapshot_of(f, &f->controller.image), ACCESS_LEVEL - 1,
                                  t->err));
    image_free(&older);
}

TEST(acls, a_restored_backup_has_them) {
    struct fixture *f = cluster_with_acls(t);
    struct acl acl = reading("a");
    EXPECT_OK(add(f, acl) && add(f, acl));
    struct buffer snapshot = {0};
    struct image restored = {0};
    restore_write_snapshot(&f->controller.image, 1, &snapshot);
    EXPECT_OK(image_replay(&restored, buffer_bytes(&snapshot), t->err));
    EXPECT(acls_count(&restored.acls) == 1 && acls_have(&restored.acls, &acl));
    image_free(&restored);
    buffer_free(&snapshot);
}

TEST(acls, a_removal_past_a_limit_removes_nothing) {
    struct fixture *f = cluster_with_acls(t);
    for (int i = 0; i <= ACL_MAX_PER_REQUEST; i++) {
        struct acl acl = reading(arena_printf(t->arena, "%d", i));
        acl_write_record(&acl, f->step.records);
    }
    settle(f, true);
    EXPECT_ERROR(remove_matching(f, everything, 0), INVALID_REQUEST, "at most 10000");
    EXPECT_ERROR(remove_matching(f, reading("0"), MAX_ACLS_SEARCHED), POLICY_VIOLATION, "fewer");
    EXPECT_INT(acls_count(&f->controller.image.acls), ACL_MAX_PER_REQUEST + 1);
    EXPECT_OK(remove_matching(f, reading("0"), 0) && remove_matching(f, everything, 0));
    EXPECT_INT(acls_count(&f->controller.image.acls), 0);
}

TEST(acls, a_full_cluster_takes_no_new_one) {
    struct fixture *f = cluster_with_acls(t);
    EXPECT_OK(add(f, reading("a")));
    f->controller.image.acls.text_bytes += MAX_ACL_TEXT_BYTES;
    EXPECT_ERROR(add(f, reading("b")), POLICY_VIOLATION, "remove some");
    EXPECT_OK(add(f, reading("a")));
}
