/* base/buffer.h: bytes on the heap that grow at the end. A zeroed buffer is empty and ready. */
#pragma once

#include "base/bytes.h"

#include <stdarg.h>

struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Releases the memory and leaves an empty buffer. */
void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and returns where they go, without counting them as used. */
NEVER_NULL static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (UNLIKELY(!buffer->data || buffer->capacity - buffer->size < extra))
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

/* Adds `extra` bytes for the caller to fill in. The pointer lasts until the buffer next grows. */
NEVER_NULL static inline uint8_t *buffer_extend(struct buffer *buffer, size_t extra) {
    uint8_t *end = buffer_reserve(buffer, extra);
    buffer->size += extra;
    return end;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size) {
    if (size > 0)
        memcpy(buffer_extend(buffer, size), data, size);
}

static inline struct bytes buffer_bytes(const struct buffer *buffer) {
    return buffer->data ? (struct bytes){buffer->data, buffer->size} : EMPTY_BYTES;
}

PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
/* The contents as a C string, which lasts until the buffer next changes. */
NEVER_NULL char *buffer_text(struct buffer *buffer);
/* Removes the first `size` bytes. */
void buffer_drop_front(struct buffer *buffer, size_t size);
