#include "fixture.h"

#include "group/java_string.h"

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define OFFSET_KEY BYTES("\0\1\0\1g\0\1t\0\0\0\2")
#define GROUP_KEY BYTES("\0\2\0\1g")

TEST(records, group_goes_to_the_partition_that_kafka_picks) {
    EXPECT_INT(group_partition_for("group-46b0ea9426cf", 50), 40);
    EXPECT_INT(group_partition_for("", 50), 0);
    EXPECT_INT(java_string_hash("polygenelubricants"), INT32_MIN);
    EXPECT_INT(group_partition_for("polygenelubricants", 50), 0);
    EXPECT_INT(java_string_hash("é€"), 0xe9 * 31 + 0x20ac);
    EXPECT_INT(java_string_hash("😀"), 0xd83d * 31 + 0xde00);
    EXPECT_INT(java_string_hash("a\xc0\x80"), 'a' * 31);
    EXPECT_INT(java_string_length("\xe2\x82"), 1);
}

TEST(records, offset_is_written_as_kafka_writes_it) {
    struct fixture *f = fixture_new(t);
    COMMIT(f, "z", .partition = 2, .offset = 5, .leader_epoch = 3, .metadata = "m");
    struct bytes fields = BYTES("\0\4"
                                "\0\0\0\0\0\0\0\5"
                                "\0\0\0\3"
                                "\2m"
                                "\0\0\0\0\0\x0f\x42\x40"
                                "\1\0\x10");
    struct buffer expected = {0};
    buffer_append(&expected, fields.data, fields.size);
    buffer_append(&expected, image_find_topic(&f->image, "t")->id.bytes, sizeof(struct uuid));
    EXPECT_INT(f->log.count, 1);
    EXPECT(bytes_equal(f->log.items[0].key, OFFSET_KEY));
    EXPECT(bytes_equal(f->log.items[0].value, buffer_bytes(&expected)));
    buffer_free(&expected);
}

TEST(records, oldest_formats_are_read) {
    struct fixture *f = fixture_new(t);
    ARRAY_PUSH(&f->log,
               (struct stored_record){BYTES("\0\0\0\1g\0\1t\0\0\0\2"), BYTES("\0\0"
                                                                             "\0\0\0\0\0\0\0\5"
                                                                             "\0\0"
                                                                             "\0\0\0\0\0\0\0\1")});
    ARRAY_PUSH(&f->log, (struct stored_record){GROUP_KEY, BYTES("\0\0"
                                                                "\0\1p\0\0\0\7\0\1r\0\1m"
                                                                "\0\0\0\1"
                                                                "\0\1m\0\1c\0\1h\0\0\x27\x10"
                                                                "\0\0\0\0\0\0\0\0")});
    restart(f);
    EXPECT_TEXT(offsets(f), "t-2=5");
    EXPECT_TEXT(describe(f), "Stable c");
}

TEST(records, unknown_type_is_skipped_but_an_unreadable_value_is_an_error) {
    struct fixture *f = fixture_new(t);
    EXPECT_OK(groups_replay(f->groups, BYTES("\0\x63?"), BYTES("?"), t->err));
    EXPECT_ERROR(groups_replay(f->groups, NULL_BYTES, BYTES("?"), t->err), CORRUPT_MESSAGE,
                 "has no record type");
    EXPECT_ERROR(groups_replay(f->groups, OFFSET_KEY, BYTES("\0\x09"), t->err), CORRUPT_MESSAGE,
                 "9");
    EXPECT_ERROR(groups_replay(f->groups, GROUP_KEY, BYTES("\0\3\0"), t->err), CORRUPT_MESSAGE,
                 "protocol_type");
    EXPECT_TEXT(describe(f), "Dead");
}
