#include "fixture.h"

static void free_arena(void *arena) { klamm_arena_free(arena); }

klamm_arena *test_arena(struct test *t) {
    klamm_arena *arena = klamm_arena_new();
    arena_defer(t->arena, free_arena, arena);
    return arena;
}
