#include "protocol/crc.h"

#include <isa-l/crc.h>

uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size) {
    uint8_t *next = (uint8_t *)data; /* ISA-L only reads it. */
    while (size > 0) {
        size_t step = MIN(size, (size_t)GIB); /* ISA-L counts in an int. */
        crc = ~crc32_iscsi(next, (int)step, ~crc);
        next += step;
        size -= step;
    }
    return crc;
}
