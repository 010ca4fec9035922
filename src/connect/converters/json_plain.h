/* connect/converters/json_plain.h: the inner loop of reading and of writing a JSON string. */
#pragma once

#include "base/bytes.h"

/* The first quote, backslash, control character or byte beyond ASCII; or else the end. */
static inline const uint8_t *json_skip_plain(const uint8_t *at, const uint8_t *end) {
    const uint64_t ones = UINT64_MAX / 255;
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof(word));
        word = le64toh(word);
        /* The top bit of such a byte gets set. A borrow spoils only the bytes after the first. */
        uint64_t found = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                         ((word ^ ones * '\\') - ones);
        if (found & ones * 0x80)
            return at + __builtin_ctzll(found & ones * 0x80) / 8;
    }
    while (at < end && *at >= ' ' && *at < 0x80 && *at != '"' && *at != '\\')
        at++;
    return at;
}
