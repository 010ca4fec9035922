#include "base/logger.h"
#include "base/metrics.h"
#include "base/text.h"
#include "support/test.h"

TEST(text, a_number_is_the_whole_text_and_in_range) {
    int32_t value;
    EXPECT(text_to_i32("-2147483648", &value) && value == INT32_MIN);
    EXPECT(text_to_i32("+7", &value) && value == 7);
    const char *const others[] = {"", "-", " 1", "1 ", "1x", "0x10", "2147483648"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT(!text_to_i32(others[i], &value));
    EXPECT(!text_to_i64("9223372036854775808", &(int64_t){0}));
}

TEST(err, context_goes_in_front_and_the_code_stays) {
    fail(t->err, CORRUPT_MESSAGE, "bad %s", "CRC");
    EXPECT_ERROR(err_prefix(t->err, "segment %d", 7), CORRUPT_MESSAGE, "segment 7: bad CRC");
}

TEST(err, a_long_message_is_cut_between_characters) {
    const char *text = "x";
    for (int i = 0; i < 400; i++)
        text = arena_printf(t->arena, "%s\xc3\xa9", text);
    fail(t->err, INVALID_REQUEST, "%s", text);
    EXPECT(text_ends_with(t->err->message, "\xc3\xa9..."));
}

TEST(err, any_number_from_a_peer_has_a_name) {
    EXPECT_TEXT(kafka_code_name(-1), "UNKNOWN_SERVER_ERROR");
    EXPECT_TEXT(kafka_code_name(100), "UNKNOWN_TOPIC_ID");
    EXPECT_TEXT(kafka_code_name(-2), "UNKNOWN_ERROR_CODE");
    EXPECT_TEXT(kafka_code_name(30000), "UNKNOWN_ERROR_CODE");
}

TEST(logger, a_name_from_a_client_cannot_start_a_line) {
    LOG_WARN("group '%s'", "a\nERROR forged");
    EXPECT_TEXT(test_logged(t), "WARN group 'a\\x0aERROR forged'\n");
}

TEST(metrics, a_label_stays_inside_its_quotes) {
    struct buffer out = {0};
    metrics_sample(&out, "total", "name", "a\"b\\c\nd", 3);
    EXPECT_TEXT(buffer_text(&out), "total{name=\"a\\\"b\\\\c\\nd\"} 3\n");
    buffer_free(&out);
}
