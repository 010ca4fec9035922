#include "base/arena.h"

#include "base/buffer.h"
#include "base/shared.h"

enum { ALIGNMENT = 8, SMALLEST_BLOCK = 1000, LARGEST_SHARED_BLOCK = 64 * 1024 };

/* Under AddressSanitizer a poisoned gap follows each allocation, so that overruns are seen. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { RED_ZONE = ALIGNMENT };
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)0)
enum { RED_ZONE = 0 };
#endif

struct arena_block {
    struct arena_block *next;
    uint8_t data[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void (*run)(void *subject);
    void *subject;
};

void arena_init(struct arena *arena, void *first_block, size_t size) {
    ASSERT((uintptr_t)first_block % ALIGNMENT == 0);
    *arena = (struct arena){.next = first_block, .end = (uint8_t *)first_block + size};
}

void arena_free(struct arena *arena) {
    for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->run(cleanup->subject);
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){0}; /* First, since the arena may live in one of its own blocks. */
    while (block) {
        struct arena_block *next = block->next;
        free(block);
        block = next;
    }
}

void arena_defer(struct arena *arena, void (*cleanup)(void *subject), void *subject) {
    struct arena_cleanup *entry = ARENA_NEW(arena, struct arena_cleanup);
    *entry = (struct arena_cleanup){arena->cleanups, cleanup, subject};
    arena->cleanups = entry;
}

static void free_adopted(void *other) { arena_free(other); }

void arena_adopt(struct arena *arena, struct arena *other) {
    arena_defer(arena, free_adopted, other);
}

static void drop_reference(void *value) { shared_unref(value); }

void arena_hold(struct arena *arena, const void *value) {
    arena_defer(arena, drop_reference, (void *)value);
}

static uint8_t *add_block(struct arena *arena, size_t size) {
    struct arena_block *block = memory_alloc(sizeof(*block) + size);
    ASAN_POISON_MEMORY_REGION(block->data, size);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size_bytes += size;
    return block->data;
}

void *arena_alloc(struct arena *arena, size_t size) {
    ASSERT(size <= SIZE_MAX / 2);
    size_t padded = ((size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1)) + RED_ZONE;
    uint8_t *memory;
    if (arena->next && padded <= (size_t)(arena->end - arena->next)) {
        memory = arena->next;
        arena->next += padded;
    } else {
        size_t block_size = MIN(MAX(arena->size_bytes, SMALLEST_BLOCK), LARGEST_SHARED_BLOCK);
        if (padded > block_size / 2) {
            memory = add_block(arena, padded);
        } else {
            memory = add_block(arena, block_size);
            arena->next = memory + padded;
            arena->end = memory + block_size;
        }
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t size) {
    size_t total;
    ASSERT(!__builtin_mul_overflow(count, size, &total));
    return memset(arena_alloc(arena, total), 0, total);
}

void *arena_copy(struct arena *arena, const void *memory, size_t size) {
    void *copy = arena_alloc(arena, size);
    if (size > 0)
        memcpy(copy, memory, size);
    return copy;
}

char *arena_text(struct arena *arena, const char *text) {
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

struct bytes arena_bytes(struct arena *arena, struct bytes bytes) {
    return bytes.data ? (struct bytes){arena_copy(arena, bytes.data, bytes.size), bytes.size}
                      : bytes;
}

char *arena_text_n(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    if (length > 0)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) {
    struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    char *copy = arena_text_n(arena, (const char *)text.data, text.size);
    buffer_free(&text);
    return copy;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
