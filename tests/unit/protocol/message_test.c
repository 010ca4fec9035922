#include "schema/all.h"
#include "support/test.h"

#define BYTES(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

static bool decode(struct test *t, const struct message_type *type, int version, struct bytes bytes,
                   void *message) {
    struct reader reader = reader_of(bytes);
    return message_decode(type, &reader, version, t->arena, message, t->err);
}

static struct bytes encode(struct test *t, const struct message_type *type, int version,
                           const void *message) {
    struct buffer out = {0};
    message_encode(type, message, version, &out, NULL);
    struct bytes bytes = arena_bytes(t->arena, buffer_bytes(&out));
    buffer_free(&out);
    return bytes;
}

TEST(message, a_new_struct_has_the_schemas_defaults) {
    struct fetch_response_partition *partitions = fetch_response_partition_new(t->arena, 2);
    EXPECT_INT(partitions[1].last_stable_offset, -1);
    EXPECT_INT(partitions[1].diverging_epoch.end_offset, -1);
    EXPECT_TEXT(fetch_request_new(t->arena)->rack_id, "");
    EXPECT(!fetch_request_new(t->arena)->cluster_id);
}

TEST(message, null_and_empty_stay_apart_where_the_version_has_null) {
    struct metadata_request all = {.topic_count = -1}, decoded;
    EXPECT(bytes_equal(encode(t, &metadata_request_type, 1, &all), BYTES("\xff\xff\xff\xff")));
    EXPECT(bytes_equal(encode(t, &metadata_request_type, 0, &all), BYTES("\0\0\0\0")));
    EXPECT_OK(decode(t, &metadata_request_type, 1, BYTES("\xff\xff\xff\xff"), &decoded));
    EXPECT_INT(decoded.topic_count, -1);
    EXPECT(decoded.allow_auto_topic_creation);
    EXPECT_ERROR(decode(t, &metadata_request_type, 0, BYTES("\xff\xff\xff\xff"), &decoded),
                 INVALID_REQUEST, "topics may not be null in version 0");
}

TEST(message, a_tag_is_sent_only_when_set_and_an_unknown_one_is_skipped) {
    struct api_versions_response out = api_versions_response_defaults, decoded;
    EXPECT(bytes_equal(encode(t, &api_versions_response_type, 3, &out), BYTES("\0\0\1\0\0\0\0\0")));
    out.zk_migration_ready = true;
    EXPECT(bytes_equal(encode(t, &api_versions_response_type, 3, &out),
                       BYTES("\0\0\1\0\0\0\0\1\3\1\1")));
    EXPECT_OK(decode(t, &api_versions_response_type, 3, BYTES("\0\0\1\0\0\0\0\2\3\1\1\x63\2xy"),
                     &decoded));
    EXPECT(decoded.zk_migration_ready);
    EXPECT_INT(decoded.finalized_features_epoch, -1);
}

TEST(message, a_zero_byte_inside_a_string_comes_back_as_it_came) {
    struct bytes wire = BYTES("\0\3a\0b");
    struct group_metadata_key key;
    EXPECT_OK(decode(t, &group_metadata_key_type, 0, wire, &key));
    EXPECT(strlen(key.group) > 3);
    EXPECT(bytes_equal(encode(t, &group_metadata_key_type, 0, &key), wire));
}

TEST(message, a_count_allocates_nothing_until_the_bytes_could_hold_it) {
    struct metadata_request decoded;
    EXPECT_ERROR(decode(t, &metadata_request_type, 1, BYTES("\x7f\xff\xff\xff\0\0"), &decoded),
                 INVALID_REQUEST, "topics has a length of 2147483647 but only 2 bytes are left");
    EXPECT_INT(t->arena->size_bytes, 0);
}

TEST(message, too_many_elements_are_refused_before_they_are_allocated) {
    struct buffer wire = {0};
    write_uvarint(&wire, MESSAGE_MAX_ELEMENTS + 2);
    memset(buffer_extend(&wire, MESSAGE_MAX_ELEMENTS + 2), 1, MESSAGE_MAX_ELEMENTS + 2);
    struct delete_groups_request decoded;
    EXPECT_ERROR(decode(t, &delete_groups_request_type, 2, buffer_bytes(&wire), &decoded),
                 INVALID_REQUEST, "past the limit of 4000000 array elements");
    EXPECT_INT(t->arena->size_bytes, 0);
    buffer_free(&wire);
}

TEST(message, every_message_at_every_version_reads_back_and_no_prefix_of_it_does) {
    for (size_t i = 0; i < COUNT_OF(all_message_types); i++) {
        const struct message_type *type = all_message_types[i];
        void *decoded = layout_new(type->layout, t->arena, 1);
        for (int version = type->versions.min; version <= type->versions.max; version++) {
            struct bytes wire = encode(t, type, version, type->layout->defaults);
            EXPECT_OK(decode(t, type, version, wire, decoded));
            EXPECT(bytes_equal(encode(t, type, version, decoded), wire));
            for (size_t size = 0; size < wire.size; size++)
                EXPECT(!decode(t, type, version, (struct bytes){wire.data, size}, decoded));
        }
    }
}
