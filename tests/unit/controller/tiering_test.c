#include "controller/features.h"
#include "fixture.h"
#include "metadata/levels.h"

#define TIERING_CLUSTER()                                                                          \
    CLUSTER("remote.log.storage.system.enable=true", "remote.log.storage.manager.class.name=x")

static bool set_level(struct fixture *f, int16_t level) {
    return settle(f, controller_set_level(&f->controller, level, true, &f->step, f->t->err));
}

static bool set_tiered(struct fixture *f, const char *name, const char *value) {
    return set(f, CONFIG_RESOURCE_TOPIC, name, "remote.storage.enable", value);
}

TEST(tiering, needs_its_level_and_holds_the_cluster_there) {
    struct fixture *f = TIERING_CLUSTER();
    EXPECT_OK(create(f, "a", IDS(1)));
    EXPECT_ERROR(set_tiered(f, "a", "true"), INVALID_CONFIG, "upgrade --feature klamm.version=2");
    EXPECT_OK(set_level(f, TIERING_LEVEL) && set_tiered(f, "a", "true"));
    EXPECT_ERROR(set_level(f, FIRST_LEVEL), INVALID_UPDATE_VERSION, "One is 'a'");
    EXPECT_ERROR(set_tiered(f, "a", "false"), INVALID_CONFIG, "delete.on.disable=true");
    EXPECT_ERROR(set_tiered(f, "a", NULL), INVALID_CONFIG, "delete.on.disable=true");
    EXPECT_OK(set(f, CONFIG_RESOURCE_TOPIC, "a", "remote.log.delete.on.disable", "true"));
    EXPECT_OK(set_tiered(f, "a", "false") && set_level(f, FIRST_LEVEL));
}

TEST(tiering, is_not_for_the_clusters_own_topics) {
    struct fixture *f = TIERING_CLUSTER();
    EXPECT_OK(set_level(f, TIERING_LEVEL));
    const char *names[] = {"__consumer_offsets", "__share_group_state", "__remote_log_metadata"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        EXPECT_OK(create(f, names[i], IDS(1)));
        EXPECT_ERROR(set_tiered(f, names[i], "true"), INVALID_CONFIG, "from local disk");
    }
}
