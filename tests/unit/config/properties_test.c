#include "fixture.h"

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

/* As "[key|value][key|value]". */
static const char *listed(struct test *t, const struct properties *properties) {
    EXPECT_OK(properties);
    const char *text = "";
    for (size_t i = 0; i < properties->entries.count; i++)
        text = arena_printf(t->arena, "%s[%s|%s]", text, properties->entries.items[i].key,
                            properties->entries.items[i].value);
    return text;
}

#define EXPECT_PARSED(text, expected) EXPECT_TEXT(listed(t, parse_bytes(t, BYTES(text))), expected)

TEST(properties, keep_key_order_and_copies_stand_alone) {
    struct properties *original = parsed(t, "b=2\nc=3\na=1\nb=two");
    struct properties copy = properties_copy(original);
    EXPECT(properties_equal(original, &copy));
    EXPECT(properties_remove(original, "c") && !properties_remove(original, "c"));
    properties_set(original, "a", properties_get(original, "a"));
    properties_set(original, "d", "3");
    EXPECT(!properties_equal(original, &copy));
    EXPECT_TEXT(listed(t, original), "[a|1][b|two][d|3]");
    EXPECT_TEXT(listed(t, &copy), "[a|1][b|two][c|3]");
    EXPECT_TEXT(properties_find(&copy, "b")->origin, "f:4");
    properties_free(&copy);
}

TEST(properties, a_key_ends_at_equals_colon_or_space) {
    EXPECT_PARSED("a=1\nb:2\nc 3\n  d \t= \t4\ne\nf==:\ng : x=y",
                  "[a|1][b|2][c|3][d|4][e|][f|=:][g|x=y]");
    EXPECT_PARSED("a\\=b\\:c\\ d=1", "[a=b:c d|1]");
}

TEST(properties, comments_take_whole_lines_and_never_continue) {
    EXPECT_PARSED("# a=1\n  ! b=2\\\nc=3 # kept\n\n", "[c|3 # kept]");
}

TEST(properties, a_backslash_joins_lines) {
    EXPECT_PARSED("a=1,\\\n   2,\\\r\n\t#3\nb=x\\\\\nc=end\\", "[a|1,2,#3][b|x\\][c|end]");
    EXPECT_PARSED("a=1\\\n\nb=2", "[a|1][b|2]");
    EXPECT_TEXT(properties_find(parsed(t, "a=1\\\n 2\n\nb=\\\n 3"), "b")->origin, "f:4");
}

TEST(properties, a_stray_space_after_the_backslash_still_joins_an_indented_line) {
    EXPECT_PARSED("a=1,\\  \n  2", "[a|1,2]");
    EXPECT_PARSED("a=\\ \nb=2", "[a| ][b|2]");
}

TEST(properties, escapes_are_javas) {
    EXPECT_PARSED("a=\\t\\n\\r\\f\\q\\#\\\\", "[a|\t\n\r\fq#\\]");
    EXPECT_PARSED("a=\\u00e9\\u20AC\\ud83d\\ude00\\ud83d", "[a|é€😀\xef\xbf\xbd]");
    EXPECT_ERROR(parse_bytes(t, BYTES("\na=C:\\users")), INVALID_CONFIG, "f:2: \\u needs four");
    EXPECT_ERROR(parse_bytes(t, BYTES("a=\\u0000")), INVALID_CONFIG, "not all zero");
}

TEST(properties, files_read_alike_however_they_were_saved) {
    const char *clean = "[a|é][b|2]";
    EXPECT_PARSED("a=é \t\r\nb=2 \r\n", clean);
    EXPECT_PARSED("a=é\rb=2\r", clean);
    EXPECT_PARSED("\357\273\277a=é\n\357\273\277b=2", clean);
    EXPECT_PARSED("a=\351\nb=2", clean);
    EXPECT_PARSED("\377\376a\0=\0\351\0\n\0b\0=\0002\0", clean);
    EXPECT_PARSED("\376\377\0a\0=\0\351\0\n\0b\0=\0002", clean);
    EXPECT_ERROR(parse_bytes(t, BYTES("a\0=\0001\0")), INVALID_CONFIG, "save it as UTF-8");
}

TEST(properties, have_limits) {
    char *huge = memset(arena_alloc(t->arena, PROPERTIES_MAX_FILE_BYTES + 1), 'k',
                        PROPERTIES_MAX_FILE_BYTES + 1);
    struct bytes text = {(uint8_t *)huge, PROPERTIES_MAX_FILE_BYTES + 1};
    EXPECT_ERROR(parse_bytes(t, text), INVALID_CONFIG, "limit of 4194304 bytes");
    text.size = PROPERTIES_MAX_KEY_BYTES + 1;
    EXPECT_ERROR(parse_bytes(t, text), INVALID_CONFIG, "the limit is 1024");

    struct buffer many = {0};
    for (int i = 0; i <= PROPERTIES_MAX_KEYS; i++)
        buffer_printf(&many, "%05d\n", i);
    EXPECT_ERROR(parse_bytes(t, buffer_bytes(&many)), INVALID_CONFIG, "f:10001: there are more");
    buffer_free(&many);
}
