#include "text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The arena's memory is zeroed, so the spare byte terminates the text. */
char *pg_text_extend(struct pg_text *text, size_t size) {
    if (text->capacity - text->size <= size) {
        text->capacity = 2 * text->size + size + 16;
        char *larger = klamm_allocate(text->arena, text->capacity, 1);
        if (text->data)
            memcpy(larger, text->data, text->size);
        text->data = larger;
    }
    text->size += size;
    return text->data + text->size - size;
}

void pg_text_add_bytes(struct pg_text *text, const void *data, size_t size) {
    if (size > 0)
        memcpy(pg_text_extend(text, size), data, size);
}

void pg_text_add_char(struct pg_text *text, char c) { *pg_text_extend(text, 1) = c; }

void pg_text_add(struct pg_text *text, const char *more) {
    pg_text_add_bytes(text, more, strlen(more));
}

void pg_text_printf(struct pg_text *text, const char *format, ...) {
    char small[128];
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(small, sizeof(small), format, arguments);
    va_end(arguments);
    if (size < sizeof(small)) {
        pg_text_add_bytes(text, small, size);
        return;
    }
    va_start(arguments, format);
    vsnprintf(pg_text_extend(text, size), size + 1, format, arguments);
    va_end(arguments);
}

void pg_text_add_name(struct pg_text *text, const char *name) {
    pg_text_add_char(text, '"');
    for (; *name; name++) {
        if (*name == '"')
            pg_text_add_char(text, '"');
        pg_text_add_char(text, *name);
    }
    pg_text_add_char(text, '"');
}

const char *pg_text_get(const struct pg_text *text) { return text->data ? text->data : ""; }

char *pg_copy(klamm_arena *arena, const char *data, size_t size) {
    char *copy = klamm_allocate(arena, size + 1, 1);
    if (size > 0)
        memcpy(copy, data, size);
    return copy;
}

int pg_hex_digit(char c) {
    return c >= '0' && c <= '9'   ? c - '0'
           : c >= 'a' && c <= 'f' ? c - 'a' + 10
           : c >= 'A' && c <= 'F' ? c - 'A' + 10
                                  : -1;
}

char *pg_percent_decode(klamm_arena *arena, const char *data, size_t size) {
    char *decoded = klamm_allocate(arena, size + 1, 1), *out = decoded;
    for (size_t i = 0; i < size; i++) {
        if (data[i] != '%') {
            *out++ = data[i];
            continue;
        }
        if (size - i < 3)
            return NULL;
        int high = pg_hex_digit(data[i + 1]), low = pg_hex_digit(data[i + 2]);
        if (high < 0 || low < 0 || high + low == 0)
            return NULL;
        *out++ = (char)(high * 16 + low);
        i += 2;
    }
    return decoded;
}

bool pg_parse_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return end != text && !*end && errno == 0;
}

struct pg_list pg_list_of(const klamm_config *config, const char *key, klamm_arena *arena) {
    struct pg_list list;
    list.items = klamm_config_list(config, key, arena, &list.count);
    return list;
}

bool pg_list_has(struct pg_list list, const char *item) {
    for (size_t i = 0; i < list.count; i++) {
        if (pg_equal(list.items[i], item))
            return true;
    }
    return false;
}
