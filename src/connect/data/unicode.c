#include "connect/data/unicode.h"

#include "base/utf8.h"

/* How many bytes one replacement character stands for: the longest start of a character. Unlike
 * the Unicode standard, Java counts a surrogate as a character here. */
static size_t malformed_size(struct bytes text) {
    uint8_t lead = text.data[0];
    if (lead < 0xe0 || lead > 0xf4 || text.size < 2)
        return 1;
    uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    if (text.data[1] < lowest || text.data[1] > (lead == 0xf4 ? 0x8f : 0xbf))
        return 1;
    return text.size > 2 && (text.data[2] & 0xc0) == 0x80 ? 3 : 2;
}

uint32_t unicode_take(struct bytes *text) {
    size_t size = utf8_character_size(*text);
    uint32_t character = size > 1 ? text->data[0] & (0x7fu >> size) : text->data[0];
    for (size_t i = 1; i < size; i++)
        character = character << 6 | (text->data[i] & 0x3f);
    if (size == 0) {
        size = malformed_size(*text);
        character = REPLACEMENT_CHARACTER;
    }
    *text = (struct bytes){text->data + size, text->size - size};
    return character;
}

void unicode_write(uint32_t character, struct buffer *out) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    uint8_t *to = buffer_extend(out, size);
    for (size_t i = size - 1; i > 0; i--, character >>= 6)
        to[i] = (uint8_t)(0x80 | (character & 0x3f));
    to[0] = (uint8_t)(leads[size] | character);
}

bool unicode_is_valid(struct bytes text) {
    for (size_t at = 0, size; at < text.size; at += size) {
        uint64_t words[2];
        size = sizeof(words);
        if (text.size - at >= size) {
            memcpy(words, text.data + at, size);
            if (!((words[0] | words[1]) & UINT64_C(0x8080808080808080)))
                continue;
        }
        size = utf8_character_size((struct bytes){text.data + at, text.size - at});
        if (size == 0)
            return false;
    }
    return true;
}

struct bytes unicode_repaired(struct bytes text, struct arena *arena) {
    if (unicode_is_valid(text))
        return text;
    struct buffer out = {0};
    while (text.size > 0)
        unicode_write(unicode_take(&text), &out);
    return buffer_move_to(&out, arena);
}

uint32_t unicode_hash(struct bytes text) {
    uint32_t hash = 0;
    for (; text.size > 0 && text.data[0] < 0x80; text.size--)
        hash = 31 * hash + *text.data++;
    while (text.size > 0) {
        uint32_t character = unicode_take(&text);
        if (character > 0xffff)
            hash = 31 * (31 * hash + high_surrogate(character)) + low_surrogate(character);
        else
            hash = 31 * hash + character;
    }
    return hash;
}
