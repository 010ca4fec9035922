/* base/utf8.h: tells UTF-8 from other bytes. */
#pragma once

#include "base/bytes.h"

/* The size of the character that starts the bytes, or 0 if they do not start with one in UTF-8. */
static inline size_t utf8_character_size(struct bytes bytes) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes.size == 0 || bytes.data[0] < 0x80)
        return MIN(bytes.size, 1);
    uint8_t lead = bytes.data[0];
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || size > bytes.size)
        return 0;
    uint32_t code = lead & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes.data[i] & 0x3f);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

/* The length of the longest start of the text that has at most `limit` bytes and whole characters.
 */
static inline int utf8_prefix_length(const char *text, int limit) {
    int length = (int)strnlen(text, (size_t)limit);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}
