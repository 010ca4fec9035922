/* What libklamm promises before it has reached any broker. */
#include "os/loop.h"
#include "support/test.h"

#include <klamm/admin.h>
#include <sys/resource.h>

#define EXPECT_REFUSED(call, code, message_part)                                                   \
    do {                                                                                           \
        klamm_error *error = (call);                                                               \
        EXPECT(error);                                                                             \
        EXPECT_CONTAINS(klamm_error_message(error), message_part);                                 \
        EXPECT_INT(klamm_error_code(error), code);                                                 \
        klamm_error_free(error);                                                                   \
    } while (false)

#define EXPECT_AT(type, field, offset) EXPECT_INT(offsetof(type, field), offset)

TEST(abi, fields_stay_where_they_are) {
    const size_t pointer = sizeof(void *);
    EXPECT_INT(sizeof(klamm_property), 2 * pointer);
    EXPECT_AT(klamm_property, value, pointer);
    EXPECT_AT(klamm_admin_options, property_count, 4);
    EXPECT_AT(klamm_admin_options, properties, 8);
    EXPECT_AT(klamm_admin_options, bootstrap_servers, 8 + pointer);
    EXPECT_AT(klamm_call_options, timeout_ms, 4);
    EXPECT_AT(klamm_topic_options, timeout_ms, 4);
    EXPECT_AT(klamm_topic_options, partition_count, 8);
    EXPECT_AT(klamm_topic_options, replication_factor, 12);
    EXPECT_AT(klamm_topic_options, settings, 16);
    EXPECT_AT(klamm_topic_options, setting_count, 16 + pointer);
}

TEST(abi, older_options_are_read_no_further_than_their_size) {
    klamm_admin_options older = {.struct_size = 4, .bootstrap_servers = "not looked at"};
    klamm_admin *admin;
    EXPECT(!klamm_admin_open(&older, &admin));
    klamm_admin_close(admin);
}

TEST(abi, newer_options_pass_unless_they_are_used) {
    struct {
        klamm_admin_options known;
        uint64_t unknown;
    } newer = {{.struct_size = sizeof(newer)}};
    klamm_admin *admin;
    EXPECT(!klamm_admin_open(&newer.known, &admin));
    klamm_admin_close(admin);
    newer.unknown = 1;
    EXPECT_REFUSED(klamm_admin_open(&newer.known, &admin), INVALID_REQUEST, "upgrade");
    EXPECT(!admin);
    EXPECT_REFUSED(klamm_admin_open(&(klamm_admin_options){0}, &admin), INVALID_REQUEST, "_INIT");
}

TEST(abi, bad_arguments_are_errors) {
    klamm_admin_options options = KLAMM_ADMIN_OPTIONS_INIT;
    options.properties = &(klamm_property){"security.protocol", "TLS"};
    options.property_count = 1;
    klamm_admin *admin;
    EXPECT_REFUSED(klamm_admin_open(&options, &admin), INVALID_CONFIG, "expected PLAINTEXT, SSL");
    EXPECT_REFUSED(klamm_admin_delete_topic(NULL, "t", NULL), INVALID_REQUEST, "handle is NULL");

    options.property_count = 0;
    options.bootstrap_servers = "127.0.0.1:1"; /* Each call below fails before it connects. */
    EXPECT(!klamm_admin_open(&options, &admin));
    const char *huge = arena_printf(t->arena, "%040000d", 0);
    EXPECT_REFUSED(klamm_admin_delete_topic(admin, NULL, NULL), INVALID_REQUEST, "name is NULL");
    EXPECT_REFUSED(klamm_admin_delete_topic(admin, huge, NULL), INVALID_REQUEST, "32767 bytes");
    EXPECT_REFUSED(klamm_admin_list_topics(admin, NULL, NULL), INVALID_REQUEST, "list is NULL");
    klamm_topic_options topic = KLAMM_TOPIC_OPTIONS_INIT;
    topic.replication_factor = 65537;
    EXPECT_REFUSED(klamm_admin_create_topic(admin, "t", &topic), INVALID_REQUEST, "0 to 32767");
    EXPECT_REFUSED(klamm_admin_alter_settings(admin, KLAMM_RESOURCE_BROKER, "", NULL, 0, NULL),
                   INVALID_REQUEST, "broker's id");
    EXPECT_REFUSED(klamm_admin_alter_settings(admin, 9, "t", NULL, 0, NULL), INVALID_REQUEST,
                   "no klamm_resource 9");
    klamm_admin_close(admin);
}

TEST(abi, a_process_that_is_out_of_descriptors_gets_an_error) {
    loop_free(loop_new()); /* libuv sets itself up once, and cannot report a failure in that. */
    klamm_admin *admin;
    EXPECT(!klamm_admin_open(NULL, &admin));
    struct rlimit usual;
    EXPECT(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}) == 0);
    klamm_error *outcome = klamm_admin_delete_topic(admin, "never-sent", NULL);
    EXPECT(setrlimit(RLIMIT_NOFILE, &usual) == 0);
    EXPECT_REFUSED(outcome, NETWORK_EXCEPTION, "too many open files");
    klamm_admin_close(admin);
}

TEST(abi, the_fields_of_descriptions_and_offsets_stay_where_they_are) {
    const size_t pointer = sizeof(void *);
    EXPECT_AT(klamm_topic_partition, partition, pointer);
    EXPECT_AT(klamm_offset, offset, 2 * pointer);
    EXPECT_AT(klamm_group_options, id, 8);
    EXPECT_AT(klamm_group_options, epoch, 8 + 4 * pointer);
    EXPECT_AT(klamm_group_options, coordinator, 16 + 4 * pointer);
    EXPECT_AT(klamm_member_options, id, 8);
    EXPECT_AT(klamm_member_options, rack_id, 8 + 4 * pointer);
    EXPECT_AT(klamm_member_options, assigned, 8 + 8 * pointer);
    EXPECT_AT(klamm_member_options, flags, 8 + 12 * pointer);
}

TEST(abi, bad_items_are_refused_before_anything_is_sent) {
    klamm_admin *admin;
    EXPECT(!klamm_admin_open(NULL, &admin));
    klamm_offset twice[] = {{"t", 1, 5}, {"u", 1, 5}, {"t", 1, 6}};
    klamm_outcome_list *list;
    EXPECT_REFUSED(klamm_admin_list_offsets(admin, twice, 3, NULL, &list), INVALID_REQUEST,
                   "t-1: it is named twice");
    EXPECT(!list);
    EXPECT_REFUSED(
        klamm_admin_alter_group_offsets(admin, "g", &(klamm_offset){"t", 0, -1}, 1, NULL, NULL),
        INVALID_REQUEST, "is -1; expected 0 or more");
    EXPECT_REFUSED(klamm_admin_alter_share_offsets(admin, NULL, twice, 1, NULL, NULL),
                   INVALID_REQUEST, "the group's id is NULL");
    EXPECT_REFUSED(klamm_admin_delete_groups(admin, NULL, 100001, NULL, NULL), INVALID_REQUEST,
                   "the limit is 100000");
    EXPECT_REFUSED(klamm_admin_elect_leaders(admin, KLAMM_ELECTION_UNCLEAN,
                                             &(klamm_topic_partition){"t", -1}, 1, NULL, NULL),
                   INVALID_REQUEST, "a partition of 't' is -1");
    klamm_admin_close(admin);
}
