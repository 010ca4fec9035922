#include "console/html.h"

#include "base/text.h"
#include "base/url_text.h"
#include "base/utf8.h"

#include <inttypes.h>

#define REPLACEMENT "\xef\xbf\xbd"

static bool is_control(uint8_t byte) {
    return (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') || byte == 0x7f;
}

/* U+0080 to U+009F, U+202A to U+202E, and U+2066 to U+2069. */
static bool is_hidden(const uint8_t *character, size_t size) {
    if (size == 2)
        return character[0] == 0xc2 && character[1] < 0xa0;
    return size == 3 && character[0] == 0xe2 &&
           ((character[1] == 0x80 && character[2] >= 0xaa && character[2] <= 0xae) ||
            (character[1] == 0x81 && character[2] >= 0xa6 && character[2] <= 0xa9));
}

static void append_text(struct buffer *out, const char *text) {
    enum { FIRST_CONTROL_PICTURE = 0x2400, DELETE_PICTURE = 0x2421 };
    for (struct bytes rest = bytes_of_text(text); rest.size > 0;) {
        size_t size = utf8_character_size(rest);
        uint8_t lead = rest.data[0];
        if (size == 0 || is_hidden(rest.data, size))
            buffer_append(out, REPLACEMENT, strlen(REPLACEMENT));
        else if (is_control(lead))
            buffer_printf(out, "&#%d;", lead < ' ' ? FIRST_CONTROL_PICTURE + lead : DELETE_PICTURE);
        else if (strchr("&<>\"'", lead))
            buffer_printf(out, "&#%d;", lead);
        else
            buffer_append(out, rest.data, size);
        rest = (struct bytes){rest.data + MAX(size, 1), rest.size - MAX(size, 1)};
    }
}

static void append_encoded(struct buffer *out, const char *text) {
    struct arena arena = {0};
    buffer_printf(out, "%s", url_encode(text, &arena));
    arena_free(&arena);
}

static bool take(const char **format, const char *conversion) {
    bool is_next = text_starts_with(*format, conversion);
    *format += is_next ? strlen(conversion) : 0;
    return is_next;
}

static void fill_in(struct buffer *out, void (*append)(struct buffer *, const char *),
                    const char *format, va_list arguments) {
    while (*format) {
        if (take(&format, "%s")) {
            const char *text = va_arg(arguments, const char *);
            append(out, text ? text : "");
        } else if (take(&format, "%d")) {
            buffer_printf(out, "%d", va_arg(arguments, int));
        } else if (take(&format, "%zu")) {
            buffer_printf(out, "%zu", va_arg(arguments, size_t));
        } else if (take(&format, "%" PRId64)) {
            buffer_printf(out, "%" PRId64, va_arg(arguments, int64_t));
        } else if (take(&format, "%.1f")) {
            buffer_printf(out, "%.1f", va_arg(arguments, double));
        } else if (take(&format, "%%")) {
            buffer_append(out, "%", 1);
        } else {
            size_t length = strcspn(format, "%");
            ASSERT(length > 0);
            buffer_append(out, format, length);
            format += length;
        }
    }
}

void html_printf(struct buffer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fill_in(out, append_text, format, arguments);
    va_end(arguments);
}

const char *html_url(struct arena *arena, const char *format, ...) {
    struct buffer url = {0};
    va_list arguments;
    va_start(arguments, format);
    fill_in(&url, append_encoded, format, arguments);
    va_end(arguments);
    const char *text = arena_text_n(arena, buffer_text(&url), url.size);
    buffer_free(&url);
    return text;
}

bool html_is_text(struct bytes bytes) {
    while (bytes.size > 0) {
        size_t size = utf8_character_size(bytes);
        if (size == 0 || is_control(bytes.data[0]))
            return false;
        bytes = (struct bytes){bytes.data + size, bytes.size - size};
    }
    return true;
}
