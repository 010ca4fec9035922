#include "base/base.h"

#include "base/logger.h"

#include <stdarg.h>
#include <stdio.h>

static _Noreturn PRINTF_LIKE(1, 2) void give_up(const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    if (logger_is_json())
        logger_write_last_words(message);
    else
        fprintf(stderr, "klamm: %s\n", message);
    abort();
}

void assertion_failed(const char *file, int line, const char *condition) {
    give_up("bug at %s:%d: assertion failed: %s", file, line, condition);
}

static void *checked(void *memory, size_t size) {
    if (UNLIKELY(!memory))
        give_up("out of memory while allocating %zu bytes", size);
    return memory;
}

void *memory_alloc(size_t size) { return checked(malloc(MAX(size, 1)), size); }

void *memory_zeroed(size_t count, size_t size) {
    return checked(calloc(MAX(count, 1), MAX(size, 1)), count * size);
}

void *memory_resize(void *memory, size_t size) {
    return checked(realloc(memory, MAX(size, 1)), size);
}

void *memory_copy(const void *memory, size_t size) {
    void *copy = memory_alloc(size);
    if (size > 0)
        memcpy(copy, memory, size);
    return copy;
}
