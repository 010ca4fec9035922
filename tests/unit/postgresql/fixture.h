#pragma once

#include "support/test.h"

#include <klamm/connector.h>

/* Emptied by the next call. */
static inline klamm_arena *fresh_arena(void) {
    static klamm_arena *arena;
    klamm_arena_free(arena);
    return arena = klamm_arena_new();
}

/* Takes the error; "" if there is none. */
static inline const char *message_of(struct test *t, klamm_error *error) {
    const char *message = error ? arena_text(t->arena, klamm_error_message(error)) : "";
    klamm_error_free(error);
    return message;
}
