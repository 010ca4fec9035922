#include "client/partitioner.h"

static uint32_t load_little_endian(const uint8_t *data, size_t size) {
    uint32_t word = 0;
    memcpy(&word, data, size);
    return le32toh(word);
}

uint32_t murmur2(struct bytes bytes) {
    const uint32_t seed = 0x9747b28c, multiplier = 0x5bd1e995;
    uint32_t hash = seed ^ (uint32_t)bytes.size;
    size_t done = 0;
    for (; bytes.size - done >= 4; done += 4) {
        uint32_t word = load_little_endian(bytes.data + done, 4) * multiplier;
        hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
    }
    if (done < bytes.size)
        hash = (hash ^ load_little_endian(bytes.data + done, bytes.size - done)) * multiplier;
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}
