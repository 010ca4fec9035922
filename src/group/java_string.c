#include "group/java_string.h"

enum { REPLACEMENT_CHARACTER = 0xfffd, FIRST_SURROGATE_PAIR = 0x10000 };

static uint32_t next_code_point(const char **text) {
    const uint8_t *bytes = (const uint8_t *)*text;
    uint32_t point = bytes[0];
    int length = point >= 0xf8 ? 1 : point >= 0xf0 ? 4 : point >= 0xe0 ? 3 : point >= 0xc0 ? 2 : 1;
    *text += 1;
    if (length == 1)
        return point < 0x80 ? point : REPLACEMENT_CHARACTER;
    point &= 0x7fU >> length;
    for (int i = 1; i < length; i++, *text += 1) {
        if ((bytes[i] & 0xc0) != 0x80)
            return REPLACEMENT_CHARACTER;
        point = point << 6 | (bytes[i] & 0x3fU);
    }
    return point; /* C0 80, in which the codec holds a zero byte, comes out as zero. */
}

int32_t java_string_hash(const char *text) {
    uint32_t hash = 0;
    while (*text) {
        uint32_t point = next_code_point(&text);
        if (point >= FIRST_SURROGATE_PAIR) {
            hash = hash * 31 + 0xd800 + ((point - FIRST_SURROGATE_PAIR) >> 10);
            point = 0xdc00 + (point & 0x3ff);
        }
        hash = hash * 31 + point;
    }
    return (int32_t)hash;
}

size_t java_string_length(const char *text) {
    size_t length = 0;
    while (*text)
        length += next_code_point(&text) >= FIRST_SURROGATE_PAIR ? 2 : 1;
    return length;
}
