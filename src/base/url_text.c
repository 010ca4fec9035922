#include "base/url_text.h"

#include <ctype.h>
#include <stdio.h>

static char *encode(const char *text, const char *kept, struct arena *arena) {
    char *encoded = arena_alloc(arena, 3 * strlen(text) + 1), *next = encoded;
    for (; *text; text++)
        if (strchr(kept, *text))
            *next++ = *text;
        else
            next += snprintf(next, 4, "%%%02X", (uint8_t)*text);
    *next = '\0';
    return encoded;
}

char *url_encode(const char *text, struct arena *arena) {
    return encode(text, LETTERS_AND_DIGITS "-._~", arena);
}

char *url_encode_path(const char *text, struct arena *arena) {
    return encode(text, LETTERS_AND_DIGITS "-._~/", arena);
}

char *url_decode_form(const char *text, struct arena *arena) {
    char *decoded = arena_alloc(arena, strlen(text) + 1), *next = decoded;
    for (; *text; text++) {
        long escaped = 0;
        if (*text == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]))
            escaped = strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
        *next++ = (char)(escaped ? escaped : *text == '+' ? ' ' : *text);
        text += escaped ? 2 : 0;
    }
    *next = '\0';
    return decoded;
}
