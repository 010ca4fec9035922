#include "connect/sdk/arena.h"

klamm_arena *klamm_arena_new(void) {
    klamm_arena *arena = memory_alloc(sizeof(*arena));
    arena_init(&arena->arena, arena->first_block, sizeof(arena->first_block));
    return arena;
}

void klamm_arena_clear(klamm_arena *arena) {
    arena_free(&arena->arena);
    arena_init(&arena->arena, arena->first_block, sizeof(arena->first_block));
}

void klamm_arena_free(klamm_arena *arena) {
    if (arena)
        arena_free(&arena->arena);
    free(arena);
}

void *klamm_allocate(klamm_arena *arena, size_t count, size_t size) {
    return arena_zeroed(&arena->arena, count, size);
}

char *klamm_printf(klamm_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(&arena->arena, format, arguments);
    va_end(arguments);
    return text;
}
