/* Descriptions of groups, as callers build them and as brokers' replies give them. */
#include "admin/described.h"
#include "support/test.h"

static void free_group(void *group) { klamm_group_free(group); }

static klamm_group *new_group(struct test *t) {
    klamm_group_options options = KLAMM_GROUP_OPTIONS_INIT;
    options.id = "g";
    options.type = KLAMM_GROUP_SHARE;
    klamm_group *group;
    EXPECT(!klamm_group_new(&options, &group));
    arena_defer(t->arena, free_group, group);
    return group;
}

static klamm_group *with_member(klamm_group *group, const char *id, const char *rack) {
    klamm_member_options options = KLAMM_MEMBER_OPTIONS_INIT;
    options.id = id;
    options.rack_id = rack;
    options.assigned = (klamm_topic_partition[]){{"t", 1}, {"t", 0}};
    options.assigned_count = 2;
    EXPECT(!klamm_group_add_member(group, &options));
    return group;
}

TEST(description, an_absent_rack_differs_from_every_string) {
    const char *const racks[] = {NULL, "", "null", "a", "\"a\"", "\\x01", "\x01"};
    for (size_t i = 0; i < COUNT_OF(racks); i++) {
        for (size_t j = 0; j < COUNT_OF(racks); j++) {
            klamm_group *a = with_member(new_group(t), "m", racks[i]);
            klamm_group *b = with_member(new_group(t), "m", racks[j]);
            EXPECT_INT(klamm_member_rack_id(klamm_group_member(a, 0)) == NULL, i == 0);
            EXPECT_INT(klamm_member_equal(klamm_group_member(a, 0), klamm_group_member(b, 0)),
                       i == j);
            EXPECT_INT(klamm_group_equal(a, b), i == j);
        }
    }
}

TEST(description, the_order_of_building_makes_no_difference) {
    EXPECT(klamm_group_equal(with_member(with_member(new_group(t), "x", "a"), "y", NULL),
                             with_member(with_member(new_group(t), "y", NULL), "x", "a")));
}

TEST(description, the_printed_form_has_the_rack) {
    klamm_group *group = with_member(with_member(new_group(t), "x", "a\n"), "y", NULL);
    char text[512];
    size_t length = klamm_member_format(klamm_group_member(group, 0), text, sizeof(text));
    EXPECT_TEXT(text,
                "(id=\"x\", instance_id=null, rack_id=\"a\\x0a\", client_id=\"\", host=\"\", "
                "epoch=0, classic=false, topics=[], pattern=null, assigned=[\"t\":0, \"t\":1])");
    EXPECT_INT(length, strlen(text));
    length = klamm_group_format(group, text, sizeof(text));
    EXPECT_CONTAINS(text, "(id=\"y\", instance_id=null, rack_id=null,");
    EXPECT_INT(klamm_group_format(group, NULL, 0), length);
    EXPECT_INT(klamm_group_format(group, text, 4), length);
    EXPECT_TEXT(text, "(id");
}

TEST(description, a_member_needs_an_id) {
    klamm_group *group = new_group(t);
    klamm_error *error = klamm_group_add_member(group, NULL);
    EXPECT_TEXT(klamm_error_message(error), "the member's id is NULL");
    klamm_error_free(error);
    EXPECT_INT(klamm_group_member_count(group), 0);
}

static const char *classic_rack(struct test *t, const uint8_t *metadata, size_t size) {
    struct describe_groups_response_member member = {
        .member_id = "m", .member_metadata = {arena_copy(t->arena, metadata, size), size}};
    klamm_group *group = described_classic(&(struct describe_groups_response_group){
        .group_id = "g", .protocol_type = "consumer", .members = &member, .member_count = 1});
    arena_defer(t->arena, free_group, group);
    return klamm_member_rack_id(klamm_group_member(group, 0));
}

TEST(description, a_damaged_subscription_has_no_rack) {
    /* Version 3, the topic "t", no user data or partitions, generation 1 and the rack "r1". */
    uint8_t metadata[] = {0, 3, 0, 0, 0, 1, 0, 1, 't', 0, 0,   0,  0,
                          0, 0, 0, 0, 0, 0, 0, 1, 0,   2, 'r', '1'};
    EXPECT_TEXT(classic_rack(t, metadata, sizeof(metadata)), "r1");
    for (size_t size = 0; size < sizeof(metadata); size++)
        EXPECT(!classic_rack(t, metadata, size));
    metadata[0] = 0x7f;
    EXPECT_TEXT(classic_rack(t, metadata, sizeof(metadata)), "r1");
    metadata[0] = 0xff;
    EXPECT(!classic_rack(t, metadata, sizeof(metadata)));
}

TEST(description, a_streams_group_has_its_topology_and_its_members_processes) {
    struct streams_group_describe_response_topic_info shuffled = {"shuffled"};
    struct streams_group_describe_response_subtopology parts[] = {
        {"1", .repartition_source_topics = &shuffled, 1},
        {"0", (const char *[]){"b", "a"}, 2, &shuffled.name, 1}};
    struct streams_group_describe_response_member member = {
        .member_id = "m",
        .process_id = "p",
        .user_endpoint = &(struct streams_group_describe_response_endpoint){"::1", 80},
        .client_tags = (struct streams_group_describe_response_tag[]){{"z", "1"}, {"a", "2"}},
        .client_tag_count = 2,
        .assignment = {&(struct streams_group_describe_response_task_ids){"1", &(int32_t){3}, 1},
                       1}};
    klamm_group *group = described_streams(&(struct streams_group_describe_response_group){
        .group_id = "g",
        .topology = &(struct streams_group_describe_response_topology){0, parts, 2},
        .members = &member,
        .member_count = 1});
    arena_defer(t->arena, free_group, group);
    char text[1024];
    klamm_group_format(group, text, sizeof(text));
    EXPECT_CONTAINS(text,
                    "assigned=[\"shuffled\":3], active_tasks=[\"1\":3], process_id=\"p\", "
                    "endpoint=\"[::1]:80\", tags=[\"a\":\"2\", \"z\":\"1\"])], "
                    "subtopology=(id=\"0\", sources=[\"a\", \"b\"], repartition_sources=[], "
                    "repartition_sinks=[\"shuffled\"], changelogs=[]), subtopology=(id=\"1\"");
    EXPECT(!klamm_group_subtopology(group, 2));
}
