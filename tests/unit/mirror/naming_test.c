#include "fixture.h"

static const struct mirror_naming dotted = {"east", "west", ".", "."};
static const struct mirror_naming identity = {"east", "west", ".", ".", .is_identity = true};
static const struct mirror_naming underscored = {"east", "west", "__", "__"};
static const struct mirror_naming blank = {"", "", "", ""};

TEST(naming, a_copy_is_named_for_its_source) {
    klamm_arena *arena = test_arena(t);
    EXPECT_TEXT(mirror_target_topic(&dotted, "orders", arena), "east.orders");
    EXPECT_TEXT(mirror_target_topic(&dotted, "north.orders", arena), "east.north.orders");
    EXPECT_TEXT(mirror_target_topic(&underscored, "orders", arena), "east__orders");
    EXPECT_TEXT(mirror_target_topic(&blank, "orders", arena), "orders");
}

TEST(naming, the_identity_policy_renames_only_heartbeats) {
    klamm_arena *arena = test_arena(t);
    EXPECT_TEXT(mirror_target_topic(&identity, "orders", arena), "orders");
    EXPECT_TEXT(mirror_target_topic(&identity, "heartbeats", arena), "east.heartbeats");
    EXPECT_TEXT(mirror_target_topic(&identity, "myheartbeats", arena), "east.myheartbeats");
}

TEST(naming, the_mirrors_own_topics_have_kafkas_names) {
    klamm_arena *arena = test_arena(t);
    EXPECT_TEXT(mirror_syncs_topic(&dotted, false, arena), "mm2-offset-syncs.west.internal");
    EXPECT_TEXT(mirror_syncs_topic(&dotted, true, arena), "mm2-offset-syncs.east.internal");
    EXPECT_TEXT(mirror_checkpoints_topic(&identity, arena), "east.checkpoints.internal");
    EXPECT_TEXT(mirror_checkpoints_topic(&underscored, arena), "east__checkpoints__internal");
}

TEST(naming, only_a_brokers_or_mirrors_topics_are_internal) {
    const char *internal[] = {"__consumer_offsets", ".a", "mm2-offsets.east.internal",
                              "north.checkpoints.internal"};
    const char *others[] = {
        "a.internal", "a-internal", "mm2-a-internal", "checkpoints.internal", "internal",
        "_a",         "mm2"};
    for (size_t i = 0; i < COUNT_OF(internal); i++)
        EXPECT(mirror_is_internal(&dotted, internal[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT(!mirror_is_internal(&dotted, others[i]));
    EXPECT(mirror_is_internal(&underscored, "north__checkpoints__internal"));
    EXPECT(mirror_is_internal(&blank, "checkpointsinternal"));
}

TEST(naming, heartbeats_are_known_after_any_number_of_hops) {
    EXPECT(mirror_is_heartbeats(&dotted, "heartbeats"));
    EXPECT(mirror_is_heartbeats(&identity, "a.b.heartbeats"));
    EXPECT(!mirror_is_heartbeats(&dotted, "myheartbeats"));
    EXPECT(!mirror_is_heartbeats(&blank, "myheartbeats"));
    EXPECT(!mirror_is_heartbeats(&dotted, "heartbeats.old"));
}

TEST(naming, a_name_shows_every_cluster_that_its_topic_has_been_on) {
    EXPECT(mirror_has_been_on(&dotted, "west.orders", "west"));
    EXPECT(mirror_has_been_on(&dotted, "north.west.orders", "west"));
    EXPECT(mirror_has_been_on(&underscored, "north__west__orders", "west"));
    EXPECT(mirror_has_been_on(&dotted, "north.us.west.orders", "us.west"));
    const char *others[] = {"west", "west.", "orders.west", "northwest.orders", "western.orders"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT(!mirror_has_been_on(&dotted, others[i], "west"));
}

TEST(naming, names_without_aliases_show_no_cycle) {
    EXPECT(!mirror_has_been_on(&identity, "west.orders", "west"));
    EXPECT(mirror_has_been_on(&identity, "west.heartbeats", "west"));
    EXPECT(!mirror_has_been_on(&blank, "orders", ""));
}

TEST(naming, a_partition_follows_the_last_dash) {
    klamm_arena *arena = test_arena(t);
    klamm_topic_partition parsed;
    EXPECT(mirror_parse_partition("a-1--2147483647", arena, &parsed));
    EXPECT_TEXT(parsed.topic, "a-1-");
    EXPECT_INT(parsed.partition, INT32_MAX);
    const char *wrong[] = {"", "a", "a-", "-1", "a-1x", "a-+1", "a-2147483648"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        EXPECT(!mirror_parse_partition(wrong[i], arena, &parsed));
}

TEST(naming, any_groups_id_survives_a_list) {
    klamm_arena *arena = test_arena(t);
    const char *pairs[][2] = {{"billing v2/é", "billing v2/é"},
                              {"a,b", "a%2Cb"},
                              {"100%2C", "100%252C"},
                              {"  a\t ", "%20 a%09%20"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        EXPECT_TEXT(mirror_escape_group(pairs[i][0], arena), pairs[i][1]);
        EXPECT_TEXT(mirror_unescape_group(pairs[i][1], arena), pairs[i][0]);
    }
    EXPECT_TEXT(mirror_unescape_group("50%x%4", arena), "50%x%4");
}
