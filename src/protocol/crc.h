/* protocol/crc.h: CRC-32C, the checksum of record batches and of our own files. */
#pragma once

#include "base/base.h"

/* The checksum of what `crc` covered followed by `data`. That of nothing is 0. */
uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size);

static inline uint32_t crc32c(const void *data, size_t size) {
    return crc32c_extend(0, data, size);
}
