#include "config/json.h"

#include "base/utf8.h"

json_t *json_of_text(const char *text) {
    if (!text)
        return json_null();
    struct buffer clean = {0};
    for (struct bytes rest = bytes_of_text(text); rest.size > 0;) {
        size_t size = utf8_character_size(rest);
        if (size > 0)
            buffer_append(&clean, rest.data, size);
        else
            buffer_printf(&clean, "\xef\xbf\xbd");
        rest = (struct bytes){rest.data + MAX(size, 1), rest.size - MAX(size, 1)};
    }
    json_t *string = json_string(buffer_text(&clean));
    buffer_free(&clean);
    return string;
}

static int append_part(const char *part, size_t size, void *out) {
    buffer_append(out, part, size);
    return 0;
}

void json_append(struct buffer *out, const json_t *value, size_t flags) {
    int status =
        json_dump_callback(value, append_part, out, JSON_COMPACT | JSON_ENCODE_ANY | flags);
    ASSERT(status == 0);
}
