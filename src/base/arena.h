/* base/arena.h: many small allocations that die together. A zeroed arena is empty and ready.
 * Threads: one at a time. */
#pragma once

#include "base/bytes.h"

#include <stdarg.h>

struct arena {
    uint8_t *next, *end;
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    size_t size_bytes; /* Taken from the heap so far. */
};

/* Starts an arena that uses the caller's memory before it turns to the heap. */
void arena_init(struct arena *arena, void *first_block, size_t size);
/* Runs the cleanups, newest first, releases everything and leaves an empty arena. */
void arena_free(struct arena *arena);
/* Has arena_free() call `cleanup(subject)`. */
void arena_defer(struct arena *arena, void (*cleanup)(void *subject), void *subject);
/* Has arena_free() free `other` too, which must stay in place until then. */
void arena_adopt(struct arena *arena, struct arena *other);
/* Takes over a reference to a shared value, which arena_free() drops. */
void arena_hold(struct arena *arena, const void *value);

/* Zeroed. */
#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, 1, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zeroed(arena, (size_t)(count), sizeof(type)))
NEVER_NULL void *arena_zeroed(struct arena *arena, size_t count, size_t size);
/* Not zeroed. Aligned for pointers and 64-bit numbers. */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);

NEVER_NULL void *arena_copy(struct arena *arena, const void *memory, size_t size);
/* Null stays null. */
char *arena_text(struct arena *arena, const char *text);
struct bytes arena_bytes(struct arena *arena, struct bytes bytes);
/* The first `length` characters, with a terminator added. */
NEVER_NULL char *arena_text_n(struct arena *arena, const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
NEVER_NULL PRINTF_LIKE(2, 0) char *arena_vprintf(struct arena *arena, const char *format,
                                                 va_list arguments);
