#include "base/text.h"
#include "config/setting.h"

/* As in Java, every control character counts as space. */
static bool is_blank(char c) { return (unsigned char)c <= ' '; }

char *text_trimmed(const char *text, size_t length, struct arena *arena) {
    for (; length > 0 && is_blank(text[0]); length--)
        text++;
    while (length > 0 && is_blank(text[length - 1]))
        length--;
    return arena_text_n(arena, text, length);
}

struct text_list text_list_split(const char *text, struct arena *arena) {
    while (text && *text && is_blank(*text))
        text++;
    if (!text || !*text)
        return (struct text_list){0};
    struct text_list list = {.count = 1};
    for (const char *c = text; *c; c++)
        list.count += *c == ',';
    list.items = ARENA_ARRAY(arena, const char *, list.count);
    for (size_t i = 0; i < list.count; i++) {
        size_t length = strcspn(text, ",");
        list.items[i] = text_trimmed(text, length, arena);
        text += length + 1;
    }
    return list;
}

char *text_list_join(struct text_list list, struct arena *arena) {
    struct buffer joined = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&joined, "%s%s", i > 0 ? "," : "", list.items[i]);
    char *text = arena_text(arena, buffer_text(&joined));
    buffer_free(&joined);
    return text;
}

bool text_list_holds(struct text_list list, const char *item) {
    for (size_t i = 0; i < list.count; i++) {
        if (text_equal(list.items[i], item))
            return true;
    }
    return false;
}
