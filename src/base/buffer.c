#include "base/buffer.h"

#include <stdio.h>

enum { SMALLEST_CAPACITY = 64 };

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t extra) {
    ASSERT(extra <= SIZE_MAX / 4 - buffer->size);
    size_t needed = MAX(buffer->size + extra, SMALLEST_CAPACITY);
    buffer->capacity = MAX(needed, buffer->capacity * 2);
    buffer->data = memory_resize(buffer->data, buffer->capacity);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char *end = (char *)buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->size;
    int length = vsnprintf(end, room, format, arguments);
    ASSERT(length >= 0);
    if ((size_t)length >= room) {
        room = (size_t)length + 1;
        vsnprintf((char *)buffer_reserve(buffer, room), room, format, again);
    }
    va_end(again);
    buffer->size += (size_t)length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer->data;
}

void buffer_drop_front(struct buffer *buffer, size_t size) {
    ASSERT(size <= buffer->size);
    buffer->size -= size;
    if (size > 0 && buffer->size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size);
}
