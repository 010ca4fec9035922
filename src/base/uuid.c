#include "base/uuid.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
enum { TEXT_LENGTH = 22, DIGIT_BITS = 6 };

struct uuid uuid_random(struct rng *rng) {
    struct uuid uuid;
    do {
        rng_fill(rng, uuid.bytes, sizeof(uuid.bytes));
        uuid.bytes[6] = (uuid.bytes[6] & 0x0f) | 0x40; /* Version 4, which no reserved id has. */
        uuid.bytes[8] = (uuid.bytes[8] & 0x3f) | 0x80;
    } while (uuid_format(uuid).text[0] == '-');
    return uuid;
}

struct uuid_text uuid_format(struct uuid uuid) {
    struct uuid_text out = {{0}};
    uint32_t pending = 0;
    int pending_bits = 0, length = 0;
    for (size_t i = 0; i < sizeof(uuid.bytes); i++) {
        pending = pending << 8 | uuid.bytes[i];
        for (pending_bits += 8; pending_bits >= DIGIT_BITS; pending_bits -= DIGIT_BITS)
            out.text[length++] = alphabet[pending >> (pending_bits - DIGIT_BITS) & 63];
    }
    out.text[length] = alphabet[pending << (DIGIT_BITS - pending_bits) & 63];
    return out;
}

bool uuid_parse(const char *text, struct uuid *uuid) {
    if (strlen(text) != TEXT_LENGTH)
        return false;
    uint32_t pending = 0;
    int pending_bits = 0, size = 0;
    for (int i = 0; i < TEXT_LENGTH; i++) {
        const char *digit = strchr(alphabet, text[i]);
        if (!digit)
            return false;
        pending = pending << DIGIT_BITS | (uint32_t)(digit - alphabet);
        pending_bits += DIGIT_BITS;
        if (pending_bits >= 8) {
            pending_bits -= 8;
            uuid->bytes[size++] = (uint8_t)(pending >> pending_bits);
        }
    }
    return true;
}
