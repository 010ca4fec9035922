#include "../../../plugins/postgresql/names.h"
#include "fixture.h"

static const char *table_for(const char *format, const char *topic) {
    klamm_arena *arena = fresh_arena();
    struct pg_name name;
    if (!pg_name_parse(format, arena, &name))
        return "malformed";
    name = pg_name_for_topic(&name, topic, arena);
    return pg_name_quote(&name, arena);
}

TEST(names, a_format_splits_at_its_own_dots_and_not_at_the_topics) {
    EXPECT_TEXT(table_for("${topic}", "a.b"), "\"a.b\"");
    EXPECT_TEXT(table_for("Shop.${topic}_${topic}", "\"${topic}"),
                "\"Shop\".\"\"\"${topic}_\"\"${topic}\"");
    EXPECT_TEXT(table_for("d.\"a.\"\"b\".t", ""), "\"d\".\"a.\"\"b\".\"t\"");
}

TEST(names, malformed_ones_are_refused) {
    static const char *const formats[] = {"", ".", "a.", ".a", "a.b.c.d", "\"a", "\"a\"b", "\"\""};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        EXPECT_TEXT(table_for(formats[i], "t"), "malformed");
}

TEST(names, a_label_gives_back_any_name) {
    klamm_arena *arena = fresh_arena();
    char every_byte[256] = "";
    for (int i = 1; i < 256; i++)
        every_byte[i - 1] = (char)i;
    const char *label = pg_label_of(every_byte, "%2E.", arena);
    EXPECT(!strpbrk(label, ", \t\n$"));
    struct pg_name name;
    EXPECT(pg_label_parse(label, arena, &name));
    EXPECT_TEXT(name.parts[0], every_byte);
    EXPECT_TEXT(name.parts[1], "%2E.");
    EXPECT(!pg_label_parse("t", arena, &name) && !pg_label_parse("s.%0", arena, &name));
}
