#include "base/base64.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct bytes bytes, struct buffer *out) {
    uint8_t *to = buffer_extend(out, (bytes.size + 2) / 3 * 4);
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            *to++ = (uint8_t)(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=');
    }
}

static int digit_of(uint8_t letter) {
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    if (letter >= 'a' && letter <= 'z')
        return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9')
        return letter - '0' + 52;
    return letter == '+' ? 62 : letter == '/' ? 63 : -1;
}

bool base64_decode(struct bytes text, struct buffer *out) {
    if (text.size % 4 != 0)
        return false;
    size_t length = text.size;
    while (length > 0 && text.size - length < 2 && text.data[length - 1] == '=')
        length--;
    uint8_t *to = buffer_reserve(out, length * 3 / 4);
    uint32_t bits = 0;
    for (size_t i = 0; i < length; i++) {
        int digit = digit_of(text.data[i]);
        if (digit < 0)
            return false;
        bits = bits << 6 | (uint32_t)digit;
        if (i % 4 > 0)
            *to++ = (uint8_t)(bits >> (6 - 2 * (i % 4)));
    }
    out->size += length * 3 / 4;
    return true;
}
