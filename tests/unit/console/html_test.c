#include "console/html.h"
#include "console/words.h"
#include "support/test.h"

static const char *drawn(struct test *t, const char *text) {
    struct buffer out = {0};
    html_printf(&out, "<p>%s</p>", text);
    const char *markup = arena_text(t->arena, buffer_text(&out));
    buffer_free(&out);
    return markup;
}

TEST(html, what_is_put_in_stays_text) {
    EXPECT_TEXT(drawn(t, "<a b='c'>\"&%s"), "<p>&#60;a b=&#39;c&#39;&#62;&#34;&#38;%s</p>");
    EXPECT_TEXT(drawn(t, "é\x1b\x7f\n"), "<p>é&#9243;&#9249;\n</p>");
    EXPECT_TEXT(drawn(t, "\xc0\xbc\xe2<"), "<p>\ufffd\ufffd\ufffd&#60;</p>");
    EXPECT_TEXT(drawn(t, NULL), "<p></p>");
    EXPECT_TEXT(html_url(t->arena, "/g?id=%s&n=%d", "a b&c/\xff", 3), "/g?id=a%20b%26c%2F%FF&n=3");
}

TEST(html, no_bytes_become_markup_or_anything_but_text) {
    for (int round = 0; round < 2000; round++) {
        char text[13] = "";
        rng_fill(t->rng, text, sizeof(text) - 1);
        const char *inner = drawn(t, text) + strlen("<p>");
        EXPECT_TEXT(inner + strcspn(inner, "<>\"'"), "</p>");
        EXPECT(html_is_text(bytes_of_text(inner)));
    }
}

TEST(words, numbers_and_times_are_for_people) {
    EXPECT_TEXT(words_count(t->arena, 1002003), "1,002,003");
    EXPECT_TEXT(words_count(t->arena, -1), DASH);
    EXPECT_TEXT(words_rate(t->arena, 0.44), "0.4");
    EXPECT_TEXT(words_rate(t->arena, 1999.6), "2,000");
    EXPECT_TEXT(words_duration(t->arena, 119999), "119 s");
    EXPECT_TEXT(words_duration(t->arena, 3 * HOUR_MS), "3 h");
    EXPECT_TEXT(words_moment(t->arena, INT64_MAX), "292278994-08-17T07:12:55.807Z");
    EXPECT_TEXT(words_clip(t->arena, "aéb", 2), "a…");
}
