/* base/bytes.h: a borrowed run of bytes, and big-endian access to unaligned memory. */
#pragma once

#include "base/base.h"

#include <endian.h>

/* Null (data == NULL) is distinct from empty, as it is on the wire. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

#define NULL_BYTES ((struct bytes){NULL, 0})
#define EMPTY_BYTES ((struct bytes){(const uint8_t *)"", 0})

static inline struct bytes bytes_of_text(const char *text) {
    return text ? (struct bytes){(const uint8_t *)text, strlen(text)} : NULL_BYTES;
}

/* Compares contents only: null equals empty. */
static inline bool bytes_equal(struct bytes a, struct bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* A copy on the heap, for bytes_free(). Null stays null. */
static inline struct bytes bytes_copy(struct bytes bytes) {
    return bytes.data ? (struct bytes){memory_copy(bytes.data, bytes.size), bytes.size} : bytes;
}

static inline void bytes_free(struct bytes bytes) { free((void *)bytes.data); }

#define DEFINE_BIG_ENDIAN(bits)                                                                    \
    static inline int##bits##_t load_i##bits(const void *from) {                                   \
        uint##bits##_t value;                                                                      \
        memcpy(&value, from, sizeof(value));                                                       \
        return (int##bits##_t)be##bits##toh(value);                                                \
    }                                                                                              \
    static inline void store_i##bits(void *to, int##bits##_t value) {                              \
        uint##bits##_t swapped = htobe##bits((uint##bits##_t)value);                               \
        memcpy(to, &swapped, sizeof(swapped));                                                     \
    }
DEFINE_BIG_ENDIAN(16) /* load_i16(), store_i16() */
DEFINE_BIG_ENDIAN(32)
DEFINE_BIG_ENDIAN(64)
#undef DEFINE_BIG_ENDIAN
