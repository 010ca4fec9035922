#include "base/base.h"

#include <stdio.h>

void assertion_failed(const char *file, int line, const char *condition) {
    fprintf(stderr, "klamm: bug at %s:%d: assertion failed: %s\n", file, line, condition);
    abort();
}

static void *checked(void *memory, size_t size) {
    if (UNLIKELY(!memory)) {
        fprintf(stderr, "klamm: out of memory while allocating %zu bytes\n", size);
        abort();
    }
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
