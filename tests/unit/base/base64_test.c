#include "base/base64.h"
#include "support/test.h"

TEST(base64, agrees_with_the_vectors_of_rfc_4648) {
    static const char *const pairs[][2] = {
        {"", ""},
        {"f", "Zg=="},
        {"fo", "Zm8="},
        {"foo", "Zm9v"},
        {"foob", "Zm9vYg=="},
        {"fooba", "Zm9vYmE="},
        {"\xfb\xff\xbf", "+/+/"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct buffer text = {0}, bytes = {0};
        base64_encode(bytes_of_text(pairs[i][0]), &text);
        EXPECT_TEXT(buffer_text(&text), pairs[i][1]);
        EXPECT(base64_decode(buffer_bytes(&text), &bytes));
        EXPECT_TEXT(buffer_text(&bytes), pairs[i][0]);
        buffer_free(&text);
        buffer_free(&bytes);
    }
}

TEST(base64, refuses_what_is_not) {
    static const char *const texts[] = {"Zg", "Z===", "====", "Zg==Zg==", "Zm9 ", "Zm-_"};
    struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        EXPECT(!base64_decode(bytes_of_text(texts[i]), &bytes));
    EXPECT_INT(bytes.size, 0);
    buffer_free(&bytes);
}
